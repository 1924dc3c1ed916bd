// The replica's side of mikro-orm.spec.ts.
import { EntitySchema, MikroORM, RequestContext } from '@mikro-orm/postgresql';
import pg from 'pg';

export { NotFoundError, wrap } from '@mikro-orm/postgresql';
export { mikroOrmIntegration } from 'nestjs-stampede/mikro-orm';

export class Address {}
export class Author {
  get initial() {
    return this.name[0];
  }
}
export class Book {}
export class Genre {}

const id = { type: 'number', primary: true };
const text = { type: 'string' };
const entities = [
  new EntitySchema({ class: Address, embeddable: true, properties: { city: text } }),
  new EntitySchema({
    class: Author,
    properties: {
      id,
      name: text,
      born: { type: 'Date' },
      password: { ...text, hidden: true },
      settings: { type: 'json' },
      bio: { ...text, lazy: true, ref: true },
      address: { kind: 'embedded', entity: () => Address },
      books: { kind: '1:m', entity: () => Book, mappedBy: 'author', orphanRemoval: true, orderBy: { id: 'asc' } },
    },
    filters: { named: { cond: ({ name }) => ({ name }) } },
  }),
  new EntitySchema({
    class: Book,
    properties: {
      id,
      title: text,
      author: { kind: 'm:1', entity: () => Author, ref: true, inversedBy: 'books' },
      genres: { kind: 'm:n', entity: () => Genre, orderBy: { id: 'asc' } },
    },
  }),
  new EntitySchema({ class: Genre, properties: { id, name: text } }),
];

const ROWS = `
  DELETE FROM book_genres; DELETE FROM book; DELETE FROM genre; DELETE FROM author;
  INSERT INTO author (id, name, born, password, settings, bio, address_city) VALUES
    (1, 'Ann', 'epoch', 'secret', '{"theme":"dark"}', 'Born early', 'Oslo'), (2, 'Bob', 'epoch', 'secret', '{}', '', 'Rome');
  INSERT INTO genre VALUES (1, 'Food'), (2, 'Travel');
  INSERT INTO book VALUES (1, 'Tea', 1), (2, 'Rice', 1), (3, 'Maps', 2);
  INSERT INTO book_genres VALUES (1, 1), (2, 1)`;

let opened;

/** `sql` is another client, which gives the first column of its rows. `queries` has what the ORM has sent. */
export async function open(clientUrl) {
  if (!opened) {
    const queries = [];
    const orm = await MikroORM.init({ clientUrl, entities, onQuery: (query) => (queries.push(query), query) });
    await orm.schema.refreshDatabase({ dropDb: false });
    const pool = new pg.Pool({ connectionString: clientUrl });
    pool.on('error', () => {});
    const sql = async (text) => (await pool.query({ text, rowMode: 'array' })).rows?.map(([first]) => first);
    opened = { orm, em: orm.em, sql, queries, request: (work) => RequestContext.create(orm.em, work) };
  }
  await opened.sql(ROWS);
  opened.queries.length = 0;
  return opened;
}
