import type { Classes } from '../classes.js';
import { Encoder } from './encode.js';
import { kindOf, kindOfInstances } from '../kinds.js';
import { PastLimit, type Path, quote, Unfit, Unregistered } from '../path.js';

/** The fields of axios's response, which Nest's `HttpService` gives too. */
const RESPONSE_FIELDS = ['data', 'status', 'headers', 'config', 'request'];
/** Beside the first. The next warning names the rest. */
const MAX_NAMED_CLASSES = 50;

/**
 * Says why a value was refused, and what to do. A walk stops at the first part that is unfit, and mending that one may
 * only lead to the next, deep inside a library's object. So this looks at what holds the part, and at what it holds.
 */
export function explain(unfit: Unfit, path: Path, classes: Classes, maxBytes: number): string {
  const fault = `${path.describe('value')} ${unfit.problem}.`;
  try {
    const response = path.holders.findIndex((holder, depth) => isResponse(holder) && path.steps[depth] !== 'data');
    if (response >= 0) {
      return `${path.describe('value', response)} is a whole HTTP response, with its request. Return response.data.`;
    }
    const fix = unfit instanceof Unregistered ? fixForInstance(unfit, path, classes, maxBytes) : unfit.fix;
    return `${fault} ${fix}${fixForHolder(path, classes)}`;
  } catch {
    // A getter or a proxy threw.
    return `${fault} ${unfit.fix}`;
  }
}

function isResponse(holder: object): boolean {
  return RESPONSE_FIELDS.every((name) => Object.hasOwn(holder, name));
}

/** Tries the whole value as if every class in it were registered, so that one warning names them all. */
function fixForInstance({ fix, instance }: Unregistered, path: Path, classes: Classes, maxBytes: number): string {
  const names = new Set<string>();
  const everyClass: Classes = {
    withName: (name) => classes.withName(name),
    withPrototype(prototype) {
      const kind = classes.withPrototype(prototype) ?? kindOfInstances(prototype);
      if (kind.is === 'registered') return kind;
      if (kind.is !== 'unregistered') return undefined;
      names.add(kind.name);
      return { is: 'registered', name: kind.name, prototype };
    },
  };
  const encoder = new Encoder(everyClass, maxBytes);
  let further = '';
  try {
    encoder.encode(path.holders[0]);
  } catch (thrown) {
    if (thrown instanceof Unfit && !(thrown instanceof PastLimit)) {
      const fault = `${encoder.path.describe('value')} ${thrown.problem}.`;
      if (encoder.path.holders.includes(instance)) {
        return (
          `Listing it would not do, since ${fault} ` +
          `Return plain data, or add { type, encode, decode } to "classes" for it or for the class of that part.`
        );
      }
      further = ` Besides, ${fault} ${thrown.fix}`;
    }
  }
  const others = [...names].slice(1, 1 + MAX_NAMED_CLASSES).map(quote);
  if (others.length === 0) return fix + further;
  return `${fix} The value also holds ${others.join(', ')}: add those too, or give what holds them "encode" and "decode".${further}`;
}

/** The part may be the inner working of a class that was registered by its fields. */
function fixForHolder({ holders, steps }: Path, classes: Classes): string {
  const kinds = holders.slice(0, steps.length).map((holder) => kindOf(holder, classes));
  const nearest = kinds.findLast((kind) => kind.is === 'registered');
  return nearest && !nearest.codec ? ` Or give ${quote(nearest.name)}, which holds it, "encode" and "decode".` : '';
}
