import type { Classes } from '../classes.js';
import { type Fields, isObject, kindOf } from '../kinds.js';

/** A hit pays for this search. An object beyond it can change and change back unseen. */
const MAX_VALUES = 100;

/** The objects among the first values in a call's arguments, level by level. It copies nothing, and never throws. */
export function nearestObjects(args: readonly unknown[], classes: Classes): object[] {
  const values = args.slice(0, MAX_VALUES);
  for (const value of values) {
    if (values.length === MAX_VALUES) break;
    try {
      if (isObject(value)) addParts(value, values, classes);
    } catch {
      // A getter threw.
    }
  }
  return values.filter(isObject);
}

function addParts(value: object, values: unknown[], classes: Classes): void {
  const { is } = kindOf(value, classes);
  if (is === 'Array' || is === 'Map' || is === 'Set') {
    for (const item of (value as Set<unknown>).values()) if (values.push(item) === MAX_VALUES) return;
  } else if (is !== 'atom' && is !== 'opaque') {
    for (const name in value) if (values.push((value as Fields)[name]) === MAX_VALUES) return;
  }
}
