// Random schemas of a few small tables.

/** Keys are drawn from so few values that joins and writes often meet. */
export const KEYS = 8;

const uuid = (n) => `abcdef00-0000-4000-8000-00000000000${n}`;
const word = (n) => ['', "it's", 'ü😀', 'a b', `${'long'.repeat(60)}1`, `${'long'.repeat(60)}2`, 'k]=', 'k'][n - 1];

/** For each type, its `n`th value, and other ways to write a value that it takes as equal. */
export const TYPES = {
  int: { value: (n) => String(n - 2), spell: (text) => [Number(text), text.replace(/\d/, '00$&'), ` ${text}`] },
  bigint: { value: (n) => String(2n ** 53n + BigInt(n - 3)), spell: (text) => [`+${text}`, BigInt(text)] },
  uuid: { value: uuid, spell: (text) => [text.toUpperCase(), `{${text.replaceAll('-', '')}}`] },
  text: { value: word, spell: (text) => [text] },
  varchar: { value: (n) => `k${n.toString(36)}`, spell: (text) => [text] },
  numeric: { value: (n) => `${n}.5`, spell: (text) => [`${text}0`] },
  citext: { value: (n) => `k${n}`, spell: (text) => [text.toUpperCase()] },
  'text COLLATE caseless': { value: (n) => `k${n}`, spell: (text) => [text.toUpperCase()] },
};

/** What every schema takes for granted. */
export const PRELUDE = `CREATE EXTENSION citext;
  CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`;

const ID_TYPES = [...Array(4).fill('int'), 'bigint', ...Object.keys(TYPES)];
const LINKS = [
  ...Array(2).fill('ON UPDATE CASCADE ON DELETE CASCADE'),
  'ON UPDATE SET NULL ON DELETE SET NULL',
  ...Array(3).fill('ON DELETE NO ACTION'),
  'ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED',
  ...Array(2).fill('ON DELETE NO ACTION NOT VALID'),
  ...Array(3).fill(undefined),
];

/** Gives the tables, the last of which is a view, and the SQL that makes and fills them. */
export function randomSchema(dice) {
  const ids = ['t0', 't1'].map((table) => ({ table, name: 'id', type: dice.pick(ID_TYPES), isUnique: true }));
  const reference = (name, to = dice.pick(ids)) => ({ name, type: to.type, to: to.table, link: dice.pick(LINKS) });
  const small = (name) => ({ name, type: 'int', values: 3, isSmall: true, isNullable: true });
  const tables = ids.map((id) => ({
    name: id.table,
    key: ['id'],
    columns: [
      id,
      {
        name: dice.pick(['code', 'token']),
        type: 'varchar',
        values: 20,
        isUnique: dice.chance(0.8),
        isNullable: dice.chance(0.5),
      },
      { ...reference('p'), isNullable: true, isUnique: dice.chance(0.1) },
      { ...reference('q'), isNullable: true },
      ...['a', 'b'].map(small),
    ],
  }));
  const key = dice.pick([['p', 'q'], ['p', 'q'], undefined]);
  tables.push({ name: 'pairs', key, columns: [reference('p'), reference('q'), small('a'), small('b')] });
  tables.at(-1).isPartitioned = dice.chance(0.2);
  const followed = tables.filter(() => dice.chance(0.93)).map(({ name }) => name);
  const view = { ...tables[1], name: 'seen', isView: true };

  const sql = [
    ...tables.flatMap(createTable),
    `CREATE VIEW seen AS SELECT * FROM t1 WHERE a IS DISTINCT FROM (SELECT max(b) FROM t0)`,
    ...tables.flatMap((table) => Array.from({ length: KEYS + 2 }, () => insertOf(table, dice, { hasKeys: false }))),
    ...tables.flatMap((table) => table.columns.flatMap((column) => unlinkOrphans(table, column))),
    // Taking the orphans out of `pairs` leaves no others, since nothing refers to it.
    ...tables.flatMap((table) => table.columns.flatMap((column) => foreignKey(table, column))),
  ];
  return { tables: [...tables, view], followed, sql: sql.join(';\n') };
}

export const quote = (value) => (value === null ? 'NULL' : `'${String(value).replaceAll("'", "''")}'`);

export function randomValue({ type, values = KEYS, isNullable }, dice) {
  return isNullable && dice.chance(0.12) ? null : TYPES[type].value(dice.upTo(values));
}

/** Once the tables have their foreign keys, a reference that would break one is NULL instead. */
export function valueSql(column, dice, { hasKeys = true } = {}) {
  const value = quote(randomValue(column, dice));
  return hasKeys && column.link ? `(SELECT id FROM "${column.to}" WHERE id = ${value})` : value;
}

export function insertOf({ name, columns }, dice, options) {
  return `INSERT INTO ${name} VALUES (${columns.map((one) => valueSql(one, dice, options))}) ON CONFLICT DO NOTHING`;
}

function createTable({ name, key, columns, isPartitioned }) {
  const parts = columns.map(
    (one) => `${one.name} ${one.type}${one.isNullable ? '' : ' NOT NULL'}${one.isUnique ? ' UNIQUE' : ''}`,
  );
  const create = `CREATE TABLE ${name} (${[...parts, ...(key ? [`PRIMARY KEY (${key})`] : [])].join(', ')})`;
  if (!isPartitioned) return [create];
  const partition = (n) => `CREATE TABLE ${name}_${n} PARTITION OF ${name} FOR VALUES WITH (MODULUS 2, REMAINDER ${n})`;
  return [`${create} PARTITION BY HASH (p)`, partition(0), partition(1)];
}

function unlinkOrphans(table, { name, to, link, isNullable }) {
  if (!link || (link.endsWith('NOT VALID') && !table.isPartitioned)) return [];
  const change = isNullable ? `UPDATE ${table.name} SET ${name} = NULL` : `DELETE FROM ${table.name}`;
  return [`${change} WHERE ${name} NOT IN (SELECT id FROM ${to})`];
}

function foreignKey(table, { name, to, link }) {
  if (!link) return [];
  const options = table.isPartitioned ? link.replace(' NOT VALID', '') : link;
  return [`ALTER TABLE ${table.name} ADD FOREIGN KEY (${name}) REFERENCES ${to} (id) ${options}`];
}
