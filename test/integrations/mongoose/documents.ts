import type { Fleet } from '../../support/fleet.js';
import type { Replica, Task } from '../../support/replica.js';
import { bootOrm, type OrmUnderTest } from '../suite.js';

export const SHOP = new URL('shop.mjs', import.meta.url);

const QUERIES: Record<string, Task> = {
  document: ({ Product }) => Product.findOne(),
  populated: ({ Product }) => Product.findOne().populate(['maker', 'sellers', 'reviews.by']),
  populatedLater: async ({ Product }) => (await Product.findOne()).populate(['maker', 'sellers', 'reviews.by']),
  populatedLean: ({ Product }) => Product.findOne().populate({ path: 'maker', options: { lean: true } }),
  virtuals: ({ Maker }) => Maker.find().sort('_id').populate(['products', 'productCount']),
  selected: ({ Product }) => Product.findOne().select('name size.width reviews.stars'),
  subdocuments: async ({ Product }) => [...(await Product.findOne()).reviews],
  changed: async ({ Product }) => (await Product.findOne()).set({ name: 'changed', 'size.marks': ['z'] }),
  lean: ({ Product }) => Product.find().populate('maker').lean(),
  object: async ({ Product }) => (await Product.findOne()).toObject(),
};

const CHANGES: Task[] = [
  () => {},
  (doc) => void (doc.name = 'new'),
  (doc) => void (doc.code = 'b'),
  (doc) => void (doc.size.width = 2),
  (doc) => doc.size.marks.push('b'),
  (doc) => doc.grid[1].push(4),
  (doc) => void (doc.grid[0][1] = '7'),
  (doc) => doc.photo.write('P'),
  (doc) => doc.labels.set('fr', 5),
  (doc) => void (doc.stores.get('north').stock = 2),
  (doc) => doc.stores.get('north').shelves.push(2),
  (doc) => doc.stores.set('south', { stock: '3' }),
  (doc) => void (doc.box.inner.depth = 2),
  (doc) => doc.box.notes.set('c', 'd'),
  (doc) => void (doc.reviews[1].seconds = 10),
  (doc) => doc.reviews[0].words.pull('good'),
  (doc) => doc.reviews.push({ _id: '8'.repeat(24), stars: 3 }),
  (doc) => doc.reviews[0].deleteOne(),
  (doc) => doc.sellers.push({ _id: '3'.repeat(24), name: 'plain' }),
  (doc) => doc.sellers.pull(doc.sellers[0]),
  (doc) => void (doc.maker = '2'.repeat(24)),
  (doc) => doc.depopulate(),
];

