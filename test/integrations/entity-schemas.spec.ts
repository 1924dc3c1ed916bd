import { DataSource, EntitySchema } from 'typeorm';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { boot, warnings } from '../e2e/app.js';

const id = { type: Number, primary: true };
const Team = new EntitySchema<any>({ name: 'Team', columns: { id, title: { type: String } } });
const User = new EntitySchema<any>({
  name: 'User',
  columns: { id, name: { type: String }, role: { type: String } },
  relations: { teams: { type: 'many-to-many', target: 'Team', joinTable: true, cascade: true } },
});

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let db: DataSource;
beforeAll(async () => {
  postgres = await startPostgres();
  db = await new DataSource({
    type: 'postgres',
    url: postgres.url,
    entities: [User, Team],
    synchronize: true,
  }).initialize();
}, 120_000);
afterAll(async () => {
  await db.destroy();
  await postgres.stop();
});

it('saving the hit of an EntitySchema with no class writes only its changes', async () => {
  const { cache } = await boot({}, { providers: [{ provide: DataSource, useValue: db }] });
  const users = db.getRepository(User);
  const row = () => users.findOne({ where: { id: 1 }, relations: { teams: true } });
  const ann = { id: 1, name: 'Ann', role: 'admin', teams: [{ id: 1, title: 'Old' }] };
  await users.save(structuredClone(ann));
  await cache.getOrSet('ann', row);
  await users.update(1, { role: 'guest' });
  await db.getRepository(Team).update(1, { title: 'New' });

  const hit = await cache.getOrSet('ann', row);
  expect(hit).toEqual(ann);
  await users.save(Object.assign(hit, { name: 'Anna' }));

  const saved = await row();
  expect(saved).toEqual({ id: 1, name: 'Anna', role: 'guest', teams: [{ id: 1, title: 'New' }] });
  expect(saved.constructor.name).toBe('Object');
  expect(warnings()).toEqual([]);
});
