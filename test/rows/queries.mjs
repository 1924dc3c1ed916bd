// Random queries, each of which has one right answer but for the order of rows that tie.
import { Conditions } from './conditions.mjs';

const isScalar = ({ type }) => type !== 'json';
const list = (columns) => columns.map(({ sql }) => sql).join(', ');
const clause = (keyword, parts, separator = ', ') => (parts.length > 0 ? ` ${keyword} ${parts.join(separator)}` : '');
const int = (sql) => ({ sql, type: 'int', values: 3, isSmall: true });
const json = (sql) => ({ sql, type: 'json' });

/** Gives the SQL, its parameters, the `tables` that it names, and how to compare its answers: see `top`. */
export function randomQuery(schema, dice) {
  const writer = new QueryWriter(schema, dice);
  const { sql, sortKeys, isCut } = writer.top();
  // Some parameters were made for parts that were not used.
  const used = [];
  const renumber = (_, number) => `$${used.indexOf(number) + 1 || used.push(number)}`;
  const text = `${clause('WITH', writer.named)} ${sql}`.trim().replace(/\$(\d+)/g, renumber);
  const values = used.map((number) => writer.conditions.values[number - 1]);
  return { text, values, tables: writer.tables, sortKeys, isCut };
}

/**
 * A relation is `{ sql, columns, identity }`. Sorting by the columns of `identity` leaves no tie between rows that differ.
 * It is kept as short as can be, since a column that is sorted by decides.
 */
class QueryWriter {
  tables = new Set();
  named = [];
  names = 0;

  constructor(schema, dice) {
    this.schema = schema;
    this.dice = dice;
    /** How many more joins and subqueries there may be. Small queries keep more hits, and so hide fewer faults. */
    this.room = dice.pick([0, 1, 1, 1, 2, 2, 2, 3, 3, 4]);
    this.conditions = new Conditions(dice, (outer, type) => this.takeRoom() && this.oneColumn(outer, type));
  }

  takeRoom() {
    return this.room > 0 && this.room-- > 0;
  }

  /** It is sorted by its first `sortKeys` fields, if by any. If it `isCut`, its first and last rows may tie with others. */
  top() {
    const { dice } = this;
    if (dice.chance(0.05)) return this.setOperation([]);
    const body = this.body([]);
    if (dice.chance(0.65)) return this.select(body, { isTop: true });
    const keys = dice.some(2, () => dice.pick(body.columns.slice(0, 6).filter(isScalar)) ?? int('1 + 1'));
    const outputs = [...keys, ...this.outputs(body)];
    const page = this.page(0.8);
    const order = keys.map((_, index) => `${index + 1} ${dice.pick(['ASC', 'DESC'])}`);
    const targets = outputs.map(({ sql }, index) => `${sql} AS o${index}`);
    const sql = `SELECT ${targets.join(', ')} ${body.sql}${clause('ORDER BY', order)}${page}`;
    return { sql, sortKeys: keys.length, isCut: page !== '' };
  }

  page(chance) {
    const { dice } = this;
    if (!dice.chance(chance)) return '';
    const number = (most) => (dice.chance(0.5) ? dice.upTo(most) : this.conditions.parameter(dice.upTo(most)));
    return dice.oneOf(
      [3, () => ` LIMIT ${number(5)}`],
      [2, () => ` LIMIT ${number(4)} OFFSET ${number(4)}`],
      [1, () => ` OFFSET ${number(4)}`],
    );
  }

  /** From `FROM` to `HAVING`. It is tied to `outer`, if there are such columns. */
  body(outer, mayGroup = true) {
    const { dice, conditions } = this;
    let from = this.item([]);
    while (dice.chance(0.7) && this.takeRoom()) from = this.join(from);
    const where = [
      outer.length > 0 && conditions.link(from.columns, outer).sql,
      dice.chance(outer.length > 0 ? 0.1 : 0.35) && conditions.lookup(from.columns.slice(0, dice.pick([6, 6, 99]))),
      dice.chance(0.3) && conditions.any([...from.columns, ...(dice.chance(0.3) ? outer : [])]),
    ].filter(Boolean);
    const body = { ...from, sql: `FROM ${from.sql}${clause('WHERE', where, ' AND ')}`, outer };
    return mayGroup && dice.chance(outer.length > 0 ? 0.4 : 0.2) ? this.grouped(body) : body;
  }

  grouped(rows) {
    const { dice } = this;
    const scalars = rows.columns.filter(isScalar);
    const keys = scalars.length > 0 && dice.chance(0.55) ? dice.some(2, () => dice.pick(scalars.slice(0, 6))) : [];
    const having = dice.chance(0.15) ? ` HAVING count(*) > ${dice.upTo(2)}` : '';
    const aggregates = dice.some(2, () => this.aggregate(rows));
    const groups = keys.map(({ sql }) => sql);
    return {
      sql: `${rows.sql}${clause('GROUP BY', groups)}${having}`,
      columns: [...keys.map((key) => ({ ...key, isUnique: false })), ...aggregates],
      identity: keys,
      outer: rows.outer,
      aggregate: aggregates[0],
    };
  }

