// How options are read, by the core and by its add-ons. It keeps no state.
import ms from 'ms';
import { inspect } from 'node:util';
import { CacheError } from '../errors.js';

/** How one option is read. `parse` gives `undefined` for a value that it refuses. */
export interface Check<T> {
  readonly accepts: string;
  parse(value: unknown): T | undefined;
}

export type Checks<T> = { readonly [Option in keyof T]-?: Check<T[Option]> };

/** Node's timers overflow a little past this. */
export const MAX_TIMER = ms('24d');
export const MAX_LIFETIME = ms('10y');

const DECIMAL = /^\s*-?(\d+\.?\d*|\.\d+)\s*$/;
// Some write "5M" for five months, and some for five minutes.
const AMBIGUOUS_UNIT = /[\d\s]M$/;

/** Whether a value is a number, or one written as text, as an environment variable gives it. */
export function isNumeric(value: unknown): boolean {
  return typeof value === 'number' || (typeof value === 'string' && DECIMAL.test(value));
}

/** For an option that is taken as it is given. */
export function plainCheck<T>(accepts: string, isValid: (value: unknown) => boolean): Check<T> {
  return { accepts, parse: (value) => (isValid(value) ? (value as T) : undefined) };
}

export function textCheck(maxLength: number): Check<string> {
  const isText = (value: unknown): boolean => typeof value === 'string' && value !== '' && value.length <= maxLength;
  return plainCheck(`a string of 1 to ${maxLength} characters`, isText);
}

/** Gives a copy, so that a later change of the caller's array goes unseen. */
export function listCheck<Item>(accepts: string, isItem: (item: unknown) => unknown, most = Infinity): Check<Item[]> {
  const isList = (value: unknown): value is Item[] =>
    Array.isArray(value) && value.length <= most && value.every(isItem);
  return { accepts, parse: (value) => (isList(value) ? value.slice() : undefined) };
}

/** For an option that is on, off, or on for the `items` that it lists. */
export function switchOrListCheck<Item>(
  items: string,
  isItem: (item: unknown) => boolean = () => true,
): Check<boolean | readonly Item[]> {
  return plainCheck(
    `true, false or a list of one or more ${items}`,
    (value) => typeof value === 'boolean' || (Array.isArray(value) && value.length > 0 && value.every(isItem)),
  );
}

export function numberCheck(accepts: string, isInRange: (value: number) => boolean): Check<number> {
  return { accepts, parse: (value) => (isNumeric(value) && isInRange(Number(value)) ? Number(value) : undefined) };
}

/** Reads a duration as whole milliseconds. */
export function durationCheck(min: number, max: number): Check<number> {
  return {
    accepts: `a duration from ${min} ms to ${ms(max, { long: true })}, in milliseconds or as text like '30s' or '5 min'`,
    parse(value) {
      const text = typeof value === 'string' ? value.trim() : '';
      const exact = text && !AMBIGUOUS_UNIT.test(text) ? ms(text as ms.StringValue) : value;
      return typeof exact === 'number' && exact >= min && exact <= max ? Math.round(exact) : undefined;
    },
  };
}

export function functionCheck<F>(signature: string): Check<F> {
  return plainCheck(`a function, ${signature}`, (value) => typeof value === 'function');
}

export function choiceCheck<const T extends string>(...choices: T[]): Check<T> {
  return {
    accepts: choices.map((choice) => `'${choice}'`).join(' or '),
    parse: (value) => choices.find((choice) => choice === value),
  };
}

export function either<A, B>(first: Check<A>, second: Check<B>): Check<A | B> {
  return {
    accepts: `${first.accepts}; or ${second.accepts}`,
    parse: (value) => first.parse(value) ?? second.parse(value),
  };
}

export const countCheck: Check<number> = numberCheck(
  'a whole number, 1 or more',
  (count) => Number.isSafeInteger(count) && count >= 1,
);

export const booleanCheck: Check<boolean> = {
  accepts: 'true or false',
  parse: (value) => [true, false].find((choice) => value === choice || value === String(choice)),
};

export const arrayCheck: Check<never[]> = plainCheck('an array', Array.isArray);

/** For an option that its user checks, where the usual message might show a password. */
export const checkedLater: Check<unknown> = { accepts: 'anything', parse: (value) => value };

/** For an option that holds options. */
export function groupCheck<T>(where: string, checks: Checks<T>): Check<Partial<T>> {
  return {
    accepts: `an object with any of ${Object.keys(checks).join(', ')}`,
    parse: (value) => (typeof value === 'object' ? checkOptions(checks, value, where) : undefined),
  };
}

/** For an object of another library, known by one of its methods. */
export function methodCheck<T>(accepts: string, method: keyof T): Check<T> {
  return plainCheck(accepts, (value) => typeof (value as T | null)?.[method] === 'function');
}

/** A bare duration is a policy too. */
export function asOptions(input: unknown, where: string): object {
  if (input === undefined) return {};
  if (typeof input === 'string' || typeof input === 'number') return { ttl: input };
  if (typeof input === 'object' && input !== null && !Array.isArray(input)) return input;
  throw invalidOption(where, `the policy must be an object or a duration. It is ${describe(input)}.`);
}

/** Reads one option. `where` names the method or module that was given it. */
export function checkOption<T>(check: Check<T>, value: unknown, option: string, where: string): T {
  const parsed = check.parse(value);
  if (parsed !== undefined) return parsed;
  throw invalidOption(where, `"${option}" must be ${check.accepts}. It is ${describe(value)}.`);
}

/** Reads an object of options, leaving out those that are `undefined` and refusing those that `checks` lacks. */
export function checkOptions<T>(checks: Checks<T>, input: unknown, where: string): Partial<T> {
  if (typeof input !== 'object' || input === null || Array.isArray(input)) {
    throw invalidOption(where, `the options must be an object. They are ${describe(input)}.`);
  }
  const options: Partial<T> = {};
  for (const name in input) {
    if (!Object.hasOwn(checks, name)) {
      throw invalidOption(
        where,
        `${JSON.stringify(name)} is not an option. The options: ${Object.keys(checks).join(', ')}.`,
      );
    }
    const option = name as keyof T & string;
    const value = (input as T)[option];
    if (value !== undefined) options[option] = checkOption(checks[option], value, option, where);
  }
  return options;
}

/** The error for a mistake in what `where` was given. */
export function invalidOption(where: string, problem: string, cause?: unknown): CacheError {
  return Object.assign(new CacheError('INVALID_OPTION', `${where}: ${problem}`), cause ? { cause } : {});
}

/** The error for an optional peer that could not be loaded. */
export function missingPackage(where: string, name: string, cause?: unknown): CacheError {
  return invalidOption(where, `it needs the package "${name}". Run: npm install ${name}`, cause);
}

/** Shows a refused value on one short line. An object's fields stay out of it, for they may hold secrets. */
export function describe(value: unknown): string {
  return inspect(value, {
    depth: Array.isArray(value) ? 0 : -1,
    maxArrayLength: 5,
    maxStringLength: 40,
    breakLength: Infinity,
  });
}
