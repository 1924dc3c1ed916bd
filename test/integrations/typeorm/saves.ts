import type { Fleet } from '../../support/fleet.js';
import type { Task } from '../../support/replica.js';
import type { OrmUnderTest } from '../suite.js';

/** Another writer changes everything that the cached item holds. */
const OTHER_WRITE = `
  UPDATE shop.item SET name = 'theirs', price = 7, summary = 'theirs', note = 'theirs', pin = 'theirs',
    secret = 'salt:theirs', specs = '{}', "soldAt" = now(), version = 9, "sizeWidth" = 7, "sizeDepth" = 7,
    "brandId" = 2, "resellerId" = 2 WHERE id = 1;
  INSERT INTO shop.manual VALUES (1, 1);
  UPDATE shop.part SET name = 'theirs' WHERE id = 1;
  DELETE FROM shop.part WHERE id = 2;
  INSERT INTO shop.part (id, "itemId") VALUES (3, 1);
  UPDATE shop.item_labels_label SET "labelId" = 3 WHERE "labelId" = 2`;

const JUNCTION = 'item_labels_label';

/** What the caller does to a hit, and all that its save may then write. */
const CHANGES: [Task, string[]][] = [
  [() => {}, []],
  [(hit) => JSON.stringify(structuredClone(hit)), []],
  [(hit) => Object.assign(hit, { id: 1, name: 'new', price: undefined }), ['UPDATE item name']],
  [(hit) => Object.assign(hit, { name: 'old' }), ['UPDATE item name']],
  [(hit, { db, Item }) => db.merge(Item, hit, { price: 5 }), ['UPDATE item price']],
  [(hit) => (delete hit.name, (hit.name = 'old')), ['UPDATE item name']],
  [(hit) => (hit.note = 'not selected'), ['UPDATE item note']],
  [(hit) => (hit.summary = null), ['UPDATE item summary']],
  [(hit) => hit.specs.colors.push('blue'), ['UPDATE item specs']],
  [(hit) => hit.soldAt.setUTCFullYear(2021), ['UPDATE item soldAt']],
  [(hit) => (hit.size.width = 1), ['UPDATE item sizeWidth']],
  [(hit) => (hit.size = { ...hit.size }), ['UPDATE item sizeWidth sizeDepth']],
  [(hit) => (hit.brand = { id: 1 }), ['UPDATE item brandId']],
  [(hit) => (hit.brandId = 1), ['UPDATE item brandId']],
  [(hit) => (hit.reseller = null), ['UPDATE item resellerId']],
  [(hit) => (hit.manual = null), ['UPDATE manual itemId']],
  [(hit) => (hit.parts[0].name = 'part'), ['UPDATE part name']],
  [(hit) => hit.parts.push({}), ['INSERT part']],
  [(hit) => hit.parts.shift(), ['UPDATE part itemId']],
  [(hit) => hit.labels.push({ id: 4 }), [`INSERT ${JUNCTION}`]],
  [(hit) => hit.labels.push({ id: 3 }), []],
  [(hit) => hit.labels.shift(), [`DELETE ${JUNCTION}`]],
  [(hit) => (hit.labels = [{ id: 1 }, { id: 2 }]), [`INSERT ${JUNCTION}`, `DELETE ${JUNCTION}`]],
];

