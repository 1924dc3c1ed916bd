// Random writes. Many break a constraint, which is as good a test as one that succeeds.
import { insertOf, valueSql } from './schemas.mjs';

/** The statements of one write, which may be a transaction. */
export function randomWrite({ tables }, dice) {
  const one = () => statementOn(dice.pick(tables.filter(({ isView }) => !isView)), dice);
  return dice.oneOf(
    [20, () => [one()]],
    [2, () => ['BEGIN', one(), one(), dice.chance(0.8) ? 'COMMIT' : 'ROLLBACK']],
    [1, () => ['BEGIN', one(), 'SAVEPOINT s', one(), 'ROLLBACK TO s', 'COMMIT']],
  );
}

function statementOn(table, dice) {
  const { name, columns, key } = table;
  const value = (column) => valueSql(column, dice);
  const equals = (column) => `${column.name} = ${value(column)}`;
  const [first] = columns;
  const column = dice.pick(columns.slice(1));
  const where = () => equals(dice.chance(0.9) ? first : dice.pick(columns));
  const pair = () => [value(first), value(first)];

  const upsert = () => insertOf(table, dice).replace('DO NOTHING', `(${key}) DO UPDATE SET ${equals(column)}`);
  const swap = ([x, y]) =>
    `UPDATE ${name} t SET ${column.name} = o.${column.name} FROM ${name} o
      WHERE (t.id = ${x} AND o.id = ${y}) OR (t.id = ${y} AND o.id = ${x})`;
  const merge = () =>
    `MERGE INTO ${name} USING (SELECT 1) one ON ${equals(first)} WHEN MATCHED AND a = 0 THEN DELETE
      WHEN MATCHED THEN UPDATE SET ${equals(column)} WHEN NOT MATCHED THEN INSERT VALUES (${columns.map(value)})`;
  const ownParent = () => {
    const id = value(first);
    const values = columns.map((one) => (one === first || one.to === name ? id : one.to ? 'NULL' : value(one)));
    return `INSERT INTO ${name} VALUES (${values}) ON CONFLICT DO NOTHING`;
  };
  // The row is never missing when its foreign keys are checked.
  const replace = () =>
    `WITH gone AS (DELETE FROM ${name} WHERE ${equals(first)} RETURNING *)
      INSERT INTO ${name} SELECT ${columns.map((one) => (one.isSmall ? value(one) : one.name))} FROM gone`;
  const hasId = first.name === 'id';
  return dice.oneOf(
    [40, () => `UPDATE ${name} SET ${equals(column)} WHERE ${where()}`],
    [26, () => insertOf(table, dice)],
    [6, () => hasId && ownParent()],
    [4, replace],
    [6, () => `DELETE FROM ${name} WHERE ${where()}`],
    [3, () => `UPDATE ${name} SET ${equals(first)} WHERE ${where()}`],
    [3, () => key && upsert()],
    [3, () => hasId && swap(pair())],
    [3, merge],
    [1, () => !hasId && dice.chance(0.3) && `TRUNCATE ${name}`],
  );
}
