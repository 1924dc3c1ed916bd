import { type Outline, outlineOf, stepTo } from './outline.js';
import { type Snapshot, TAGGED } from './snapshot.js';

/** A field, a quoted field, or an index. */
const STEP = /\[("(?:[^"\\]|\\.)*"|[^\]]*)\]|[^.[]+/g;
const ANY_STEP = '*';

/** Where two values first differ. Both paths are empty if that is at the top. */
export interface Difference {
  /** Such as `items[3].price`. */
  readonly path: string;
  /** The same for any index, as in `items[].price`. */
  readonly pattern: string;
}

type Pattern = readonly string[];

/** Leaves out what is at or under an `ignored` path. The order of fields doesn't count, nor which objects are shared. */
export function differenceOf(one: Snapshot, other: Snapshot, ignored: readonly string[]): Difference | undefined {
  if (one.text === other.text) return undefined;
  const steps = stepsToDifference(
    outlineOfText(one.text),
    outlineOfText(other.text),
    ignored.map(patternOf),
    new Map(),
  );
  if (!steps) return undefined;
  const textOf = (parts: readonly string[]): string => parts.join('').replace(/^\./, '');
  return { path: textOf(steps), pattern: textOf(steps.map((step) => step.replace(/^\[\d+\]$/, '[]'))) };
}

function outlineOfText(text: string): Outline {
  return outlineOf(JSON.parse(text.slice(1)), text[0] === TAGGED);
}

function patternOf(path: string): Pattern {
  return Array.from(path.matchAll(STEP), ([whole, inBrackets]) => {
    const name = inBrackets ?? whole;
    if (name === '' || name === ANY_STEP) return ANY_STEP;
    return name.startsWith('"') ? whole : name === 'keys()' ? `.${name}` : stepTo(name);
  });
}

function stepsToDifference(
  one: Outline | undefined,
  other: Outline | undefined,
  ignored: readonly Pattern[],
  compared: Map<Outline, Set<Outline>>,
): string[] | undefined {
  if (ignored.some((pattern) => pattern.length === 0)) return undefined;
  if (!one || !other || one.kind !== other.kind) return [];
  if (one.parts.size + other.parts.size === 0 || compared.get(one)?.has(other)) return undefined;
  compared.set(one, (compared.get(one) ?? new Set<Outline>()).add(other));
  for (const [name, { step }] of new Map([...other.parts, ...one.parts])) {
    const below = step === '' ? ignored : patternsBelow(step, ignored);
    const steps = stepsToDifference(one.parts.get(name)?.outline, other.parts.get(name)?.outline, below, compared);
    if (steps) return [step, ...steps];
  }
  return undefined;
}

function patternsBelow(step: string, patterns: readonly Pattern[]): Pattern[] {
  return patterns.filter(([first]) => first === step || first === ANY_STEP).map((pattern) => pattern.slice(1));
}
