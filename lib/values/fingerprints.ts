/*
 * A value is restored with the reader's classes, which a deploy may have changed since it was stored. So its entry has
 * a fingerprint of them, among the marks at the end of its id. Releases that don't know that mark pass over it.
 */
import { createHash } from 'node:crypto';
import { memoized } from '../support/memoized.js';
import { classNameOf, isBuiltIn, parentOf, sourceOf } from './prototypes.js';

/** What a class's fingerprint is made from. */
export interface Described {
  readonly name: string;
  readonly prototype: object;
  readonly codec?: { readonly encode: CallableFunction; readonly decode: CallableFunction };
  readonly version?: string;
  readonly schema?: (instance?: unknown) => string;
}

const MARK = /Y[B-R]{12}/;
/** As in the other marks. None of them starts one. */
const DIGITS = 'BCDEFGHJKLMNOPQR';
const LENGTH = 12;

/** As reflect-metadata adds it. Only an app without decorators lacks it. */
const metadata = Reflect as Partial<
  Record<'hasMetadata' | 'getMetadata', (key: string, target: object, name: string) => unknown>
>;

const digests = new WeakMap<Described, string>();
const markOf = memoized((text) => `Y${digestOf(text)}`);

/** The fingerprint that an entry was stored with; `undefined` if it holds no class, or is of an earlier release. */
export function fingerprintIn(entryId: string): string | undefined {
  return MARK.exec(entryId)?.[0];
}

/** One digest of classes, whatever their order. */
export function digestOfClasses(classes: readonly Described[]): string {
  const parts = classes.map((type) => digestOfClass(type) + (type.schema?.() ?? ''));
  return digestOf(parts.sort().join());
}

/** Gathers what this process's classes say of one value, as it is decoded. */
export class Fingerprint {
  /** With the names of their instances' fields, or for a class with `decode`, their schemas. */
  private readonly classes = new Map<Described, Set<string>>();
  private isSealed = false;

  /** The fields of an instance that is restored from them. */
  addFields(type: Described, fields: object): void {
    const names = this.partsOf(type);
    for (const name in fields) names.add(name);
  }

  /** An instance that `decode` has made. */
  addDecoded(type: Described, instance: object): void {
    if (!this.isSealed) this.partsOf(type).add(type.schema?.(instance) ?? '');
  }

  /** Gives the mark, which is empty for a value with no class. Later copies of the value add nothing. */
  seal(): string {
    this.isSealed = true;
    if (this.classes.size === 0) return '';
    const parts = Array.from(this.classes, ([type, met]) => {
      const details = type.codec ? [...met] : [type.schema?.() ?? '', ...declarationsOf(type, met)];
      return digestOfClass(type) + details.sort().join();
    });
    this.classes.clear();
    return markOf(parts.sort().join(';'));
  }

  private partsOf(type: Described): Set<string> {
    let parts = this.classes.get(type);
    if (!parts) this.classes.set(type, (parts = new Set()));
    return parts;
  }
}

/**
 * A decorator is not in its class's source, and a field need not be. But the compiler records the type of each field
 * that has a decorator. No API lists those, so this asks for the stored ones: 1. `@Exclude() password` is stored;
 * 2. a deploy renames it; 3. the stored field has no type any more, and nothing would exclude it.
 */
function declarationsOf({ prototype, version }: Described, fields: ReadonlySet<string>): string[] {
  const declarations: string[] = [];
  for (const name of version === undefined ? fields : []) {
    if (!metadata.hasMetadata?.('design:type', prototype, name)) continue;
    const type = metadata.getMetadata?.('design:type', prototype, name);
    declarations.push(`${name}:${typeof type === 'function' ? type.name : ''}`);
  }
  return declarations;
}

/** Of its code and its parents', or else of its `version`. */
function digestOfClass(type: Described): string {
  let digest = digests.get(type);
  if (!digest) digests.set(type, (digest = digestOf(JSON.stringify([type.name, type.version ?? codeOf(type)]))));
  return digest;
}

function codeOf({ prototype, codec }: Described): string[] {
  const code = codec ? [codec.encode.toString(), codec.decode.toString()] : [];
  for (let level: object | null = prototype; level !== null; level = parentOf(level)) {
    code.push(isBuiltIn(level) ? classNameOf(level) : sourceOf(level));
  }
  return code;
}

function digestOf(text: string): string {
  const bytes = createHash('sha256').update(text).digest().subarray(0, LENGTH);
  return Array.from(bytes, (byte) => DIGITS[byte % DIGITS.length]).join('');
}
