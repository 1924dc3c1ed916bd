// What a load reads of the async context, and what a write may build on.
import { spec } from './checks.mjs';

const reads = (title) => spec('test/e2e/context-reads.spec.ts', title);
const writes = (title) => spec('test/e2e/fresh-writes.spec.ts', title);
const refreshes = (title) => spec('test/unit/engine/refresh-queue.spec.ts', title);

/** @type {import('./guards.mjs').Guard[]} */
export const CONTEXT_GUARDS = [
  {
    name: 'context-reads',
    file: 'lib/engine/scope/context-reads.ts',
    replace: 'this.rules.onUnaccounted(text);',
    with: ';',
    checks: [reads('G10')],
  },
  {
    name: 'context-by-field',
    file: 'lib/engine/scope/context-reads.ts',
    replace: 'return viewOf(value, { read });',
    with: 'return value;',
    checks: [reads('G10')],
  },
  {
    name: 'context-by-value',
    file: 'lib/engine/scope/context-reads.ts',
    replace: 'reads.some((read) => Object.is(read.value, value))',
    with: 'reads.length > 0',
    checks: [reads('G10')],
  },
  {
    name: 'context-of-own-scope',
    file: 'lib/engine/scope/context-reads.ts',
    replace: 'this.caller.runInAsyncScope(locate) ? [reads] : []',
    with: '(this.caller.runInAsyncScope(locate), [reads])',
    checks: [reads('G10')],
  },
  {
    name: 'context-copied',
    file: 'lib/engine/scope/context-reads.ts',
    replace: ' && !source.isCopied',
    with: '',
    checks: [reads('G10')],
  },
  {
    name: 'context-of-storage',
    file: 'lib/nest/context/watched-storages.ts',
    replace: 'else watchStorage(storage, name);',
    with: '',
    checks: [reads('G10')],
  },
  {
    name: 'context-in-value',
    file: 'lib/engine/load/results.ts',
    replace: 'dependencies.isPrivate ? finished(plain) : pending',
    with: 'pending',
    checks: [reads('G10')],
  },
  {
    name: 'context-of-named-cache',
    file: 'lib/nest/binding/binder.ts',
    replace: 'cache?.takeContextOf(main);',
    with: ';',
    checks: [reads('G10')],
  },
  {
    name: 'context-in-transaction',
    file: 'lib/nest/context/harmless-reads.ts',
    replace: '!value && ',
    with: '',
    checks: [reads('no bearing')],
  },
  {
    name: 'private-part',
    file: 'lib/engine/scope/dependencies.ts',
    replace: 'this.isPrivate ||= isPrivate;',
    with: '',
    checks: [reads('G10')],
  },
  {
    name: 'scope-before-hook',
    file: 'lib/engine/load/refresh-queue.ts',
    replace: 'request.isScopedByContext && !this.guard.isInScope(address.scope)',
    with: 'false',
    checks: [reads('G10')],
  },
  {
    name: 'scoped-refresh-needs-hook',
    file: 'lib/engine/load/refresh-queue.ts',
    replace: '!request.isScopedByContext || this.settings.context.aroundRefresh()',
    with: 'true',
    checks: [spec('test/e2e/wrong-key.spec.ts', 'G10')],
  },
  {
    name: 'hook-timeout',
    file: 'lib/engine/load/refresh-queue.ts',
    replace: 'this.timers.within(policy.timeout, hook)',
    with: 'hook',
    checks: [refreshes('an aroundRefresh')],
  },
  {
    name: 'hook-too-late',
    file: 'lib/engine/load/refresh-queue.ts',
    replace: 'isOver = true;',
    with: '',
    checks: [refreshes('an aroundRefresh')],
  },
  {
    name: 'method-in-write',
    file: 'lib/nest/binding/bound-method.ts',
    replace: ' || isInWrite()',
    with: '',
    checks: [writes('inside')],
  },
  {
    name: 'service-in-write',
    file: 'lib/nest/app-cache.ts',
    replace: ' || isInWrite()',
    with: '',
    checks: [writes('inside')],
  },
  {
    name: 'write-ends',
    file: 'lib/nest/writes.ts',
    replace: 'this.runs.done();',
    with: '',
    checks: [writes('inside')],
  },
  {
    name: 'put-of-parts',
    file: 'lib/nest/binding/bound-put.ts',
    replace: 'standsAlone ? precondition : undefined',
    with: 'precondition',
    checks: [writes('@CachePut')],
  },
  {
    name: 'shared-twin-of-evict',
    file: 'lib/nest/decorators/cache-evict.decorator.ts',
    replace: 'evictKeys(shared),',
    with: '',
    checks: [writes('with tenants')],
  },
  {
    name: 'shared-twin-of-put',
    file: 'lib/nest/binding/bound-put.ts',
    replace: 'cache.sharedTwinsOf([key], policy).map(remove)',
    with: '[]',
    checks: [writes('with tenants')],
  },
  {
    name: 'evict-on-error',
    file: 'lib/nest/decorators/cache-evict.decorator.ts',
    replace: 'checked.evictOnError === false',
    with: 'checked.evictOnError !== true',
    checks: [spec('test/e2e/evict.spec.ts', 'throw')],
  },
  {
    name: 'put-on-error',
    file: 'lib/nest/decorators/cache-put.decorator.ts',
    replace: 'end(result?.value), end)',
    with: 'end(result?.value))',
    checks: [spec('test/e2e/put.spec.ts', 'throw')],
  },
];
