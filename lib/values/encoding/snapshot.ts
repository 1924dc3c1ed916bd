/*
 * The stored text of a value. Every later release must still read it: add to it, never change it.
 *
 * It is one letter and then JSON, with lone surrogates escaped. After `j` the JSON is the value. After `t`, an array
 * whose first item is a string that starts with `~` is one of these forms, and all else stands for itself:
 *
 *   ["~undefined"]
 *   ["~Number", "NaN" | "Infinity" | "-Infinity" | "-0"]
 *   ["~BigInt", decimal digits]
 *   ["~Date", milliseconds | null]          null is an invalid date
 *   ["~RegExp", "lastIndex/flags/source"]
 *   ["~URL", href]
 *   ["~Buffer", base64]                     also ~ArrayBuffer, and ~Uint8Array and its like, in the host's byte order
 *   ["~Map", [key, value, ...]]
 *   ["~Set", [member, ...]]
 *   ["~Array", length, { fields }]          one with holes or added fields, or whose first item looks like a tag
 *   ["~NullPrototype", { fields }]
 *   ["~Instance", class name, { fields }]
 *   ["~Encoded", class name, data]          data is what the class's `encode` gave
 *   ["~ref", number]                        an object met before; a value's objects count from 0, as each begins
 */
import { OFF_HEAP_FROM, offHeap } from '../../support/off-heap.js';
import { build } from '../copying/build.js';
import type { ClassRegistry } from '../classes.js';
import { Decoder } from './decode.js';
import { Encoder } from './encode.js';
import { OtherCodeError } from './errors.js';
import { Fingerprint } from '../fingerprints.js';
import { decideSharing, freezeJson } from '../copying/freezing.js';
import type { Fields } from '../kinds.js';
import { MAX_DEPTH, PastLimit, Refusal, Unfit, UNREADABLE } from '../path.js';
import { Plan, rootOf } from '../copying/plan.js';
import { explain } from './remedies.js';
import { weightOf } from './weight.js';

export { Refusal };

const PLAIN = 'j';
/** The first letter of a text that has forms. */
export const TAGGED = 't';
const REFERENCE = '"~ref"';
/** A form takes two levels of JSON for one of the value, and a primitive at the bottom may take one more. */
const MAX_JSON_DEPTH = 2 * MAX_DEPTH + 1;
/** UTF-8 takes at most this many bytes for one unit of a string. */
const MAX_BYTES_PER_CHARACTER = 3;
/** An object takes about as long to write as this much text. */
const BYTES_PER_OBJECT = 50;
const NONE = Symbol('none');
const TOO_LONG = new Unfit('is too large to be written as one string', 'Cache it in parts.');
const UNDECODABLE = new Unfit('holds an instance whose "decode" threw', 'Make "decode" accept what "encode" gives.');

/** A value that is over the limit on its size. No more of it than that has been copied. */
export class TooLarge {
  constructor(
    /** For callers who share the value. It is costly, and must be called before anyone can change the value. */
    readonly snapshot: () => Snapshot | Refusal,
  ) {}
}

/** A value as it was when it was captured. Nothing that a reader does to what it is given changes it. */
export class Snapshot {
  /** Of its classes in this process, as a mark for its entry's id; empty if it has none. */
  readonly fingerprint: string;
  /** A private copy that nobody has been given yet. */
  private spare: unknown;
  /** A plan, or a primitive. Plain JSON gets one only when it is needed. */
  private root: unknown = NONE;
  private shared: unknown = NONE;
  private isPlannedForFreezing = false;
  private knownWeight = 0;

  /** Takes over `json`, the tree of `text`. A tagged one is built once here, so that it throws now if it ever will. */
  constructor(
    readonly text: string,
    json: unknown,
    private readonly tagsOf: ClassRegistry | undefined,
    private readonly isParsed = false,
  ) {
    const fingerprint = tagsOf && new Fingerprint();
    if (tagsOf) this.root = new Decoder(tagsOf, text.includes(REFERENCE), fingerprint).decode(json);
    this.spare = tagsOf ? build(this.root, false, tagsOf) : json;
    this.fingerprint = fingerprint?.seal() ?? '';
  }

  /** About how many bytes of heap it takes. */
  get weight(): number {
    return (this.knownWeight ||= weightOf(this.text));
  }

  /** A private deep copy. */
  copy(): unknown {
    if (this.root === NONE) this.root = rootOf(this.takeJson());
    return build(this.root, false, this.tagsOf);
  }

  /** A private deep copy too, and free for the first reader. */
  take(): unknown {
    const { spare } = this;
    if (spare === NONE) return this.copy();
    this.spare = NONE;
    return spare;
  }

  /** One deeply frozen value for all. What can't be frozen, and whatever holds it, is made anew for each reader. */
  frozen(): unknown {
    return this.shared === NONE ? this.freeze() : this.shared;
  }

  /** Whether this is the one value that `frozen` gives to all. */
  isShared(value: unknown): boolean {
    return value === this.shared;
  }

