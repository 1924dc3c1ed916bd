// Entities with each kind of column and relation that `save` writes, in a replica that has extended an adapter.
import { randomUUID } from 'node:crypto';

const FIRST_ROWS = `
  TRUNCATE shop.item, shop.brand, shop.label, shop.folder CASCADE;
  ALTER SEQUENCE shop.part_id_seq RESTART 10;
  INSERT INTO shop.brand VALUES (1, 'one'), (2, 'two');
  INSERT INTO shop.label SELECT generate_series(1, 4);
  INSERT INTO shop.item (id, "brandId") VALUES (1, 1), (2, 1);
  INSERT INTO shop.part (id, "itemId") VALUES (1, 1), (2, 1);
  INSERT INTO shop.item_labels_label VALUES (1, 1), (1, 2);
  INSERT INTO shop.folder (id, mpath, "parentId") VALUES (1, '1.', NULL), (2, '2.', NULL), (3, '1.3.', 1)`;

export async function openShop(orm, url) {
  const { BeforeUpdate, Column, Entity, JoinColumn, JoinTable, ManyToMany, ManyToOne, OneToMany, OneToOne } = orm;
  const id = () => orm.PrimaryColumn('int');
  const define = (type, members, ...decorators) => {
    for (const [name, list] of Object.entries(members)) for (const one of [list].flat()) one(type.prototype, name);
    for (const decorate of decorators) decorate(type);
    return type;
  };
  // Like encryption, it gives another output each time.
  const salted = { to: (text) => text && `${randomUUID()}:${text}`, from: (text) => text?.split(':')[1] };

  const Size = define(class Size {}, { width: Column('int', { default: 1 }), depth: Column('int', { default: 1 }) });
  const Brand = define(class Brand {}, { id: id(), name: Column('text') }, Entity());
  const Label = define(class Label {}, { id: id() }, Entity());
  const partColumns = {
    id: orm.PrimaryGeneratedColumn(),
    name: Column('text', { default: 'part' }),
    item: ManyToOne(() => Item, 'parts'),
  };
  const Part = define(class Part {}, partColumns, Entity());
  const Manual = define(class Manual {}, { id: id(), item: [OneToOne(() => Item, 'manual'), JoinColumn()] }, Entity());
  const folderColumns = { id: id(), name: Column('text', { default: '' }), parent: orm.TreeParent() };
  const Folder = define(class Folder {}, folderColumns, Entity(), orm.Tree('materialized-path'));
  class Item {
    describe() {
      if (this.name === 'described') this.summary = `costs ${this.price}`;
    }
  }
  define(
    Item,
    {
      id: id(),
      name: Column('text', { default: 'old' }),
      price: Column('int', { default: 5 }),
      summary: Column('text', { nullable: true }),
      note: Column('text', { nullable: true, select: false }),
      pin: Column('text', { default: 'salt:1234', select: false }),
      secret: Column('text', { default: 'salt:old', transformer: salted }),
      specs: Column('jsonb', { default: { colors: ['red'] } }),
      soldAt: Column('timestamptz', { default: '2020-01-01T00:00:00Z' }),
      deletedAt: orm.DeleteDateColumn(),
      version: orm.VersionColumn({ default: 1 }),
      size: Column(() => Size),
      brandId: Column('int'),
      brand: ManyToOne(() => Brand),
      reseller: ManyToOne(() => Brand),
      manual: OneToOne(() => Manual, 'item'),
      parts: OneToMany(() => Part, 'item', { cascade: true }),
      labels: [ManyToMany(() => Label), JoinTable()],
      describe: BeforeUpdate(),
    },
    Entity(),
  );

  const entities = [Item, Brand, Label, Part, Manual, Folder];
  const dataSource = await new orm.DataSource({ type: 'postgres', url, schema: 'shop', entities }).initialize();
  const [{ isMade }] = await dataSource.query(`SELECT to_regclass('shop.item') IS NOT NULL AS "isMade"`);
  if (!isMade) await dataSource.query('CREATE SCHEMA shop').then(() => dataSource.synchronize());
  const writes = [];
  dataSource.subscribers.push({
    beforeQuery({ query }) {
      const [, verb, table, sets = ''] =
        /^(UPDATE|INSERT|DELETE).*? "shop"\."(\w+)"(?: SET (.*) WHERE)?/.exec(query) ?? [];
      const columns = [...sets.matchAll(/"(\w+)" = (?!"version")/g)].map(([, name]) => name);
      if (verb) writes.push([verb, table, ...columns].join(' '));
    },
  });
  const query = dataSource.getRepository(Item).createQueryBuilder('item').addSelect('item.pin').whereInIds(1);
  for (const name of ['brand', 'reseller', 'manual', 'parts', 'labels']) query.leftJoinAndSelect(`item.${name}`, name);

  return {
    ...Object.fromEntries(entities.map((type) => [type.name, type])),
    dataSource,
    db: dataSource.manager,
    writes,
    reset: () => dataSource.query(FIRST_ROWS),
    find: () => query.orderBy('parts.id').addOrderBy('labels.id').getOne(),
    onApplicationShutdown: () => dataSource.destroy(),
  };
}
