/*
 * A document is copied part by part, and not made again by `hydrate`. That would run `init` hooks a second time (one
 * that decrypts, say), lose what was populated, and forget which paths were left out, changed or given a default.
 */
import type { Mongoose } from 'mongoose';
import type { IntegrationHost } from '../../index.js';
import { encodeState, restoreState, type StateData } from './document-state.js';
import {
  type Doc,
  type Fields,
  type ModelClass,
  type SchemaType,
  type SubdocumentClass,
  type TrackedArray,
  type TrackedBuffer,
  type TrackedMap,
  type Types,
  UnfitDocument,
} from './internals.js';
import type { ModelAddress, Models } from './models.js';
import { PopulationCodec } from './populations.js';
import { noteHit } from './saves.js';

/** The stored forms. Every later release must still read them. A subdocument that stands alone brings its owner. */
export type DocumentData = ({ model: ModelAddress } & Contents) | { owner: Doc; path: string };

interface Contents extends StateData {
  readonly fields: Fields;
}

/** Among stored fields, each array is one of these. A `type` is a place in what `typesAt` gives for the field. */
type Part =
  | [kind: 'items', items: unknown[]]
  | [kind: 'array' | 'documents', items: unknown[], type: number, path: string, isReplaced: boolean]
  | [kind: 'map', entries: [string, unknown][], type: number, paths: Fields]
  | [kind: 'subdocument', contents: Contents, type: number, discriminator: string | null, isElement: boolean]
  | [kind: 'buffer', bytes: Buffer, subtype: number, path: string | undefined];

/** Where a value is: under which path of which document or subdocument, and in which array of subdocuments. */
interface Place {
  readonly doc: Doc;
  readonly path: string;
  readonly array?: TrackedArray;
}

const BARE = Object.freeze({ skipId: true, isNew: false, willInit: true, defaults: false });

export class DocumentCodec {
  private readonly types: Types;
  private readonly populations: PopulationCodec;

  constructor(
    mongoose: Mongoose,
    private readonly models: Models,
    private readonly host: Pick<IntegrationHost, 'warn'>,
  ) {
    this.types = mongoose.Types as unknown as Types;
    this.populations = new PopulationCodec(mongoose, models);
  }

  encode(doc: Doc): DocumentData {
    try {
      if (doc.$__isNested) throw new UnfitDocument('it is only a nested path of a document');
      if (!doc.$isSubdocument) {
        return { model: this.models.addressOf(doc.constructor as ModelClass), ...this.contentsOf(doc) };
      }
      const [owner, path] = [doc.ownerDocument(), doc.$__fullPathWithIndexes()];
      if (owner !== doc && owner.get(path, null, { getters: false }) === doc) return { owner, path };
      throw new UnfitDocument('it is a subdocument that its owner no longer holds');
    } catch (error) {
      if (error instanceof UnfitDocument) {
        const { modelName = 'Mongoose' } = doc.constructor as Partial<ModelClass>;
        this.host.warn(`A ${modelName} document can't be cached, since ${error.message}. Use lean() or toObject().`);
      }
      throw error;
    }
  }

  decode(data: DocumentData): unknown {
    if ('owner' in data) return data.owner.get(data.path, null, { getters: false });
    const Model = this.models.at(data.model);
    const doc = this.fill(new Model(undefined, data.internal.selected, { ...BARE }), data);
    noteHit(doc);
    return doc;
  }

  private contentsOf(doc: Doc): Contents {
    return { ...encodeState(doc, this.populations), fields: this.pack(doc._doc, { doc, path: '' }) as Fields };
  }

  private fill(doc: Doc, contents: Contents): Doc {
    doc._doc = this.unpack(contents.fields, { doc, path: '' }) as Fields;
    restoreState(doc, contents, this.populations);
    for (const child of Object.values(doc.$$populatedVirtuals ?? {}).flat()) adopt(doc, child);
    return doc;
  }