  aggregate(rows) {
    const { dice } = this;
    const { sql } = dice.pick(rows.columns.filter(isScalar)) ?? int('1');
    const number = dice.pick(rows.columns.filter(({ type }) => type === 'int'));
    const filter = () => (dice.chance(0.2) ? ` FILTER (WHERE ${this.conditions.any(rows.columns)})` : '');
    const order = clause('ORDER BY', [list(rows.identity)].filter(Boolean));
    const collect = () => `${dice.pick(['json_agg', 'jsonb_agg'])}(${this.json(rows).sql}${order})${filter()}`;
    return dice.oneOf(
      [3, () => int(`(count(*)${filter()})::int`)],
      [2, () => int(`count(${dice.pick(['', 'DISTINCT '])}${sql})::int`)],
      [2, () => number && int(`${dice.pick(['sum', 'min', 'max'])}(${number.sql})::int`)],
      [4, () => json(dice.chance(0.5) ? collect() : `coalesce(${collect()}, '[]')`)],
    );
  }

  json(rows) {
    const { dice } = this;
    const members = this.shown(rows);
    const key = (index) => (dice.chance(0.9) ? index : 0);
    return dice.oneOf(
      [3, () => json(`json_build_array(${list(members)})`)],
      [2, () => json(`json_build_object(${members.map(({ sql }, index) => `'k${key(index)}', ${sql}`).join(', ')})`)],
      [1, () => !rows.aggregate && rows.range && json(`to_json(${rows.range})`)],
    );
  }

  /** Some of the columns, with a liking for keys. */
  shown({ columns }) {
    const all = this.dice.chance(0.15);
    const shown = columns.filter((column) => all || this.dice.chance(column.isId || !isScalar(column) ? 0.7 : 0.3));
    return shown.length > 0 ? shown : [this.dice.pick(columns)];
  }

  outputs(rows) {
    const { dice, conditions } = this;
    const number = dice.pick(rows.columns.filter(({ type }) => type === 'int'));
    // A subquery can't take an aggregate of the block around it in its WHERE.
    const visible = rows.aggregate ? [...rows.identity, ...rows.outer] : rows.columns;
    const extra = () =>
      dice.oneOf(
        [2, () => number && int(`coalesce(${number.sql} + 1, 0)`)],
        [2, () => this.json(rows)],
        [2, () => rows.outer.length > 0 && dice.pick(rows.outer)],
        [1, () => int(`(${conditions.any(visible)})::int`)],
        [6, () => this.takeRoom() && this.scalar(visible)],
      );
    const outputs = [...this.shown(rows), ...(dice.chance(0.45) ? dice.some(2, extra) : [])];
    return rows.aggregate ? [...outputs, rows.aggregate] : outputs;
  }

  /** A subquery that gives one value. */
  scalar(outer) {
    const rows = this.body(outer, false);
    if (this.dice.chance(0.6)) {
      const aggregate = this.aggregate(rows);
      return { ...aggregate, sql: `(SELECT ${aggregate.sql} ${rows.sql})` };
    }
    const value = this.dice.chance(0.5) ? this.json(rows) : this.dice.pick(rows.columns);
    const order = clause('ORDER BY', [list(rows.identity)].filter(Boolean));
    return { type: value.type, sql: `(SELECT ${value.sql} ${rows.sql}${order} LIMIT 1)` };
  }

  oneColumn(outer, type) {
    const rows = this.body(outer);
    const column = this.dice.pick(rows.columns.filter((one) => one.type === type));
    return `SELECT ${column?.sql ?? `NULL::${type}`} ${rows.sql}`;
  }

