import { types } from 'node:util';
import type { mongo } from 'mongoose';

/** A command as the server takes it, or as much of one as names its collections. Its first field is its name. */
export type Command = Readonly<Record<string, unknown>>;

export interface Operation {
  readonly client: mongo.MongoClient;
  readonly session: mongo.ClientSession | undefined;
  readonly database: string;
  readonly command: Command;
}

export interface Namespace {
  readonly database: string;
  readonly collection: string;
}

/** `'unknown'` stands for any collection of any database. */
export type Namespaces = readonly Namespace[] | 'unknown';

const QUERIES = new Set(['find', 'count', 'distinct']);
const WRITES = new Set(['insert', 'update', 'delete', 'drop', 'collMod', 'convertToCapped']);
/** They neither give nor change documents. In lower case, since the server takes several in two spellings. */
const HARMLESS = new Set(
  (
    'aborttransaction buildinfo collstats compact connectionstatus connpoolstats createindexes createsearchindexes ' +
    'currentop datasize dbstats dropindexes dropsearchindex endsessions explain getcmdlineopts getlog getparameter ' +
    'hello hostinfo ismaster killcursors killop listcollections listdatabases listindexes listshards ping profile ' +
    'replsetgetconfig replsetgetstatus rolesinfo serverstatus top updatesearchindex usersinfo validate'
  ).split(' '),
);

/** The collections and views on which a command's result depends. */
export function readsOf(database: string, command: Command): Namespaces {
  const name = nameOf(command);
  const own = (): Namespaces => all([namespaceOf(database, command[name])]);
  if (QUERIES.has(name) || name === 'findAndModify') return own();
  if (name === 'aggregate') {
    const joined = joinedBy(database, command.pipeline);
    // A pipeline on no collection has 1 in its place.
    return all(command.aggregate === 1 ? joined : [namespaceOf(database, command.aggregate), ...joined]);
  }
  return writesOf(database, command) === 'unknown' ? 'unknown' : [];
}

/** The collections and views that a command may change. */
export function writesOf(database: string, command: Command): Namespaces {
  const name = nameOf(command);
  if (QUERIES.has(name)) return [];
  if (WRITES.has(name) || name === 'findAndModify') return all([namespaceOf(database, command[name])]);
  switch (name) {
    case 'aggregate':
      return all(outputOf(database, command.pipeline));
    case 'create':
      // Mongoose creates each model's collection at every boot, and an empty one reads as none did.
      return command.viewOn === undefined ? [] : all([namespaceOf(database, command.create)]);
    case 'renameCollection':
      return all([command.renameCollection, command.to].map(parseNamespace));
    case 'bulkWrite':
      return Array.isArray(command.nsInfo)
        ? all(command.nsInfo.map((info) => parseNamespace(fieldsOf(info).ns)))
        : 'unknown';
    default:
      return HARMLESS.has(name.toLowerCase()) ? [] : 'unknown';
  }
}

/** The driver takes a `Map` wherever it takes an object. */
export function fieldsOf(value: unknown): Command {
  if (types.isMap(value)) return Object.fromEntries(value as Map<string, unknown>);
  return typeof value === 'object' && value !== null ? (value as Command) : {};
}

function nameOf(command: Command): string {
  return Object.keys(command)[0] ?? '';
}

/** Looks at every depth, since `$facet`, `$lookup`, `$rankFusion` and others hold pipelines of their own. */
function joinedBy(database: string, pipeline: unknown): (Namespace | undefined)[] {
  const sources: unknown[] = [];
  const parts = new Set([pipeline]);
  for (const part of parts) {
    for (const [name, value] of Object.entries(fieldsOf(part))) {
      if (name === '$lookup' || name === '$graphLookup') sources.push(fieldsOf(value).from);
      if (name === '$unionWith' && (typeof value === 'string' || fieldsOf(value).coll)) sources.push(value);
      if (typeof value === 'object' && name !== '$match' && !ArrayBuffer.isView(value)) parts.add(value);
    }
  }
  // A stage that brings its own `$documents` names none.
  return sources.filter((source) => source !== undefined).map((source) => namespaceOf(database, source));
}

/** Only a pipeline's last stage can write. */
function outputOf(database: string, pipeline: unknown): (Namespace | undefined)[] {
  const { $out, $merge } = fieldsOf(Array.isArray(pipeline) ? pipeline.at(-1) : undefined);
  const target = $out ?? fieldsOf($merge).into ?? $merge;
  return target === undefined ? [] : [namespaceOf(database, target)];
}

/** `target` is a name, or `{ db?, coll }`. */
function namespaceOf(database: string, target: unknown): Namespace | undefined {
  const { db = database, coll = target } = fieldsOf(target);
  return typeof db === 'string' && typeof coll === 'string' ? { database: db, collection: coll } : undefined;
}

/** A database's name has no dot; a collection's may. */
function parseNamespace(text: unknown): Namespace | undefined {
  const [database = '', ...rest] = typeof text === 'string' ? text.split('.') : [];
  return rest.length > 0 ? { database, collection: rest.join('.') } : undefined;
}

function all(namespaces: (Namespace | undefined)[]): Namespaces {
  return namespaces.every((namespace) => namespace !== undefined) ? namespaces : 'unknown';
}
