import { spec } from './checks.mjs';

const test = (title) => spec('test/integrations/prisma.spec.ts', title);
const GATHERED = test('the calls that Prisma gathers');

/** @type {import('./guards.mjs').Guard[]} */
export const PRISMA_GUARDS = [
  ['caller', 'batches', 'sendFor(callersOf([query]), send)', 'send()', GATHERED],
  [
    'batches',
    'batches',
    'sendFor(callersOf(queries), send)',
    'sendFor(callersOf(queries.slice(0, 1)), send)',
    GATHERED,
  ],
  [
    'transaction',
    'prisma-integration',
    'host.transaction(',
    '((work) => work({ rolledBack() {}, query: (send) => send() }))(',
    test('@CacheEvict in a transaction'),
  ],
  ['rollback', 'prisma-integration', 'transaction.rolledBack();', '', test('set applies after the commit')],
  [
    'private',
    'prisma-integration',
    'followed ? followed.query(',
    'false ? followed.query(',
    test('a transaction from elsewhere'),
  ],
].map(([name, file, replace, replacement, check]) => ({
  name: `prisma-${name}`,
  file: `lib/integrations/prisma/${file}.ts`,
  replace,
  with: replacement,
  checks: [check],
}));
