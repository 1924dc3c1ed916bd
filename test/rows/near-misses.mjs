// Queries that only just fit a rule, or only just don't. Chance alone would seldom write them.
import { quote, randomValue } from './schemas.mjs';

/** Fills one in with a random reference, from `child` to `parent`. */
export function randomNearMiss({ tables }, dice) {
  const table = dice.pick(tables.filter(({ key, isView }) => key?.[0] === 'id' && !isView));
  const reference = dice.pick(table.columns.filter(({ to }) => to));
  const [child, parent, ref] = [table.name, reference.to, reference.name];
  const code = table.columns[1];
  const value = (column) => randomValue({ ...column, isNullable: false }, dice);
  const childId = () => quote(value(table.columns[0]));
  const key = () => quote(value(reference));
  const [id, small] = [childId(), dice.upTo(3) - 2];
  const joined = (kind) => `${parent} p ${kind} JOIN ${child} c ON c.${ref} = p.id`;
  const outer = dice.pick(['LEFT', 'RIGHT', 'FULL']);
  const alike = `SELECT FROM ${child} c WHERE c.a = p.a AND c.id = ${id}`;
  const children = (name) => `FROM ${child} ${name} WHERE ${name}.${ref} = p.id`;

  const text = dice.pick([
    `SELECT id, b FROM ${child} ORDER BY a, id LIMIT 2`,
    `SELECT id, b FROM ${child} GROUP BY id HAVING max(a) = ${small}`,
    `SELECT id, rank() OVER (ORDER BY a) FROM ${child} ORDER BY id LIMIT 2`,
    `SELECT json_agg(id ORDER BY id) FILTER (WHERE a = ${small}) FROM ${child}`,
    `SELECT json_build_array(id, a) FROM ${child}`,
    `SELECT ${code.name}, a, b FROM ${child}`,
    `SELECT * FROM ${child} WHERE ${code.name} = '${value(code)}x'::varchar(2)`,
    `SELECT count(*) FROM (SELECT DISTINCT a, b FROM ${child}) s`,
    `SELECT * FROM (SELECT id, ${ref} FROM ${child} ORDER BY a, id LIMIT 3) s WHERE ${ref} = ${key()}`,
    `SELECT * FROM (SELECT id, count(*) OVER () FROM ${child}) s WHERE id = ${id}`,
    `SELECT count(*) FROM ${child} c JOIN ${parent} p ON p.id = c.${ref} WHERE p.b >= ${small}`,
    `SELECT c.id, p.id AS parent, p.a FROM ${child} c JOIN ${parent} p ON p.id = c.${ref}`,
    `SELECT c.${ref}, p.b FROM ${joined('INNER')} WHERE p.a = ${small} AND c.id = ${childId()}`,
    `SELECT c.${ref} FROM ${joined('INNER')} WHERE p.a <> ${small} AND c.id IN (${[1, 2, 3].map(childId)})`,
    `SELECT p.a, c.b FROM ${joined(outer)} AND ${dice.pick([`c.${ref}`, 'p.id'])} = ${key()}`,
    `SELECT p.a, c.id, c.b FROM ${joined('LEFT')} AND c.a = ${small}`,
    `SELECT p.id, d.a FROM ${joined('LEFT')} AND p.id = ${key()} LEFT JOIN ${child} d ON d.${ref} = p.id`,
    `SELECT p.id, count(*) OVER () FROM ${joined('LEFT')} ORDER BY p.id LIMIT 1`,
    `SELECT p.id FROM ${joined('LEFT')} ORDER BY p.id LIMIT 1 OFFSET 4`,
    `SELECT * FROM (SELECT p.id FROM ${joined('LEFT')} ORDER BY p.id LIMIT 5) s ORDER BY id DESC LIMIT 1`,
    `SELECT count(*) FROM ${parent} p LEFT JOIN (SELECT ${ref}, a FROM ${child} GROUP BY 1, 2) c ON c.${ref} = p.id`,
    `SELECT p.id, p.b FROM ${parent} p, LATERAL (${alike}) s`,
    `SELECT p.id, p.b FROM ${parent} p WHERE EXISTS (${alike})`,
    `SELECT p.a, s.id FROM ${parent} p LEFT JOIN LATERAL (SELECT p.id ${children('c')}) s ON true`,
    `SELECT (SELECT count(*) + (SELECT count(*) ${children('d')}) ${children('c')} AND c.${ref} = ${key()}) FROM ${parent} p`,
    ...(child === parent ? [`SELECT id, a FROM ${child} WHERE id = ${ref}`] : []),
  ]);
  return { text, values: [], tables: new Set(text.match(/\bt\d\b/g)) };
}
