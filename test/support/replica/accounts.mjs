// An app on TypeORM and nestjs-cls, wired as a user would wire it. Plain JavaScript has no decorator syntax.
import { ClsPluginTransactional, TransactionHost } from '@nestjs-cls/transactional';
import { TransactionalAdapterTypeOrm } from '@nestjs-cls/transactional-adapter-typeorm';
import { ClsModule } from 'nestjs-cls';
import { Cached, CacheEvict } from 'nestjs-stampede';
import { Column, DataSource, Entity, ManyToOne, PrimaryColumn } from 'typeorm';

export class Team {}
Entity()(Team);
PrimaryColumn('int')(Team.prototype, 'id');

export class Account {
  greet() {
    return `Hello, ${this.name}`;
  }
}
Entity()(Account);
PrimaryColumn('int')(Account.prototype, 'id');
Column('text')(Account.prototype, 'name');
Column('timestamptz')(Account.prototype, 'joinedAt');
ManyToOne(() => Team, { eager: true, cascade: true })(Account.prototype, 'team');

export const transactions = () => TransactionHost.getInstance();

export class Accounts {
  find(id) {
    return transactions().tx.findOneBy(Account, { id });
  }

  async rename(id, name) {
    await transactions().tx.update(Account, { id }, { name });
  }
}
const tags = (id) => [`account:${id}`];
for (const [method, decorator] of Object.entries({ find: Cached({ tags }), rename: CacheEvict({ tags }) })) {
  const descriptor = Object.getOwnPropertyDescriptor(Accounts.prototype, method);
  Object.defineProperty(
    Accounts.prototype,
    method,
    Reflect.decorate([decorator], Accounts.prototype, method, descriptor),
  );
}

/** The options and modules of the app. */
export async function accountsApp(url) {
  const database = await new DataSource({ type: 'postgres', url, entities: [Team, Account] }).initialize();
  database.subscribers.push({
    async afterTransactionCommit({ queryRunner }) {
      for (const run of queryRunner.data.afterCommit?.splice(0) ?? []) await run();
    },
  });
  const databaseModule = {
    module: class DatabaseModule {
      onApplicationShutdown() {
        return database.destroy();
      }
    },
    global: true,
    providers: [{ provide: DataSource, useValue: database }],
    exports: [DataSource],
  };
  const adapter = new TransactionalAdapterTypeOrm({ dataSourceToken: DataSource });
  return {
    classes: [Team, Account],
    context: {
      bypass: () => transactions().isTransactionActive(),
      afterCommit: (run) => void (transactions().tx.queryRunner.data.afterCommit ??= []).push(run),
    },
    imports: [databaseModule, ClsModule.forRoot({ plugins: [new ClsPluginTransactional({ adapter })] })],
    providers: [Accounts],
  };
}
