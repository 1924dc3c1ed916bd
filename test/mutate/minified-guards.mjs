import { spec } from './checks.mjs';

const SPEC = 'test/e2e/minified.spec.ts';

/** @type {import('./guards.mjs').Guard[]} */
export const MINIFIED_GUARDS = [
  {
    name: 'minified-keys',
    file: 'lib/nest/binding/default-keys.ts',
    replace: 'hasMinifiedSource(prototype.constructor) && this.isMinifiedBuild()',
    with: 'false',
    checks: [spec(SPEC, 'for the default key')],
  },
  {
    name: 'minified-classes',
    file: 'lib/values/classes.ts',
    replace: 'isMinifiedBuild && fields.name === undefined',
    with: 'false',
    checks: [spec(SPEC, 'stored under its name')],
  },
  {
    name: 'minified-errors',
    file: 'lib/values/encoding/errors.ts',
    replace: 'hasMinifiedName(prototype.constructor)',
    with: 'false',
    checks: [spec(SPEC, 'stores no 404')],
  },
];