  /** A whole `SELECT`, whose columns have names that are yet to be qualified. */
  select(rows, { isTop = false } = {}) {
    const { dice } = this;
    const scalars = rows.columns.filter(isScalar);
    const some = () => dice.pick(scalars)?.sql ?? '1 + 1';
    const form = dice.pick([...Array(12).fill('plain'), 'distinct', 'distinct', 'on', 'window', 'set']);
    const added = {
      window: () =>
        int(`(${dice.pick(['rank()', 'count(*)'])} OVER (${dice.pick(['PARTITION', 'ORDER'])} BY ${some()}))::int`),
      set: () => int(`generate_series(0, ${dice.pick(scalars.filter(({ isSmall }) => isSmall))?.sql ?? 1})`),
    }[form]?.();
    const isDistinct = form === 'distinct' && scalars.length > 0;
    const chosen = isDistinct ? dice.some(2, () => dice.pick(scalars)) : this.outputs(rows);
    const identity = isDistinct ? chosen : [...rows.identity, ...(form === 'set' ? [added] : [])];
    const outputs = [...new Set([...chosen, ...(isTop ? [] : identity), ...(added ? [added] : [])])];
    // At the top, names may repeat, and one field then hides another.
    const nameOf = (column) => `o${isTop && !isDistinct && dice.chance(0.1) ? '' : outputs.indexOf(column)}`;
    const columns = outputs.map((column) => ({ ...column, isUnique: false, sql: nameOf(column) }));

    const first = form === 'on' && some();
    const page = this.page(0.3);
    const keyOf = (column) => (outputs.includes(column) && dice.chance(0.5) ? outputs.indexOf(column) + 1 : column.sql);
    const leading = first ? [first] : isDistinct || dice.chance(0.3) ? [] : [`${some()} DESC`];
    const order = page || first ? [...leading, ...identity.map(keyOf)] : [];
    const distinct = first ? `DISTINCT ON (${first}) ` : isDistinct ? 'DISTINCT ' : '';
    const targets = outputs.map(({ sql }, index) => `${sql} AS ${columns[index].sql}`);
    return {
      sql: `SELECT ${distinct}${targets.join(', ')} ${rows.sql}${clause('ORDER BY', order)}${page}`,
      columns,
      identity: identity.map((column) => columns[outputs.indexOf(column)]),
    };
  }

  setOperation(outer) {
    const { dice } = this;
    const side = () => {
      const rows = this.body(outer, false);
      const number = () => dice.pick(rows.columns.filter(({ type }) => type === 'int'))?.sql ?? 0;
      return `SELECT ${number()} AS o0, ${number()} AS o1 ${rows.sql}`;
    };
    const columns = [int('o0'), int('o1')];
    const operator = dice.pick(['UNION', 'UNION ALL', 'INTERSECT', 'EXCEPT', 'EXCEPT ALL']);
    return { sql: `${side()} ${operator} ${side()}`, columns, identity: columns };
  }

  /** A table or a subquery. It is lateral if there are `outer` columns. */
  item(outer) {
    const { dice } = this;
    const range = `r${this.names++}`;
    const isTable = outer.length === 0 && !(dice.chance(0.25) && this.takeRoom());
    const inner = isTable ? this.table() : dice.chance(0.08) ? this.setOperation(outer) : this.select(this.body(outer));
    let source = isTable ? inner.sql : `${outer.length > 0 ? 'LATERAL ' : ''}(${inner.sql})`;
    if (!isTable && outer.length === 0 && dice.chance(0.2)) {
      this.named.push(`w${range} AS ${source}`);
      source = `w${range}`;
    }
    const columns = inner.columns.map((column) => ({ ...column, sql: `${range}.${column.sql}` }));
    const identity = inner.identity.map((column) => columns[inner.columns.indexOf(column)]);
    return { sql: `${source} ${range}`, range, columns, identity };
  }

  table() {
    const { dice, schema } = this;
    const table = dice.pick(schema.tables.filter(({ isView }) => !isView || dice.chance(0.1)));
    this.tables.add(table.name);
    const columns = table.columns.map((column) => ({ ...column, sql: column.name, isId: column.name === 'id' }));
    const identity = columns.filter(({ name }) => table.key?.includes(name) ?? true);
    return { sql: dice.chance(0.08) ? `(SELECT * FROM ${table.name})` : table.name, columns, identity };
  }

  join(left) {
    const { dice, conditions } = this;
    const kind = dice.pick([...Array(9).fill('LEFT'), ...Array(4).fill('INNER'), 'RIGHT', 'FULL', 'CROSS']);
    const keepsLeft = kind !== 'RIGHT' && kind !== 'FULL';
    const isLateral = keepsLeft && dice.chance(0.25);
    const item = this.item(isLateral ? left.columns : []);
    const isNested = !isLateral && dice.chance(0.1) && this.takeRoom();
    const right = isNested ? this.join(item) : item;
    const both = [...left.columns, ...right.columns];
    const link = isLateral || kind === 'CROSS' ? { sql: 'true' } : conditions.link(right.columns, left.columns);
    const more =
      kind !== 'CROSS' && dice.chance(0.25)
        ? ` AND ${conditions.any(dice.pick([both, left.columns, right.columns]))}`
        : '';
    const on = kind === 'CROSS' ? '' : ` ON ${link.sql}${more}`;
    // A join whose columns nobody names still repeats rows.
    const isSilent = keepsLeft && dice.chance(0.25);
    const isSingle = keepsLeft && link.isSingle && !isNested;
    return {
      sql: `${left.sql} ${kind} JOIN ${isNested ? `(${right.sql})` : right.sql}${on}`,
      range: left.range,
      columns: isSilent ? left.columns : both,
      identity: isSilent || isSingle ? left.identity : [...left.identity, ...right.identity],
    };
  }
}
