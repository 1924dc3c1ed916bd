import { spec } from './checks.mjs';

const test = (title) => spec('test/integrations/typeorm.spec.ts', `TypeORM 1 ${title}`);
const found = (title) => spec('test/integrations/found.spec.ts', title);
const mongoose = (title) => spec('test/integrations/mongoose.spec.ts', `Mongoose 9 ${title}`);
const HANDED = test('G4: a transaction that a function');
const SAVES = test('saving a hit writes');
const SET = test('in a transaction that was found');

/** @type {import('./guards.mjs').Guard[]} */
export const TYPEORM_GUARDS = [
  {
    name: 'typeorm-repeat',
    file: 'lib/integrations/typeorm/transactions.ts',
    replace: 'transaction: host.enterTransaction()',
    with: 'transaction: Object.assign(async () => {}, { join() {}, rolledBack() {}, query: (send) => send() })',
    checks: [test('G4: without autoInvalidate')],
  },
  {
    name: 'typeorm-private-load',
    file: 'lib/integrations/typeorm/transactions.ts',
    replace: 'transaction.query(proceed, { writes: MAY_WRITE.test(text), undoes: UNDO.test(text) })',
    with: 'proceed()',
    checks: [test('a load that is handed')],
  },
  ...[
    ['orm-first-transaction', 'nest/integrations', 'cache.transactions.prepare();', '', found('first transaction')],
    [
      'typeorm-failed-commit',
      'integrations/typeorm/transactions',
      'level.mayBeCommitted ||= isCommit;',
      '',
      test('a value that waits for'),
    ],
    [
      'typeorm-join',
      'integrations/typeorm/transactions',
      "onRead(runner.manager, 'queryRunner', () => join(runner));",
      '',
      HANDED,
    ],
    ['typeorm-sql-begin', 'integrations/typeorm/transactions', 'BEGIN.test(text) &&', 'false &&', HANDED],
    ['typeorm-save-touched', 'integrations/typeorm/saves', 'subjects.map(withTouchedOnly)', 'subjects', SAVES],
    [
      'typeorm-save-assigned',
      'integrations/typeorm/watched-fields',
      '(watch.assigned ??= new Set()).add(name);',
      '',
      SAVES,
    ],
    ['typeorm-save-relations', 'integrations/typeorm/saves', 'reconcile(relation, own, row, hit);', ';', SAVES],
    ['typeorm-save-deleted', 'integrations/typeorm/saves', 'leaveDeleted(subject, hit, typeorm);', ';', SAVES],
    [
      'typeorm-save-again',
      'integrations/typeorm/saves',
      'of returns) giveBack();',
      'of returns);',
      test('saving a hit again'),
    ],
    ['orm-search-wait', 'nest/stampede.module', 'await cache?.ormSearch', 'cache', found('the boot waits')],
    ['orm-search-loading', 'nest/app-cache', 'this.loadingIntegrations > 0', 'false', found('a factory that runs')],
    ['orm-set-waits', 'nest/app-cache', '!deletes && this.isInTransaction()', 'false', SET],
    [
      'orm-own-open',
      'engine/scope/load-scope',
      'this.openTransactions > 0',
      'false',
      test('a load is cached if its own'),
    ],
    [
      'orm-own-undone',
      'nest/transactions',
      'steps && hasWritten && isQueried',
      'false',
      test('a load is cached if its own'),
    ],
    ['orm-set-order', 'nest/transactions', 'await step.store();', 'setTimeout(step.store);', SET],
    [
      'mongoose-join',
      'integrations/mongoose/driver-hooks',
      'this.hookUses(mongoose);',
      '',
      mongoose('G4: a transaction that a function'),
    ],
    ['mongoose-save', 'integrations/mongoose/saves', 'docs.filter(mayBeBehind)', '[]', mongoose('saving an old hit')],
  ].map(([name, file, replace, other, check]) => ({
    name,
    file: `lib/${file}.ts`,
    replace,
    with: other,
    checks: [check],
  })),
];