export function describeDocuments(fleet: Fleet, orm: OrmUnderTest): void {
  async function boot() {
    await fleet.each(async (replica) => {
      await bootOrm(replica, orm);
      await replica.extend(SHOP);
      await replica.run((scope) => void (scope.shop = scope.compileShop(scope.orm)));
    });
    await fleet.replicas[0].run(({ stockShop, shop }) => stockShop(shop));
    return fleet.replicas;
  }

  const store = (replica: Replica, key: string, query: Task) =>
    replica.run(async ({ cache, shop }, key, query) => void (await cache.getOrSet(key, () => query(shop))), key, query);

  it('G5: a hit in another process is what the query gives', async () => {
    const [a, b] = await boot();

    for (const [name, query] of Object.entries(QUERIES)) {
      await store(a, name, query);
      const [hit, direct] = await b.run(
        async ({ cache, shop, inspect }, name, query) =>
          [await cache.get(name), await query(shop)].map((value) =>
            [value].flat().map((one) => ({
              shown: inspect(one, { depth: null }),
              json: JSON.stringify(one, (_, field) => (typeof field === 'bigint' ? `${field}n` : field)),
              model: one?.constructor.modelName,
              state: one?.$__ && inspect([one.isNew, one.modifiedPaths(), one.$locals, one.populated('sellers')]),
            })),
          ),
        name,
        query,
      );
      expect({ name, value: hit }).toEqual({ name, value: direct });
    }
    const seen = await b.run(async ({ cache, orm, shop }) => {
      const [doc, [lean], [review], selected] = await Promise.all(
        ['populated', 'lean', 'subdocuments', 'selected'].map((name) => cache.get(name)),
      );
      const { ObjectId, Decimal128 } = orm.mongoose.Types;
      return {
        texts: [doc.shout(), doc.title, doc.code, doc.sealed, review.parent().name],
        types: [doc instanceof shop.Lamp, lean.maker._id instanceof ObjectId, lean.price instanceof Decimal128],
        links: [doc.maker.$parent() === doc, doc.box.inner.ownerDocument() === doc],
        leftOut: [doc.secret, doc.isSelected('secret'), selected.grid, selected.reviews[0].words],
      };
    });
    expect(seen).toEqual({
      texts: ['LAMP', 'lamp by maker 1', '#a!', 'opened text', 'lamp'],
      types: [true, true, true],
      links: [true, true],
      leftOut: [undefined, false, undefined, undefined],
    });
    expect((await a.logs()).filter(({ level }) => level === 'warn')).toEqual([]);
  });

  it('G5: saving a changed hit writes what saving the changed original does', async () => {
    const [a, b] = await boot();
    await store(a, 'lamp', QUERIES.populated!);

    const updates = await b.run(
      async ({ cache, shop, orm, inspect }, query, changes) => {
        const { collection } = shop.Product;
        const row = await collection.findOne();
        const sent = async (doc: any, change: Task) => {
          const calls: unknown[] = [];
          const record = ({ method, params }: any) => method === 'updateOne' && calls.push(params.slice(0, 2));
          change(doc);
          orm.connection.on('operation-start', record);
          await doc.save().finally(() => orm.connection.off('operation-start', record));
          await collection.replaceOne({}, row);
          return inspect(calls, { depth: null, breakLength: Infinity, compact: true });
        };
        const updates = [];
        for (const change of changes) {
          const [hit, direct] = [await sent(await cache.get('lamp'), change), await sent(await query(shop), change)];
          updates.push({ change: String(change), hit, direct });
        }
        return updates;
      },
      QUERIES.populated,
      CHANGES,
    );

    for (const { change, hit, direct } of updates) expect({ change, sent: hit }).toEqual({ change, sent: direct });
    expect(updates[0]!.hit).toBe('[]');
    expect(updates[1]!.hit).toContain("{ '$set': { name: 'new' } }");
    expect(new Set(updates.map(({ hit }) => hit)).size).toBe(CHANGES.length - 1);
  });

  it('saving an old hit writes what saving the current document does', async () => {
    const [a] = await boot();
    const changes: Task[] = [
      () => {},
      (doc) => void (doc.name = 'lamp'),
      (doc) => doc.set({ name: 'lamp', watts: 40, size: { width: 1, marks: ['a'] } }),
      (doc) => void (doc.box.color = 'red'),
      (doc) => void (doc.reviews[0].stars = 5),
      (doc) => void (doc.maker = '1'.repeat(24)),
      (doc) => doc.populate('maker'),
    ];

    const rows = await a.run(async ({ cache, shop, stockShop, inspect, orm, hexOf }, changes) => {
      const { Product } = shop;
      const $set = {
        ...{ name: 'theirs', 'size.width': 7, 'box.color': 'theirs', 'reviews.0.stars': 2, grid: [[7]] },
        ...{ maker: new orm.mongoose.Types.ObjectId(hexOf(2)), code: 'theirs' },
      };
      const saved = async (find: () => Promise<any>, change: Task, save: Task) => {
        await stockShop(shop);
        // The hit then has this array as a default.
        await Product.collection.updateOne({}, { $unset: { grid: 1 } });
        await cache.set('lamp', await Product.findOne());
        await Product.collection.updateOne({}, { $set });
        const doc = await find();
        await change(doc);
        await save(doc);
        return inspect(await Product.collection.findOne(), { depth: null });
      };
      const rows = [];
      for (const [index, change] of changes.entries()) {
        const save: Task = (doc) => (index === 1 ? Product.bulkSave([doc]) : doc.save());
        const hit = await saved(() => cache.get('lamp'), change, save);
        rows.push({ change: String(change), hit, direct: await saved(() => Product.findOne(), change, save) });
      }
      return rows;
    }, changes);

    for (const { change, hit, direct } of rows) expect({ change, row: hit }).toEqual({ change, row: direct });
    expect(new Set(rows.map(({ hit }) => hit)).size).toBe(changes.length - 1);
  });

  it('saving an old hit writes nothing old that an init hook has marked as modified', async () => {
    const [a] = await boot();

    const row = await a.run(async ({ cache, orm: { connection, mongoose } }) => {
      const schema = new mongoose.Schema({ _id: Number, sealed: String, name: String }, { versionKey: false });
      schema.post('init', (doc: any) => void (doc.sealed = doc.sealed.toLowerCase()));
      schema.pre('save', function (this: any) {
        this.sealed = this.sealed.toUpperCase();
      });
      const Letter = connection.model('Letter', schema);
      await Letter.replaceOne({ _id: 1 }, { sealed: 'OLD' }, { upsert: true });
      await cache.set('letter', await Letter.findOne());
      await Letter.updateOne({}, { sealed: 'THEIRS' });
      await (await cache.get('letter')).set('name', 'new').save();
      return Letter.collection.findOne();
    });

    expect(row).toEqual({ _id: 1, sealed: 'THEIRS', name: 'new' });
  });

  it('caches the documents of a useDb connection that Mongoose does not list', async () => {
    const [a, b] = await boot();
    const read: Task = async ({ cache, orm: { connection }, shop: { Maker } }) => {
      const model = connection.useDb('unlisted', { noListener: true }).model('Maker', Maker.schema);
      const { source, value } = await cache.getOrSetEntry('k', () => model.hydrate({ name: 'other' }));
      return [source === 'load', value.db.name];
    };

    expect([await a.run(read), await b.run(read), await a.run(read)]).toEqual(
      [true, false, false].map((isLoaded) => [isLoaded, 'unlisted']),
    );
  });

  it('a hit refuses to overwrite an array that was loaded only in part', async () => {
    const [a, b] = await boot();
    await store(a, 'limited', ({ Product }) => Product.findOne().populate({ path: 'sellers', options: { limit: 1 } }));
    await store(a, 'matched', ({ Product }) =>
      Product.findOne().populate({ path: 'sellers', match: { name: 'maker 1' } }),
    );

    const errors = await b.run(({ cache }) =>
      Promise.all(
        ['limited', 'matched'].map(async (key) => {
          const doc = await cache.get(key);
          doc.sellers.$shift();
          return doc.save().catch(({ name }: Error) => name);
        }),
      ),
    );

    expect(errors).toEqual(['DivergentArrayError', 'DivergentArrayError']);
  });

  it('keeps each database of useDb apart, and refuses a document that it could not restore', async () => {
    const [a] = await boot();

    const seen = await a.run(async ({ cache, orm: { connection }, shop: { Product, Maker } }) => {
      const tenant = connection.useDb('tenant').model('Maker', Maker.schema);
      const pushed = await Product.findOne();
      pushed.sellers.push(pushed.maker);
      const values = {
        tenant: new tenant({ name: 'other' }),
        pushed,
        invalid: Product.hydrate({ madeAt: 'never' }),
        nested: pushed.size,
        otherCollection: new (connection.model('Maker', Maker.schema, 'archive'))(),
      };
      const databases: Record<string, string> = {};
      for (const [key, value] of Object.entries(values)) {
        await cache.getOrSet(key, () => value);
        databases[key] = (await cache.get(key))?.db.name;
      }
      return databases;
    });

    expect(seen).toEqual({ tenant: 'tenant' });
    const warnings = (await a.logs()).map(({ text }) => text).join('\n');
    for (const reason of ['unsaved push', 'fails its cast', 'nested path', 'another model under that name']) {
      expect(warnings).toContain(reason);
    }
  });

  it('keys ids and other BSON values, matches a batch by value, and stores a failed orFail', async () => {
    const [a, b] = await boot();
    const batch: Task = async ({ cache, shop, orm, hexOf }) => {
      let loads = 0;
      const ids = [1, 2, 1].map((digit) => new orm.mongoose.Types.ObjectId(hexOf(digit)));
      const rows = await cache.getOrSetMany(
        ids,
        async (missing: unknown[]) => {
          loads++;
          return new Map((await shop.Maker.find({ _id: missing })).map((doc: any) => [doc._id, doc]));
        },
        { key: (id: unknown) => `maker:${id}` },
      );
      const error = await cache
        .getOrSet('none', () => (loads++, shop.Maker.findById(hexOf(0)).orFail()), { notFoundTtl: '1m' })
        .catch((error: unknown) => error instanceof orm.mongoose.Error.DocumentNotFoundError);
      return { loads, names: [...rows.values()].map(({ name }) => name), error };
    };

    expect(await a.run(batch)).toEqual({ loads: 2, names: ['maker 1', 'maker 2', 'maker 1'], error: true });
    expect(await b.run(batch)).toEqual({ loads: 0, names: ['maker 1', 'maker 2', 'maker 1'], error: true });
    const keys = await a.run(({ cache, library, orm, hexOf }) => {
      const { ObjectId, Decimal128, Long } = orm.mongoose.mongo;
      const args = [new ObjectId(hexOf(1)), { $in: [new ObjectId(hexOf(2))] }, new Decimal128('1.5'), new Long(5)];
      return args.map((arg) => cache.keyOf(library, library.read, arg));
    });
    // The last two need no integration, and are what they are without one.
    expect(keys).toEqual([
      `Library.read(ObjectId<"${'1'.repeat(24)}">)`,
      `Library.read({$in:[ObjectId<"${'2'.repeat(24)}">]})`,
      'Library.read(Decimal128{bytes:Buffer("DwAAAAAAAAAAAAAAAAA+MA==")})',
      'Library.read(Long{high:0,low:5,unsigned:false})',
    ]);
  });
}