/** Saving a hit, with no integration given. */
export function describeSaves(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot(listsClasses = false) {
    const [a] = fleet.replicas;
    await a.extend(orm.adapter);
    await a.extend(new URL('shop.mjs', import.meta.url));
    await a.boot(
      async (scope, url, listsClasses, otherWrite) => {
        const shop = (scope.shop = await scope.openShop(scope.typeorm, url));
        scope.staleHit = async (policy?: object) => {
          await shop.reset();
          await scope.cache.getOrSet('item', shop.find);
          await shop.db.query(otherWrite);
          shop.writes.length = 0;
          return scope.cache.getOrSet('item', () => scope.assert.fail('loaded again'), policy);
        };
        const classes = listsClasses ? [shop.Item, shop.Part] : [];
        return { classes, redisTimeout: '20s', providers: [{ provide: 'shop', useValue: shop }] };
      },
      orm.url(),
      listsClasses,
      OTHER_WRITE,
    );
    return a;
  }

  it.each([false, true])(
    'saving a hit writes what was assigned or changed, and nothing else (own classes: %p)',
    async (listsClasses) => {
      const a = await boot(listsClasses);

      for (const [change, expected] of listsClasses ? CHANGES.slice(0, 4) : CHANGES) {
        const writes = await a.run(async ({ shop, staleHit }, change) => {
          const hit = await staleHit();
          change(hit, shop);
          await shop.db.save(hit);
          return shop.writes;
        }, change);
        expect({ change: String(change), writes }).toEqual({ change: String(change), writes: expected });
      }
    },
  );

  it("saving a hit gives listeners and the caller the row's own columns", async () => {
    const a = await boot();

    const seen = await a.run(async ({ shop, staleHit }) => {
      const saved = await shop.db.save(Object.assign(await staleHit(), { name: 'described', brandId: 1 }));
      const { summary, brandId, version } = await shop.find();
      return { row: [summary, brandId, version], saved: [saved.price, saved.secret, saved.version] };
    });

    expect(seen).toEqual({ row: ['costs 7', 1, 10], saved: [7, 'theirs', 10] });
  });

  it('saving a hit again undoes nothing either, and repeats what a rollback took back', async () => {
    const a = await boot();

    const seen = await a.run(async ({ shop: { db, find, writes }, staleHit }) => {
      const hit = Object.assign(await staleHit(), { name: 'old' });
      await db.transaction((inner: any) => inner.save(hit).then(() => Promise.reject())).catch(() => {});
      hit.labels.push({ id: 4 });
      hit.parts.push({});
      await db.save(hit);
      await db.query('UPDATE shop.item SET price = 8, version = 20');
      writes.length = 0;
      hit.labels.pop();
      hit.parts.pop();
      await db.save(hit);
      const { name, price, labels } = await find();
      return { writes, row: [name, price, labels.map(({ id }: any) => id)] };
    });

    expect(seen).toEqual({ writes: ['UPDATE part itemId', `DELETE ${JUNCTION}`], row: ['old', 8, [1, 3]] });
  });

  it('saving a hit brings no deleted row back, unless the caller makes it a new one', async () => {
    const a = await boot();

    const seen = await a.run(async ({ shop: { db, Item, writes }, staleHit, typeorm }) => {
      const failure = (save: Promise<unknown>) => save.catch((error) => error instanceof typeorm.EntityNotFoundError);
      const changedPart = await staleHit();
      changedPart.parts[1].name = 'new';
      const failures = [await failure(db.save(changedPart))];
      const [hit, twin] = [await staleHit(), await staleHit()];
      await db.query('TRUNCATE shop.item CASCADE');
      failures.push(await failure(db.save(hit)), await failure(db.save(Object.assign(hit, { name: 'new' }))));
      const before = [...writes];
      await db.save(Object.assign(twin, { id: 5, parts: [] }));
      return { failures, before, copy: (await db.findOneBy(Item, { id: 5 })).price };
    });

    expect(seen).toEqual({ failures: [true, true, true], before: [], copy: 5 });
  });

  it('saving a hit that is frozen, removing one softly or saving one of a tree undoes nothing', async () => {
    const a = await boot();

    const seen = await a.run(async ({ shop: { db, Folder, writes }, staleHit, cache }) => {
      await db.save(await staleHit({ immutable: true }));
      const frozen = [...writes];
      await db.softRemove(Object.assign(await staleHit(), { parts: undefined }));
      const removed = [...writes];
      const findFolders = () => db.find(Folder, { relations: { parent: true }, order: { id: 'ASC' } });
      await cache.getOrSet('folders', findFolders);
      await db.save(Folder, { id: 3, parent: { id: 2 } });
      await db.save(Folder, { id: 1, parent: { id: 2 } });
      await db.save((await cache.get('folders')).map((one: object) => Object.assign(one, { name: 'new' })));
      const folders = await db.query(
        `SELECT concat_ws(' ', name, mpath, "parentId") AS text FROM shop.folder ORDER BY id`,
      );
      return { frozen, removed, folders: folders.map(({ text }: any) => text) };
    });

    expect(seen).toEqual({
      frozen: [],
      removed: ['UPDATE item deletedAt'],
      folders: ['new 2.1. 2', 'new 2.', 'new 2.3. 2'],
    });
  });

  it('saving two hits at once keeps both changes', async () => {
    const a = await boot();

    const row = await a.run(async ({ shop: { db, dataSource, find }, staleHit }) => {
      const [first, second] = [await staleHit(), await staleHit()];
      let other: Promise<unknown> | undefined;
      // Between the first save's read and its write.
      dataSource.subscribers.push({
        beforeUpdate: ({ entity }: any) => entity === first && (other ??= db.save(Object.assign(second, { price: 1 }))),
      });
      await db.save(Object.assign(first, { name: 'new' }));
      const { name, price } = await find();
      return [name, price];
    });

    expect(row).toEqual(['new', 1]);
  });

  it('G5: a hit that notes assignments is logged, copied, keyed and cached again like the entity', async () => {
    const a = await boot();

    const [hit, entity] = await a.run(async ({ shop, cache, inspect, assert }) => {
      await shop.reset();
      const entity = await shop.find();
      entity.parts[0].item = entity;
      await cache.set('first', entity);
      const hit = await cache.get('first');
      await cache.set('second', hit);
      assert.deepEqual([hit, await cache.get('second')], [entity, entity]);
      assert.deepEqual(structuredClone(hit), structuredClone(entity));
      return [hit, entity].map((one) => [inspect(one, { depth: null }), Object.keys(one), new Proxy(one, {}).name]);
    });

    expect(hit).toEqual(entity);
  });
}
