// The random conditions of one query. A column is `{ sql, type }`, with what its table says of it.
import { quote, randomValue, TYPES } from './schemas.mjs';

const isComparable = ({ type }) => type !== 'json';
const isKey = (column) => isComparable(column) && !column.isSmall;

export class Conditions {
  /** The query's parameters. */
  values = [];

  /** `subquery(outer, type)` gives a `SELECT` of one column of that type, if the query has room for one. */
  constructor(dice, subquery) {
    this.dice = dice;
    this.subquery = subquery;
  }

  parameter(value) {
    return `$${this.values.push(value)}`;
  }

  /** A value of the column, in any of its spellings. */
  value(column) {
    const value = randomValue({ ...column, isNullable: this.dice.chance(0.3) }, this.dice);
    return value !== null && this.dice.chance(0.3) ? this.dice.pick(TYPES[column.type].spell(value)) : value;
  }

  constant(column) {
    const value = this.value(column);
    return this.dice.oneOf(
      [8, () => this.parameter(value)],
      [3, () => (typeof value === 'number' || typeof value === 'bigint' ? String(value) : quote(value))],
      [2, () => `${this.parameter(value)}::${column.type}`],
      // The cast cuts off what is added.
      [3, () => column.type === 'varchar' && `${this.parameter(value && `${value}x`)}::varchar(2)`],
      [1, () => column.type === 'int' && `${this.dice.upTo(5)}.4::int`],
    );
  }

  /** Equates one of `columns` with one of `others`, mostly along a reference. Says whether that leaves one row. */
  link(columns, others) {
    const { dice } = this;
    const pairs = columns
      .filter(isComparable)
      .flatMap((one) => others.filter(({ type }) => type === one.type).map((other) => [one, other]));
    const refers = (from, to) => from.to && from.to === to.table;
    const related = pairs.filter(([one, other]) => refers(one, other) || refers(other, one));
    const [one, other] = dice.pick(related.length > 0 && dice.chance(0.85) ? related : pairs) ?? [];
    if (!one) return { sql: 'true' };
    return {
      sql: dice.chance(0.5) ? `${one.sql} = ${other.sql}` : `${other.sql} = ${one.sql}`,
      isSingle: one.isUnique,
    };
  }

  /** Fixes a key. */
  lookup(columns) {
    const { dice } = this;
    const keys = columns.filter(isKey);
    const unique = keys.filter(({ isUnique }) => isUnique);
    const column = dice.pick(unique.length > 0 && dice.chance(0.5) ? unique : keys);
    if (!column) return 'true';
    const { sql } = column;
    const constant = () => this.constant(column);
    return dice.oneOf(
      [8, () => `${sql} = ${constant()}`],
      [1, () => `${constant()} = ${sql}`],
      [3, () => `${sql} IN (${dice.some(3, constant).join(', ')})`],
      [2, () => `${sql} = ANY(${this.parameter(dice.some(3, () => this.value(column)))})`],
      [1, () => `(${sql} = ${constant()} OR ${sql} = ${constant()})`],
    );
  }

  any(columns, depth = 0) {
    const { dice } = this;
    const column = dice.pick(columns.filter(isComparable));
    if (!column) return 'true';
    const { sql } = column;
    const constant = () => this.constant(column);
    const inner = () => this.any(columns, depth + 1);
    const not = () => (dice.chance(0.3) ? 'NOT ' : '');
    const around = (before, select) => select && `${before} (${select})`;
    const peer = dice.pick(columns.filter(({ type }) => type === column.type));
    return dice.oneOf(
      [4, () => this.lookup(columns)],
      [5, () => `${sql} ${dice.pick(['<', '>=', '<>', '=', 'IS DISTINCT FROM'])} ${constant()}`],
      [2, () => `${sql} IS ${dice.pick(['', 'NOT '])}NULL`],
      [1, () => `${sql} NOT IN (${constant()}, ${constant()})`],
      [1, () => `${sql} IN (${constant()}, ${peer.sql})`],
      [1, () => this.link(columns, columns).sql],
      [3, () => depth < 2 && `(${this.lookup(columns)} OR ${inner()})`],
      [1, () => depth < 2 && `(${inner()} AND ${inner()})`],
      [1, () => depth < 2 && `NOT (${this.lookup(columns)})`],
      [2, () => around(`${not()}EXISTS`, this.subquery(columns, 'int'))],
      [1, () => around(`${sql} ${not()}IN`, this.subquery(dice.chance(0.3) ? columns : [], column.type))],
    );
  }
}
