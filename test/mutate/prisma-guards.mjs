import { spec } from './checks.mjs';

const test = (title) => spec('test/integrations/prisma.spec.ts', title);
const SEEDED = test('after random writes');
const WRITES = test('a write ends the entries of the tables that it wrote');

/** @type {import('./guards.mjs').Guard[]} */
export const PRISMA_GUARDS = [
  ['reads', 'prisma-integration', 'if (tags) load', 'if (false) load', SEEDED],
  ['writes', 'commits', 'this.send(send, this.writtenBy(query),', 'this.send(send, [],', SEEDED],
  ['batches', 'commits', 'queries.flatMap(this.writtenBy)', '[]', SEEDED],
  ['commit', 'commits', 'tags.length > 0 ? this.invalidateAfter(send, tags) : send()', 'send()', SEEDED],
  ['cascades', 'catalog', 'cascade(change, key).forEach(add)', ';', SEEDED],
  ['views', 'catalog', '[...this.withSources(tables)]', '[...tables]', SEEDED],
  ['late-savepoint', 'commits', 'send().finally(() => this.defer(tags, id))', 'send()', WRITES],
  ['failed-write', 'commits', 'if (!isRefusal(error)) await', 'if (false) await', WRITES],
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
