import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { catchUp } from '../support/calls.js';
import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';

const fleet = useFleet(2);
let postgres: Awaited<ReturnType<typeof startPostgres>>;

beforeAll(async () => (postgres = await startPostgres()));
afterAll(() => postgres.stop());

beforeEach(async () => {
  await fleet.each((replica) => replica.extend(new URL('../support/replica/accounts.mjs', import.meta.url)));
  const [a] = await fleet.boot(({ accountsApp }, url) => accountsApp(url), postgres.url);
  await a.run(async ({ transactions, Account }) => {
    const { tx } = transactions();
    await tx.dataSource.synchronize(true);
    await tx.save(Account, { id: 1, name: 'before', joinedAt: new Date(1e12), team: { id: 7 } });
  });
});

const nameOn = (replica: Replica) => replica.run(async ({ app, Accounts }) => (await app.get(Accounts).find(1)).name);

/** Renames the account in a transaction, reads it there, and leaves the transaction open until `end`. */
async function renameInTransaction(replica: Replica, outcome: 'commit' | Error) {
  const pause = new Origin(outcome).hold();
  const transaction = replica.run(
    ({ app, Accounts, transactions, storage }, pause) =>
      transactions().withTransaction(async () => {
        await app.get(Accounts).rename(1, 'after');
        await storage.run((await app.get(Accounts).find(1)).name, pause);
      }),
    pause,
  );
  const { context: nameInside } = await pause.started();
  return { nameInside, end: () => (pause.release(), transaction) };
}

it('G5: a TypeORM entity comes back as an entity in another process, with its relation', async () => {
  const [a, b] = fleet.replicas;
  await nameOn(a);

  const greeting = await b.run(async ({ app, assert, transactions, Account, Accounts }) => {
    const cached = await app.get(Accounts).find(1);
    assert.deepEqual(cached, await transactions().tx.findOneBy(Account, { id: 1 }));
    return `${cached.greet()} of ${cached.team.constructor.name} ${cached.team.id}`;
  });

  expect(greeting).toBe('Hello, before of Team 7');
  expect(await b.events()).toMatchObject([{ type: 'hit' }]);
});

it('G4: a row read in a transaction that rolls back is seen by nobody else', async () => {
  const { nameInside, end } = await renameInTransaction(fleet.replicas[0], new Error('rolled back'));

  expect(nameInside).toBe('after');
  expect(await fleet.each(nameOn)).toEqual(['before', 'before']);
  await expect(end()).rejects.toThrow('rolled back');
  expect(await fleet.each(nameOn)).toEqual(['before', 'before']);
});

it("G4: a row that replicas cache while a transaction is open doesn't outlive its commit", async () => {
  const { end } = await renameInTransaction(fleet.replicas[0], 'commit');
  expect(await fleet.each(nameOn)).toEqual(['before', 'before']);

  await end();
  await catchUp(fleet.replicas[1]);

  expect(await fleet.each(nameOn)).toEqual(['after', 'after']);
});

it('G4: nor does a row whose load reads before the commit and ends after it', async () => {
  const [a, b] = fleet.replicas;
  const { end } = await renameInTransaction(a, 'commit');
  const pause = new Origin(undefined).hold();
  const slowRead = b.run(({ app, cache, transactions, Account, Accounts }, pause) => {
    const accounts = app.get(Accounts);
    const load = () => transactions().tx.findOneBy(Account, { id: 1 }).finally(pause);
    return cache.getOrSet(cache.keyOf(accounts, accounts.find, 1), load, { tags: ['account:1'] });
  }, pause);
  await pause.started();

  await end();
  pause.release();
  await slowRead;

  expect(await fleet.each(nameOn)).toEqual(['after', 'after']);
});
