// The table of other libraries in docs/keys-and-values.md: each recipe is read from the page and run as it stands.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import axios from 'axios';
import { ObjectId } from 'bson';
import dayjs from 'dayjs';
import utc from 'dayjs/plugin/utc.js';
import { Decimal } from 'decimal.js';
import { eq, relations } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { DateTime } from 'luxon';
import moment from 'moment';
import pg from 'pg';
import { col, DataTypes, fn, literal, Op, Sequelize } from 'sequelize';
import { Cached, type CachedClass } from '../../lib/index.js';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { boot, bootWith, logs, warnings } from '../e2e/app.js';
import { textOf } from './pages.js';

dayjs.extend(utc);

const ROWS = textOf('docs/keys-and-values.md')
  .split('## Other libraries')[1]!
  .split('\n## ')[0]!
  .match(/^\| .*/gm)!
  .slice(1)
  .map((line) => line.split('|').map((cell) => cell.trim()));

/** Runs the first piece of code in a cell. */
function recipe(library: string, column: 'values' | 'arguments', names: object = {}): any {
  const cell = ROWS.find((row) => row[1]!.startsWith(library))![column === 'values' ? 2 : 3]!;
  const scope = { DateTime, dayjs, moment, Decimal, ObjectId, ...names };
  return new Function(...Object.keys(scope), `return ${/`(.+?)`/.exec(cell)![1]}`)(...Object.values(scope));
}

/** Gives a hit, having seen that the value was loaded once and in silence. */
async function hitOf(load: () => unknown, classes: CachedClass[] = []): Promise<any> {
  const { cache } = await boot({ classes });
  let loads = 0;
  const read = () => cache.getOrSet('key', () => (loads++, load()));
  await read();
  const hit = await read();
  expect([loads, warnings()]).toEqual([1, []]);
  return hit;
}

async function warningFor(value: unknown, classes: CachedClass[] = []): Promise<string | undefined> {
  const { cache } = await boot({ classes });
  expect(await cache.getOrSet('key', () => value)).toBe(value);
  const [warning] = warnings();
  logs.length = 0;
  return warning;
}

class Search {
  readonly loaded: unknown[] = [];

  @Cached()
  async find(argument: unknown) {
    return this.loaded.push(argument) - 1;
  }
}

/** `make` gives arguments that all differ. Made anew, they must find the same entries. */
async function expectKeyEach(make: () => unknown[], classes: CachedClass[] = []): Promise<void> {
  const { service } = await bootWith(Search, { classes });
  const answers = [];
  for (const argument of [...make(), ...make()]) answers.push(await service.find(argument));
  expect(answers).toEqual([...make().keys(), ...make().keys()]);
}

async function expectNoKey(argument: unknown): Promise<void> {
  const { service } = await bootWith(Search);
  expect([await service.find(argument), await service.find(argument)]).toEqual([0, 1]);
}

it('the table has the rows that are run here', () => {
  expect(ROWS.map((row) => /^[\w.]+/.exec(row[1]!)![0]).join(' ')).toBe(
    'Drizzle Sequelize luxon dayjs moment decimal.js bson axios',
  );
});

describe('a class of values', () => {
  const TIME = Date.UTC(2024, 2, 30, 12);
  const LIBRARIES: Record<string, { make: () => any[]; show: (value: any) => unknown }> = {
    luxon: {
      make: () => [
        ...['system', 'utc', 'UTC+5:30', 'Europe/Paris'].map((zone) => DateTime.fromMillis(TIME, { zone })),
        DateTime.fromMillis(TIME + 1),
        DateTime.fromMillis(TIME, { locale: 'fr' }),
      ],
      show: (time: DateTime) => [time.toJSON(), time.plus({ days: 1 }).toISO(), time.monthLong, time.zone.type],
    },
    dayjs: {
      make: () => [dayjs(TIME), dayjs(TIME + 1), dayjs.utc(TIME), dayjs(TIME).utcOffset(330)],
      show: (time: dayjs.Dayjs) => [time.toJSON(), time.add(1, 'day').format(), time.isUTC()],
    },
    moment: {
      make: () => [moment(TIME), moment(TIME + 1), moment(TIME).utcOffset(331), moment.utc(TIME + 2).locale('fr')],
      show: (time: moment.Moment) => [time.toJSON(), time.format(), time.format('MMMM'), time.isLocal()],
    },
    'decimal.js': {
      make: () => ['1.5', '1.50000000000000000000000001', '0', '-0', 'NaN'].map((digits) => new Decimal(digits)),
      show: (number: Decimal) => [number.toJSON(), number.times(3).toString()],
    },
    bson: {
      make: () => ['a', 'b'].map((digit) => new ObjectId(digit.repeat(24))),
      show: (id: ObjectId) => [id.toJSON(), id.getTimestamp()],
    },
  };

  it.each(Object.entries(LIBRARIES))('%s: its entry keeps values and keys arguments', async (name, { make, show }) => {
    const classes = [recipe(name, 'values')];

    expect((await hitOf(make, classes)).map(show)).toEqual(make().map(show));
    await expectKeyEach(make, classes);
  });

  it.each(['moment', 'decimal.js', 'bson'])('%s: an argument needs only a key', async (name) => {
    const { make } = LIBRARIES[name]!;

    await expectNoKey(make()[0]);
    await expectKeyEach(make, [recipe(name, 'arguments')]);
  });

  it.each(['luxon', 'dayjs'])('%s: an argument has a key with no entry', (name) =>
    expectKeyEach(LIBRARIES[name]!.make),
  );

  it('luxon: with its entry, what a date has worked out makes no difference to its key', async () => {
    const { service } = await bootWith(Search, { classes: [recipe('luxon', 'values')] });
    const used = DateTime.fromMillis(TIME);

    expect(used.weekNumber).toBe(13);
    expect([await service.find(used), await service.find(DateTime.fromMillis(TIME))]).toEqual([0, 0]);
  });

  it('moment: with its entry, a load gets the date of its call', async () => {
    class Days {
      @Cached()
      async of(day: moment.Moment) {
        return day.date();
      }
    }
    const { service } = await bootWith(Days, { classes: [recipe('moment', 'values')] });
    const day = moment.utc('2024-03-01');

    expect(await Promise.all([1, 2].map(() => service.of(day.add(1, 'day'))))).toEqual([2, 3]);
  });

  it.each(['luxon', 'moment', 'decimal.js', 'bson'])('%s: the first warning asks for "encode"', async (name) => {
    expect(await warningFor(LIBRARIES[name]!.make())).toMatch(/encode.+decode/);
  });

  it('bson: a bare ObjectId is refused for what its source shows', async () => {
    await expect(boot({ classes: [ObjectId] })).rejects.toThrow('"ObjectId" calls .set(this, …), so it may keep state');
  });
});

