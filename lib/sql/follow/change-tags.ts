import { createHash } from 'node:crypto';
import type { FeedChange } from '../../index.js';
import type { Relation } from '../catalog.js';
import { deleteTag, everyRowTag, insertTag, keyTag, updateTag } from '../rows/tags.js';
import type { TableTags } from '../table-tags.js';
import type { NamedRows, Reading } from './change-log.js';
import type { FollowedTable, Shape } from './followed-tables.js';

/** With more, everything is ended. */
const MAX_TABLES = 1000;

/** The tags of each transaction in a reading; if they are too many, those of its tables. `undefined` stands for all. */
export function changesIn(reading: Reading, shape: Shape, tags: TableTags, maxTags: number): FeedChange[] | undefined {
  const byId = new Map<string | undefined, string[]>();
  const tables = new Set<Relation>();
  // A replica that has yet to see a migration gives a change other tags, so it can't invalidate it for one that has.
  const era = createHash('sha256').update(`${reading.epoch} ${shape.digest}`).digest('base64url').slice(0, 12);
  let count = 0;
  for (const [xid, oid, named] of reading.changes) {
    const table = tags.catalog.relations.get(oid);
    if (!table) return undefined;
    tables.add(table);
    if (count > maxTags) continue;
    const followed = tags.isWatched(table) && shape.followed.get(oid);
    const ended = followed && named ? tagsOfRows(tags.tagOf(table), named, followed) : tagsOfTable(table, tags);
    count += ended.length;
    const id = xid === null ? undefined : `${era}.${xid}`;
    if (!byId.get(id)?.push(...ended)) byId.set(id, ended);
  }
  if (count <= maxTags) return Array.from(byId, ([id, ended]) => ({ id, tags: ended }));
  return tables.size > MAX_TABLES ? undefined : [{ tags: [...tables].flatMap((table) => tagsOfTable(table, tags)) }];
}

/** The tag of the table, for a tag by row. For a table with a bracket in its name it is none, and is never invalidated. */
export function tableTagIn(tag: string, prefix: string): string | undefined {
  const end = tag.startsWith(prefix) ? tag.indexOf('[', prefix.length) : -1;
  return end < 0 ? undefined : tag.slice(0, end);
}

function tagsOfRows(table: string, named: string, { newColumns }: FollowedTable): string[] {
  const [operation, keys, rows] = JSON.parse(named) as NamedRows;
  const tags = new Set([table]);
  if (operation === 'UPDATE') for (const column of newColumns) tags.add(updateTag(table, column));
  else tags.add(operation === 'INSERT' ? insertTag(table) : deleteTag(table));
  for (const [values, updated = []] of rows) {
    values.forEach((value, index) => value !== null && tags.add(keyTag(table, keys[index % keys.length]!, value)));
    for (const column of updated) tags.add(updateTag(table, column));
  }
  return [...tags];
}

/** A table's rows are also those of the tables that it inherits from. */
function tagsOfTable(table: Relation, tags: TableTags): string[] {
  const own = tags.isWatched(table) ? [tags.tagOf(table), everyRowTag(tags.tagOf(table))] : [];
  const parents = table.parents.flatMap((oid) => tags.catalog.relations.get(oid) ?? []);
  return [...own, ...parents.flatMap((parent) => tagsOfTable(parent, tags))];
}
