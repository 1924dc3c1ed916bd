import { spec } from './checks.mjs';

const INSTANCES = 'test/e2e/shared-entries.spec.ts';
const MISTAKES = 'test/e2e/key-mistakes.spec.ts';

/** @type {import('./guards.mjs').Guard[]} */
export const KEY_GUARDS = [
  {
    name: 'instances-at-boot',
    file: 'lib/nest/binding/binder.ts',
    replace: 'if (error) await',
    with: 'if (false) await',
    checks: [spec(INSTANCES, 'stop the boot if they differ')],
  },
  {
    name: 'instances-at-call',
    file: 'lib/nest/binding/bound-method.ts',
    replace: 'if (difference) throw',
    with: 'if (false) throw',
    checks: [spec(INSTANCES, 'each get their own')],
  },
  {
    name: 'transient-instances',
    file: 'lib/nest/binding/binder.ts',
    replace: "provider.isTransient ? 'transient' : undefined",
    with: 'undefined',
    checks: [spec(INSTANCES, 'a transient')],
  },
  {
    name: 'fixed-key',
    file: 'lib/nest/binding/cached-method.ts',
    replace: "typeof this.key !== 'string' ||",
    with: 'true ||',
    checks: [spec(MISTAKES, 'a string for a key')],
  },
  {
    name: 'object-in-key',
    file: 'lib/nest/name-checks.ts',
    replace: 'if (holdsObjectText(key))',
    with: 'if (false)',
    checks: [spec(MISTAKES, 'an object turned into text')],
  },
  {
    name: 'object-in-entry',
    file: 'lib/engine/common/new-entry.ts',
    replace: 'return kind !== false;',
    with: 'return false;',
    checks: [spec(MISTAKES, 'an object turned into text')],
  },
  {
    name: 'object-in-scope',
    file: 'lib/policy/policy.ts',
    replace: '!holdsObjectText(value)',
    with: 'true',
    checks: [spec(MISTAKES, 'in a scope')],
  },
  {
    name: 'tags-of-keyless-part',
    file: 'lib/nest/keyless-call.ts',
    replace: 'if (!cache.currentLoad())',
    with: 'if (true)',
    checks: [spec('test/e2e/keys.spec.ts', 'a part of a page')],
  },
  {
    name: 'handler-response',
    file: 'lib/nest/binding/handler-checks.ts',
    replace: '[RouteParamtypes.RESPONSE, RouteParamtypes.NEXT]',
    with: '[RouteParamtypes.NEXT]',
    checks: [spec('test/e2e/options.spec.ts', 'with passthrough')],
  },
  {
    name: 'order-of-fields',
    file: 'lib/values/keys/keys.ts',
    replace: 'order !== undefined || ',
    with: '',
    checks: [spec('test/e2e/sort-orders.spec.ts', 'makes two entries')],
  },
  {
    name: 'objects-in-a-value',
    file: 'lib/values/encoding/encode.ts',
    replace: 'this.numbers.size === MAX_OBJECTS',
    with: 'this.numbers.size === -MAX_OBJECTS',
    checks: [spec('test/e2e/small-heap.spec.ts', '2 million empty objects')],
  },
  {
    name: 'secret-arguments',
    file: 'lib/values/keys/keys.ts',
    replace: '!this.hasSecret && ',
    with: '',
    checks: [spec('test/e2e/secret-arguments.spec.ts', 'a secret in')],
  },
  {
    name: 'clear-of-nothing',
    file: 'lib/nest/write-options.ts',
    replace: 'args.length === 0',
    with: "typeof args[0] !== 'object'",
    checks: [spec('test/e2e/option-mistakes.spec.ts', 'says what to write')],
  },
  {
    name: 'unset-store',
    file: 'lib/nest/unset-store.ts',
    replace: "=== 'production'",
    with: "=== 'never'",
    checks: [spec('test/e2e/lifecycle.spec.ts', 'in production refuses')],
  },
  {
    name: 'class-fingerprint',
    file: 'lib/values/encoding/snapshot.ts',
    replace: 'snapshot?.fingerprint === fingerprint',
    with: 'snapshot',
    checks: [spec('test/integrations/changed-classes.spec.ts', 'the source changes')],
  },
  {
    name: 'decorated-fields',
    file: 'lib/values/fingerprints.ts',
    replace: 'version === undefined ? fields : []',
    with: '[] as string[]',
    checks: [spec('test/integrations/changed-classes.spec.ts', 'field is renamed')],
  },
  {
    name: 'typeorm-schema',
    file: 'lib/integrations/typeorm/classes.ts',
    replace: 'return () => digest;',
    with: "return () => '';",
    checks: [spec('test/integrations/changed-classes.spec.ts', 'in TypeORM')],
  },
  {
    name: 'mongoose-schema',
    file: 'lib/values/fingerprints.ts',
    replace: "type.schema?.(instance) ?? ''",
    with: "''",
    checks: [spec('test/integrations/changed-classes.spec.ts', 'in a Mongoose schema')],
  },
];