  /** Takes apart what is tied to its document. The cache keeps the rest, populated documents too, as any value. */
  private pack(value: unknown, place: Place): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (isPlain(value)) return mapFields(value, place, (field, inner) => this.pack(field, inner));
    if (Array.isArray(value)) {
      if (!(value as Partial<TrackedArray>).__array) {
        return ['items', value.map((item) => this.pack(item, place))] satisfies Part;
      }
      return this.packArray(value as unknown as TrackedArray, place);
    }
    if ('$isMongooseMap' in value) return this.packMap(value as unknown as TrackedMap, place);
    if ('isMongooseBuffer' in value) {
      const buffer = value as unknown as TrackedBuffer;
      return ['buffer', Buffer.from(buffer), buffer._subtype, buffer[this.types.Buffer.pathSymbol]] satisfies Part;
    }
    const doc = value as Doc;
    return doc.$isSubdocument && doc.$__parent === place.doc ? this.packSubdocument(doc, place) : value;
  }

  private packArray(array: TrackedArray, place: Place): Part {
    const { $set, ...operators } = array.$atomics();
    if (Object.keys(operators).length > 0) throw new UnfitDocument('it has an array with an unsaved push or pull');
    const items = array.__array.map((item) => this.pack(item, place));
    const [kind, type] = array.isMongooseDocumentArray
      ? (['documents', indexOfType(place, (one) => one.$isMongooseDocumentArray)] as const)
      : (['array', indexOfType(place, (one) => one === array.$schema())] as const);
    return [kind, items, type, array.$path(), $set !== undefined];
  }

  private packMap(map: TrackedMap, place: Place): Part {
    const { $__path, $__pathRelativeToParent, $__schemaType } = map;
    const entries = [...map].map(([key, value]): [string, unknown] => [key, this.pack(value, place)]);
    return ['map', entries, indexOfType(place, (one) => one === $__schemaType), { $__path, $__pathRelativeToParent }];
  }

  private packSubdocument(doc: Doc, place: Place): Part {
    const find = (type: SchemaType): [string | null, SubdocumentClass] | undefined =>
      classesOf(type).find(([, Class]) => Class === doc.constructor);
    const type = indexOfType(place, find);
    const [discriminator] = find(typesAt(place)[type]!)!;
    return ['subdocument', this.contentsOf(doc), type, discriminator, doc.$isDocumentArrayElement === true];
  }

  /** Throws if the schema no longer has a place for a part, which makes the entry a miss. */
  private unpack(value: unknown, place: Place): unknown {
    if (typeof value !== 'object' || value === null) return value;
    if (isPlain(value)) return mapFields(value, place, (field, inner) => this.unpack(field, inner));
    if (!Array.isArray(value)) return adopt(place.doc, value);
    const part = value as Part;
    switch (part[0]) {
      case 'items':
        return part[1].map((item) => this.unpack(item, place));
      case 'array':
      case 'documents': {
        const [kind, items, type, path, isReplaced] = part;
        const Container = kind === 'array' ? this.types.Array : this.types.DocumentArray;
        const array = new Container([], path, place.doc, typeAt(place, type));
        for (const item of items) array.__array.push(this.unpack(item, { ...place, array }));
        if (isReplaced) array.$atomics().$set = array;
        return array;
      }
      case 'map': {
        const [, entries, type, paths] = part;
        const map = Object.assign(new this.types.Map([], place.path, place.doc, typeAt(place, type)), paths);
        for (const [key, item] of entries) Map.prototype.set.call(map, key, this.unpack(item, place));
        return map;
      }
      case 'subdocument': {
        const [, contents, type, discriminator, isElement] = part;
        const [, Class] = classesOf(typeAt(place, type)).find(([name]) => name === discriminator)!;
        const { selected } = contents.internal;
        const doc = isElement
          ? new Class(undefined, place.array, { ...BARE }, selected, contents.own.__index)
          : new Class(undefined, selected, place.doc, { ...BARE });
        return this.fill(doc, contents);
      }
      case 'buffer': {
        const [, bytes, _subtype, path] = part;
        const buffer = new this.types.Buffer(bytes, path === undefined ? undefined : [path, place.doc]);
        return Object.assign(buffer, { _subtype });
      }
    }
  }
}

/** Makes `$parent()` of a populated document work. Stored, that link would be a cycle. */
function adopt(parent: Doc, value: unknown): unknown {
  const child = value as Partial<Doc> | null | undefined;
  if (child?.$__ && !child.$isSubdocument) {
    let owner = parent;
    while (owner.$__parent) owner = owner.$__parent;
    child.$__.parent = owner;
  }
  return value;
}

/** By its shape, since each realm has an `Object.prototype` of its own. */
function isPlain(value: object): value is Fields {
  const prototype = Object.getPrototypeOf(value) as object | null;
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function mapFields(fields: Fields, { doc, path }: Place, map: (field: unknown, place: Place) => unknown): Fields {
  // A spread defines its fields, so an own `__proto__` stays a field.
  const mapped = { ...fields };
  for (const name of Object.keys(mapped)) {
    const field = mapped[name];
    if (typeof field === 'object') mapped[name] = map(field, { doc, path: path ? `${path}.${name}` : name });
  }
  return mapped;
}

/** The schema type of a field, then those of what it holds, at any depth short of a subdocument's own fields. */
function typesAt({ doc, path }: Place): SchemaType[] {
  const { paths } = doc.$__schema;
  const types = Object.hasOwn(paths, path) ? [paths[path]!] : [];
  for (const { embeddedSchemaType, caster, $__schemaType, schemaTypes = [], $isMongooseDocumentArray } of types) {
    const inner = embeddedSchemaType ?? $__schemaType ?? caster;
    if (typeof inner === 'object' && !$isMongooseDocumentArray) types.push(inner);
    types.push(...schemaTypes);
  }
  return types;
}

function typeAt(place: Place, index: number): SchemaType {
  const type = typesAt(place)[index];
  if (!type) throw new TypeError('The schema has changed.');
  return type;
}

function indexOfType(place: Place, fits: (type: SchemaType) => unknown): number {
  const index = typesAt(place).findIndex(fits);
  if (index < 0) throw new UnfitDocument('it holds an array, map or subdocument that was made for another path');
  return index;
}

/** The classes of a type's subdocuments, each with the name of its discriminator. */
function classesOf({ Constructor, caster }: SchemaType): [string | null, SubdocumentClass][] {
  const Base = Constructor ?? caster;
  return typeof Base === 'function' ? [[null, Base], ...Object.entries(Base.discriminators ?? {})] : [];
}