it.each(['http', 'fetch'] as const)('axios, through %s: the warning asks for the body', async (adapter) => {
  const server = createServer((_, response) => response.setHeader('connection', 'close').end('{"price":5}'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const response = await axios.get(url, { adapter, proxy: false }).finally(() => server.close());

  expect(await warningFor([response])).toContain(
    'value[0] is a whole HTTP response, with its request. Return response.data',
  );
  expect(await warningFor(response.headers)).toContain('"AxiosHeaders", a class that is not registered');
  expect(await hitOf(() => recipe('axios', 'values', { response }))).toEqual({ price: 5 });
});

describe('on PostgreSQL', () => {
  const ANN = { id: 1, born: new Date(0), books: [{ id: 1, title: 'Tea' }] };
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  let pool: pg.Pool;

  beforeAll(async () => {
    postgres = await startPostgres();
    pool = new pg.Pool({ connectionString: postgres.url });
    await pool.query(`
      create table author (id int primary key, born timestamptz, password text);
      create table book (id int primary key, title text, author_id int references author);
      insert into author values (1, 'epoch', 'secret');
      insert into book values (1, 'Tea', 1)`);
  });

  afterAll(async () => {
    await pool?.end();
    await postgres?.stop();
  });

  it('Drizzle', async () => {
    const author = pgTable('author', { id: integer(), born: timestamp({ withTimezone: true }) });
    const book = pgTable('book', { id: integer(), title: text(), authorId: integer('author_id') });
    const ofAuthor = relations(author, ({ many }) => ({ books: many(book) }));
    const ofBook = relations(book, ({ one }) => ({
      author: one(author, { fields: [book.authorId], references: [author.id] }),
    }));
    const db = drizzle(pool, { schema: { author, book, ofAuthor, ofBook } });

    expect(await hitOf(() => db.query.author.findMany({ with: { books: true } }))).toMatchObject([ANN]);
    expect(await hitOf(() => db.select().from(author))).toEqual([{ id: 1, born: ANN.born }]);
    await expectNoKey(eq(author.id, 1));
  });

  it('Sequelize', async () => {
    const sequelize = new Sequelize(postgres.url, {
      logging: false,
      define: { timestamps: false, freezeTableName: true, underscored: true },
    });
    const Author = sequelize.define('author', { born: DataTypes.DATE });
    const Book = sequelize.define('book', { title: DataTypes.TEXT });
    Author.hasMany(Book);
    const rows = await Author.findAll({ include: Book }).finally(() => sequelize.close());

    expect(await warningFor(rows)).toContain('Return plain data');
    expect(await warningFor(rows, [Author, Book])).toContain("can't be cached");
    expect(await hitOf(() => recipe('Sequelize', 'values', { rows }))).toMatchObject([ANN]);
    await expectKeyEach(() => [
      ...[{ [Op.gt]: 5 }, { [Op.gt]: 6 }, { [Op.lt]: 5 }, {}].map((id) => ({ where: { id } })),
      ...[Op.or, Op.and].map((join) => ({ [join]: [{ id: 1 }, { id: { [Op.in]: [2, 3] } }] })),
      ...[Op.gt, Op.lt].map((operator) => Sequelize.where(fn('length', col('title')), operator, 5)),
      literal('id > 5'),
    ]);
    await expectNoKey({ include: [Book] });
  });
});
