import { checkPolicy, mergePolicy, type Policy } from '../policy/policy.js';

const REMEMBERED = 8;

/** What a call passed, as it was when it was checked. */
interface Checked {
  /** A bare duration; `undefined` for an object. */
  readonly duration: unknown;
  readonly names: readonly string[];
  readonly values: readonly unknown[];
  readonly policy: Policy;
}

type Fields = Record<string, unknown>;

/** Reads the policies that calls pass. Checking one costs more than a local hit, so the last few are remembered. */
export class CallPolicies {
  private readonly recent: Checked[] = [];
  private oldest = 0;

  constructor(private readonly defaults: Policy) {}

  read(input: unknown, where: string): Policy {
    if (input === undefined) return this.defaults;
    const hasFields = typeof input === 'object' && input !== null && !Array.isArray(input);
    for (const checked of this.recent) {
      if (hasFields ? hasSameFields(input as Fields, checked) : input === checked.duration) return checked.policy;
    }
    const policy = mergePolicy(this.defaults, checkPolicy(input, where), where);
    this.remember(hasFields ? undefined : input, hasFields ? (input as Fields) : {}, policy);
    return policy;
  }

  private remember(duration: unknown, fields: Fields, policy: Policy): void {
    const names: string[] = [];
    const values: unknown[] = [];
    for (const name in fields) {
      const value = fields[name];
      names.push(name);
      values.push(Array.isArray(value) ? value.slice() : value);
    }
    this.recent[this.oldest] = { duration, names, values, policy };
    this.oldest = (this.oldest + 1) % REMEMBERED;
  }
}

function hasSameFields(fields: Fields, { duration, names, values }: Checked): boolean {
  if (duration !== undefined) return false;
  let index = 0;
  for (const name in fields) {
    if (name !== names[index] || !isSame(fields[name], values[index])) return false;
    index++;
  }
  return index === names.length;
}

function isSame(value: unknown, earlier: unknown): boolean {
  if (value === earlier) return true;
  if (!Array.isArray(value) || !Array.isArray(earlier)) return false;
  return value.length === earlier.length && earlier.every((item, index) => item === value[index]);
}
