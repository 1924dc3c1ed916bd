/*
 * V8 copies an object fast only at a place in the source that has met at most four shapes, and an app has hundreds. So
 * each structure that is copied often is given code of its own, such as
 *
 *   { ...t0, "rows": t0["rows"].map((t1) => ({ ...t1, "at": builder.build(t1["at"]) })) }
 */
import { LRUCache } from 'lru-cache';
import { type Fields, isObject } from '../kinds.js';
import { type Copier, PLAIN_FORM, Plan, type PlanBuilder } from './plan.js';

/** Compiling costs about as much as copying this many objects without code. */
export const OBJECTS_BEFORE_COMPILING = 1000;
/** A literal copies twice as fast as a spread once V8 has optimized it, and more slowly until then. */
export const OBJECTS_BEFORE_LITERALS = 100_000;
/** What is wider, deeper or longer is copied without code. */
const MAX_FIELDS = 200;
const MAX_LEVELS = 16;
const MAX_SOURCE = 20_000;
/** Beyond these, the least recently used structures are copied without code. */
const MAX_COPIERS = 5000;
const MAX_TOTAL_SOURCE = 2_000_000;

let objectsCopied = 0;

/** Replaces each object in a shallow copy. It is in an own field, so no setter runs, not even `__proto__`. */
export function fillFields(target: object, builder: PlanBuilder): object {
  for (const name of Object.keys(target)) {
    const field = (target as Fields)[name];
    if (isObject(field)) (target as Fields)[name] = copy(field, builder);
  }
  return target;
}

export function fillItems(target: unknown[], builder: PlanBuilder): unknown[] {
  for (let index = 0; index < target.length; index++) {
    const item = target[index];
    if (isObject(item)) target[index] = copy(item, builder);
  }
  return target;
}

/** Copies any part of a template, with no code of its own. */
function copy(part: object, builder: PlanBuilder): object {
  if (part instanceof Plan) return builder.build(part);
  objectsCopied++;
  return Array.isArray(part) ? fillItems(part.slice(), builder) : fillFields({ ...part }, builder);
}

/** Copies without code at first, then with spreads, and with literals once it has had much to do. */
class CompilingCopier implements Copier {
  copy: Copier['copy'] = (template, builder) => {
    const before = objectsCopied;
    const made = copy(template, builder);
    if ((this.objectsLeft -= objectsCopied - before) <= 0) this.useSpreads(objectsCopied - before);
    return made;
  };
  private objectsLeft = OBJECTS_BEFORE_COMPILING;

  constructor(private readonly source: string) {}

  private useSpreads(objectsPerCopy: number): void {
    const withSpreads = compile(this.source);
    let copiesLeft = OBJECTS_BEFORE_LITERALS / objectsPerCopy;
    this.copy = (template, builder) => {
      if (--copiesLeft < 0) {
        const source = sourceOf(template, 't0', 0, true);
        this.copy = source.length > MAX_SOURCE ? withSpreads : compile(source);
      }
      return withSpreads(template, builder);
    };
  }
}

function compile(source: string): Copier['copy'] {
  try {
    // eslint-disable-next-line @typescript-eslint/no-implied-eval, @typescript-eslint/no-unsafe-call
    return new Function('copy', `return (t0, builder) => ${source}`)(copy) as Copier['copy'];
  } catch {
    // Node was started with --disallow-code-generation-from-strings.
    return copy;
  }
}

const UNCOMPILED: Copier = { copy };
const copiers = new LRUCache<string, Copier>({
  max: MAX_COPIERS,
  maxSize: MAX_TOTAL_SOURCE,
  sizeCalculation: (_copier, source) => source.length,
  // Frees its code, though plans may still hold it.
  dispose: (copier) => (copier.copy = copy),
});

/** The same one for all templates of one structure, whatever the lengths of their lists. */
export function copierFor(template: object): Copier {
  const source = sourceOf(template, 't0', 0, false);
  if (source.length > MAX_SOURCE) return UNCOMPILED;
  let copier = copiers.get(source);
  if (!copier) copiers.set(source, (copier = new CompilingCopier(source)));
  return copier;
}

/** An expression that copies the part at `path`. Names enter it as JSON strings alone, and values never. */
function sourceOf(part: object, path: string, level: number, isLiteral: boolean): string {
  if (part instanceof Plan) return `builder.build(${path})`;
  if (level === MAX_LEVELS) return `copy(${path},builder)`;
  return Array.isArray(part)
    ? sourceOfItems(part, path, level + 1, isLiteral)
    : sourceOfFields(part as Fields, path, level + 1, isLiteral);
}

function sourceOfFields(fields: Fields, path: string, level: number, isLiteral: boolean): string {
  const names = Object.keys(fields);
  if (names.length > MAX_FIELDS) return `copy(${path},builder)`;
  const parts = isLiteral ? [] : [`...${path}`];
  for (const name of names) {
    const field = fields[name];
    if (!isLiteral && !isObject(field)) continue;
    const quoted = JSON.stringify(name);
    const read = `${path}[${quoted}]`;
    // Only in brackets is `__proto__` a field like any other.
    parts.push(
      `${name === '__proto__' ? `[${quoted}]` : quoted}:${isObject(field) ? sourceOf(field, read, level, isLiteral) : read}`,
    );
  }
  // The unused string gives each shape a copier of its own, which its literal relies on.
  return `(${JSON.stringify(JSON.stringify(names))},{${parts.join()}})`;
}

/** Items that differ in structure become plans, so that each has a copier of its own. */
function sourceOfItems(items: unknown[], path: string, level: number, isLiteral: boolean): string {
  const first = items.find(isObject);
  if (!first) return `${path}.slice()`;
  const source = sourceOf(first, `t${level}`, level, isLiteral);
  const isAlike = (item: unknown): boolean =>
    item === first || (isObject(item) && sourceOf(item, `t${level}`, level, isLiteral) === source);
  if (items.every(isAlike)) return `${path}.map((t${level})=>${source})`;
  for (const [index, item] of items.entries()) {
    if (isObject(item) && !(item instanceof Plan)) items[index] = new Plan(PLAIN_FORM, item as Fields);
  }
  // What a later call would give, now that they are plans.
  return items.every(isObject) ? sourceOfItems(items, path, level, isLiteral) : `copy(${path},builder)`;
}
