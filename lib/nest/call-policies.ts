import { checkOption } from '../policy/checks.js';
import { checkPolicy, mergePolicy, type Policy, policyChecks, softTimeoutWarning } from '../policy/policy.js';

const REMEMBERED = 8;
/** Stands for any array, object or function: those are new at most calls, and are taken from each afresh. */
const OWN = Symbol('own');

/** What a call passed, as it was when it was checked. */
interface Checked {
  /** A bare duration; `undefined` for an object. */
  readonly duration: unknown;
  readonly names: readonly string[];
  readonly values: readonly unknown[];
  readonly ownNames: readonly (keyof Policy)[];
  readonly policy: Policy;
}

type Fields = Record<string, unknown>;

/** Reads the policies that calls pass. Checking one costs more than a local hit, so the last few are remembered. */
export class CallPolicies {
  private readonly recent: Checked[] = [];
  private oldest = 0;
  private hasWarned = false;

  constructor(
    private readonly defaults: Policy,
    private readonly warnOnce: (message: string) => void,
  ) {}

  readForLoad(input: unknown, where: string): Policy {
    const policy = this.read(input, where);
    const warning = this.hasWarned ? undefined : softTimeoutWarning(policy, this.defaults, where);
    if (warning === undefined) return policy;
    this.hasWarned = true;
    this.warnOnce(warning);
    return policy;
  }

  read(input: unknown, where: string): Policy {
    if (input === undefined) return this.defaults;
    const hasFields = typeof input === 'object' && input !== null && !Array.isArray(input);
    // Not for-of, whose bytecode is too long for V8 to inline this in a hit.
    for (let index = 0; index < this.recent.length; index++) {
      const checked = this.recent[index]!;
      if (!(hasFields ? hasSameFields(input as Fields, checked) : input === checked.duration)) continue;
      return checked.ownNames.length === 0 ? checked.policy : withOwnFields(checked, input as Fields, where);
    }
    const policy = mergePolicy(this.defaults, checkPolicy(input, where), where);
    this.remember(hasFields ? undefined : input, hasFields ? (input as Fields) : {}, policy);
    return policy;
  }

  private remember(duration: unknown, fields: Fields, policy: Policy): void {
    const names: (keyof Policy)[] = [];
    for (const name in fields) names.push(name as keyof Policy);
    const values = names.map((name) => gistOf(fields[name]));
    const ownNames = names.filter((_, index) => values[index] === OWN);
    this.recent[this.oldest] = { duration, names, values, ownNames, policy };
    this.oldest = (this.oldest + 1) % REMEMBERED;
  }
}

function hasSameFields(fields: Fields, { duration, names, values }: Checked): boolean {
  if (duration !== undefined) return false;
  let index = 0;
  for (const name in fields) {
    const value = fields[name];
    if (name !== names[index] || (value !== values[index] && gistOf(value) !== values[index])) return false;
    index++;
  }
  return index === names.length;
}

function gistOf(value: unknown): unknown {
  return typeof value === 'function' || (typeof value === 'object' && value !== null) ? OWN : value;
}

function withOwnFields({ policy, ownNames }: Checked, fields: Fields, where: string): Policy {
  const own: Record<keyof Policy, unknown> = { ...policy };
  for (const name of ownNames) own[name] = checkOption<unknown>(policyChecks[name], fields[name], name, where);
  return own as Policy;
}