  private freeze(): unknown {
    const { text, tagsOf } = this;
    if (!tagsOf) {
      // On Node 20 a spread that is frozen gets a shape of its own, which slows the code that reads it.
      if (!this.isParsed) this.spare = NONE;
      return (this.shared = freezeJson(this.takeJson()));
    }
    if (!this.isPlannedForFreezing) {
      this.root = new Decoder(tagsOf, true).decode(parse(text));
      this.spare = NONE;
      this.isPlannedForFreezing = true;
      if (this.root instanceof Plan) decideSharing(this.root);
    }
    const { root } = this;
    const value = build(root, true, tagsOf);
    if (!(root instanceof Plan) || root.sharing === 'shared') this.shared = value;
    return value;
  }

  /** Of plain JSON: a tree that nobody else has. */
  private takeJson(): unknown {
    return this.spare === NONE ? parse(this.text) : this.take();
  }
}

/** Takes a snapshot of a value whose text fits in `maxBytes`, or says why there is none. Never throws. */
export function capture(value: unknown, classes: ClassRegistry, maxBytes: number): Snapshot | Refusal | TooLarge {
  return new Capture(value, classes, maxBytes).finish();
}

/** `capture` in two steps, for a large value holds up the event loop at each. The first is the only one to read it. */
export class Capture {
  /** Roughly; 0 if nothing is left to do. */
  readonly bytes: number = 0;
  /** Why the first step has failed, if it has. */
  readonly failure: Refusal | TooLarge | undefined;
  private readonly encoder: Encoder;
  private readonly json: unknown;

  constructor(
    value: unknown,
    private readonly classes: ClassRegistry,
    private readonly maxBytes: number,
  ) {
    this.encoder = new Encoder(classes, maxBytes);
    try {
      this.json = this.encoder.encode(value);
      this.bytes = this.encoder.bytes + BYTES_PER_OBJECT * this.encoder.numbers.size;
    } catch (thrown) {
      this.failure =
        thrown instanceof PastLimit
          ? new TooLarge(() => capture(value, classes, Infinity) as Snapshot | Refusal)
          : this.refuse(thrown, UNREADABLE);
    }
  }

  finish(): Snapshot | Refusal | TooLarge {
    if (this.failure) return this.failure;
    const { json, classes, maxBytes } = this;
    const { usedTags } = this.encoder;
    let ifThrown = TOO_LONG;
    try {
      const text = offHeap((usedTags ? TAGGED : PLAIN) + JSON.stringify(json));
      ifThrown = UNDECODABLE;
      const snapshot = new Snapshot(text, json, usedTags ? classes : undefined);
      const fits = text.length * MAX_BYTES_PER_CHARACTER <= maxBytes || Buffer.byteLength(text) <= maxBytes;
      return fits ? snapshot : new TooLarge(() => snapshot);
    } catch (thrown) {
      return this.refuse(thrown, ifThrown);
    }
  }

  private refuse(thrown: unknown, otherwise: Unfit): Refusal {
    const unfit = thrown instanceof Unfit ? thrown : otherwise;
    return new Refusal(explain(unfit, this.encoder.path, this.classes, this.maxBytes));
  }
}

/**
 * Reads a snapshot's text. Gives `undefined` if it is damaged, or needs a class that this process can't make. If it was
 * stored with a `fingerprint`, it throws an `OtherCodeError` in place of that, and also if its classes have changed.
 */
export function restore(text: string, classes: ClassRegistry, fingerprint?: string): Snapshot | undefined {
  const snapshot = read(text, classes);
  if (fingerprint === undefined || snapshot?.fingerprint === fingerprint) return snapshot;
  throw new OtherCodeError();
}

function read(text: string, classes: ClassRegistry): Snapshot | undefined {
  const marker = text[0];
  if (marker !== PLAIN && marker !== TAGGED) return undefined;
  try {
    const json = parse(text);
    // `JSON.parse` takes any depth, but a later copy would overflow the stack. Each level takes two characters.
    if (text.length > 2 * MAX_JSON_DEPTH && nestsDeeper(json, MAX_JSON_DEPTH)) return undefined;
    return new Snapshot(text, json, marker === TAGGED ? classes : undefined, true);
  } catch {
    return undefined;
  }
}

function parse(text: string): unknown {
  const json: unknown = JSON.parse(text.slice(1));
  if (text.length >= OFF_HEAP_FROM && text[1] === '{') shareLongField(json as Fields, text);
  return json;
}

/** A field that is most of the text, such as a response's body, becomes a slice of it, which takes no room. */
function shareLongField(fields: Fields, text: string): void {
  for (const name in fields) {
    const field = fields[name];
    if (typeof field !== 'string' || field.length < text.length / 2) continue;
    const label = `${JSON.stringify(name)}:"`;
    const start = text.indexOf(label) + label.length;
    const slice = text.slice(start, start + field.length);
    // It differs if it has escapes.
    if (slice === field) fields[name] = slice;
  }
}

function nestsDeeper(json: unknown, levels: number): boolean {
  if (typeof json !== 'object' || json === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(json)) return json.some((item) => nestsDeeper(item, levels - 1));
  for (const name in json) if (nestsDeeper((json as Fields)[name], levels - 1)) return true;
  return false;
}
