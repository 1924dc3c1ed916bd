/*
 * Mongoose saves the paths that differ from what it loaded, which for a hit may be old. It would drop an assignment of
 * the hit's own value, and write a default, or what an `init` hook made, over a newer value. To mark every assigned path
 * as modified would not do: a hook that hashes a modified password would hash the hash. So in these cases, and no
 * others, a save first reads the document, and goes by what that gives.
 */
import { isDeepStrictEqual } from 'node:util';
import type { Document, Model, mongo, Mongoose } from 'mongoose';
import { fieldsOf } from './commands.js';
import { type Doc, type Fields, wrap } from './internals.js';

type SavedDoc = Doc & Omit<Document, 'get'> & { $__setValue(path: string, value: unknown): void };

interface Hit {
  /** Paths, each with its document or subdocument, whose assignment Mongoose took for no change. */
  readonly repeated: Map<SavedDoc, Set<string>>;
  /** Paths that came from the cache as modified, and that the caller has not assigned. */
  readonly inherited: Set<string>;
}

const RAW = { depopulate: true, flattenMaps: true, getters: false, virtuals: false, transform: false, minimize: false };

const hits = new WeakMap<object, Hit>();

/** For a document that the cache has made. */
export function noteHit(doc: Doc): void {
  if (!(doc as SavedDoc).isNew) hits.set(doc, { repeated: new Map(), inherited: new Set(pathsIn(doc, 'modify')) });
}

/** Call it once for each copy of Mongoose. The hooks do nothing to other documents. */
export function saveHitsAsIfFresh({ Document, Model }: Mongoose): void {
  for (const name of ['$set', 'set']) {
    wrap<SavedDoc>(Document.prototype, name, (doc, [path], run) => {
      const result = run();
      if (typeof path === 'string') noteAssignment(doc, path);
      return result;
    });
  }
  const afterCatchingUp = (docs: SavedDoc[], options: unknown, save: () => unknown): unknown => {
    const behind = docs.filter(mayBeBehind);
    return behind.length === 0 ? save() : catchUpAll(behind, fieldsOf(options)).then(save);
  };
  for (const name of ['$save', 'save']) {
    wrap<SavedDoc>(Model.prototype as object, name, (doc, [options], run) => afterCatchingUp([doc], options, run));
  }
  wrap(Model, 'bulkSave', (_, [docs, options], run) =>
    afterCatchingUp(Array.isArray(docs) ? (docs as SavedDoc[]) : [], options, run),
  );
}

function noteAssignment(doc: SavedDoc, path: string): void {
  let owner: Doc = doc;
  while (owner.$__parent) owner = owner.$__parent;
  const hit = hits.get(owner);
  if (!hit || doc.isNew) return;
  hit.inherited.delete(fullPathOf(doc, path));
  if (!doc.isModified(path)) hit.repeated.set(doc, (hit.repeated.get(doc) ?? new Set<string>()).add(path));
}

function mayBeBehind(doc: SavedDoc): boolean {
  const hit = hits.get(doc);
  if (!hit || doc.isNew) return false;
  return hit.repeated.size > 0 || hit.inherited.size > 0 || pathsIn(doc, 'default').length > 0;
}

/** One by one, since a session in a transaction takes no two operations at once. */
async function catchUpAll(docs: SavedDoc[], options: Fields): Promise<void> {
  for (const doc of docs) {
    const session = ('session' in options ? options.session : doc.$session()) as mongo.ClientSession | null;
    const model = doc.constructor as unknown as Model<Fields>;
    const filter = { _id: doc._doc._id as mongo.ObjectId };
    const stored = await model.collection.findOne(filter, { session: session ?? undefined, readPreference: 'primary' });
    catchUp(doc, hits.get(doc)!, stored ? (model.hydrate(stored) as unknown as SavedDoc) : undefined);
  }
}

/** With no `current` document, the save goes on to fail as Mongoose has it. */
function catchUp(doc: SavedDoc, { repeated, inherited }: Hit, current: SavedDoc | undefined): void {
  const [ours, theirs] = [doc.toObject(RAW), current?.toObject(RAW)] as unknown[];
  for (const [part, paths] of repeated) {
    for (const path of paths) {
      const full = fullPathOf(part, path);
      if (!isDeepStrictEqual(valueAt(ours, full), valueAt(theirs, full))) part.markModified(path);
    }
  }
  repeated.clear();
  if (!current) return;
  for (const path of pathsIn(doc, 'default')) {
    if (!current.$isDefault(path)) doc.$__.activePaths._changeState(path, 'init');
  }
  // If the current document has it as modified too, a hook did that. An object may have been changed in place since.
  for (const path of inherited) {
    const isPrimitive = Object(valueAt(ours, path)) !== valueAt(ours, path);
    if (isPrimitive && current.isDirectModified(path)) doc.$__setValue(path, valueAt(theirs, path));
  }
  inherited.clear();
}

function pathsIn({ $__: { activePaths } }: Doc, state: 'modify' | 'default'): string[] {
  return Object.keys(activePaths.states[state] ?? {});
}

function fullPathOf(doc: Doc, path: string): string {
  return doc.$isSubdocument ? `${doc.$__fullPathWithIndexes()}.${path}` : path;
}

function valueAt(fields: unknown, path: string): unknown {
  return path.split('.').reduce((owner, name) => (owner as Fields | null | undefined)?.[name], fields);
}
