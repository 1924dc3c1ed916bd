// What a document is made of, in Mongoose 8 and 9. Mongoose's own types leave most of it out.
import type { Connection } from 'mongoose';
import { internalsHook } from '../../support/hook.js';
import { invalid } from './options.js';

export type Fields = Record<string, unknown>;

export interface Doc {
  constructor: ModelClass | SubdocumentClass;
  _doc: Fields;
  $__: DocState & Fields;
  $__schema: { paths: Record<string, SchemaType | undefined> };
  $$populatedVirtuals?: Fields;
  $isSubdocument?: boolean;
  $isDocumentArrayElement?: boolean;
  $__isNested?: boolean;
  $__parent?: Doc;
  $__fullPathWithIndexes(): string;
  ownerDocument(): Doc;
  get(path: string, type: null, options: { getters: false }): unknown;
}

interface DocState {
  /** Whether each path was loaded, changed or given its default: what `save` goes by. */
  activePaths: { paths: Record<string, string>; states: Fields; _changeState(path: string, state: string): void };
  populated?: Record<string, Population>;
  wasPopulated?: Population | boolean;
  parent?: Doc;
  validationError?: unknown;
  adhocPaths?: unknown;
}

export interface Population {
  /** The ids that the documents stand for. */
  value: unknown;
  options?: { match?: unknown; select?: unknown; options?: Fields } & Record<symbol, ModelClass | undefined>;
}

export interface ModelClass {
  new (values: undefined, selected: unknown, options: Fields): Doc;
  modelName: string;
  db: Connection;
  collection: { collectionName: string };
}

export interface SubdocumentClass {
  new (...args: unknown[]): Doc;
  discriminators?: Record<string, SubdocumentClass>;
}

export interface SchemaType {
  $isMongooseDocumentArray?: boolean;
  /** Of a subdocument. Mongoose 8 has a single one's in `caster`. */
  Constructor?: SubdocumentClass;
  /** In Mongoose 8, also the type of an array's items. */
  caster?: SubdocumentClass | SchemaType;
  /** Of an array's items, in Mongoose 9; of a map's values; of a union's members. */
  embeddedSchemaType?: SchemaType;
  $__schemaType?: SchemaType;
  schemaTypes?: SchemaType[];
}

export interface TrackedArray {
  isMongooseDocumentArray?: boolean;
  /** The items, with no getter applied. */
  __array: unknown[];
  $path(): string;
  $schema(): SchemaType;
  /** The operators that `save` will send. */
  $atomics(): Fields;
}

export interface TrackedMap extends Map<string, unknown> {
  $__path: string;
  $__pathRelativeToParent?: string | null;
  $__schemaType: SchemaType;
}

export type TrackedBuffer = Buffer & { _subtype: number } & Record<symbol, string | undefined>;

type Container<Made> = new (values: unknown, path: string, parent: Doc, type: SchemaType) => Made;

export interface Types {
  Array: Container<TrackedArray>;
  DocumentArray: Container<TrackedArray>;
  Map: Container<TrackedMap>;
  Buffer: { new (bytes: Buffer, owner?: [path: string, parent: Doc]): TrackedBuffer; pathSymbol: symbol };
}

/** Why a document can't be kept as it is. The message holds nothing of its values. */
export class UnfitDocument extends Error {}

export const wrap = internalsHook((name) =>
  invalid(`this release of Mongoose or its driver has no "${name}" to hook. Use Mongoose 8 or 9.`),
);
