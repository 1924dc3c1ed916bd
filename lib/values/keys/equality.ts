import type { ClassRegistry } from '../classes.js';
import { argumentsKey } from './keys.js';

/** Whether two values would be one argument to a default key. Where they can't be keyed, their own `equals` says. */
export function areEqual(one: unknown, other: unknown, classes: ClassRegistry): boolean {
  try {
    return argumentsKey('', [one], classes) === argumentsKey('', [other], classes);
  } catch {
    return hasEquals(one) && hasEquals(other) && one.equals === other.equals && one.equals(other) === true;
  }
}

function hasEquals(value: unknown): value is { equals(other: unknown): unknown } {
  return typeof (value as { equals?: unknown } | null | undefined)?.equals === 'function';
}
