/** The most objects that a value or an argument may nest inside one another. */
export const MAX_DEPTH = 500;

const LONGEST_QUOTE = 40;
const STEPS_AT_EACH_END = 6;

/** A property name, an index, or a step that is written out only if the walk fails. */
export type Step = string | number | (() => string);

/** Why one part of a value can't be kept or keyed. No `Error`: it never leaves this folder, and a stack is costly. */
export class Unfit {
  constructor(
    /** Completes a sentence about the part, such as "is a function". */
    readonly problem: string,
    /** What to do so that such a value can be cached. */
    readonly fix = 'Leave it out, or return plain data in its place.',
  ) {}
}

/** An instance whose own fields are all its state, as far as its class shows. */
export class Unregistered extends Unfit {
  constructor(
    name: string,
    readonly instance: object,
  ) {
    super(
      `is an instance of ${quote(name)}, a class that is not registered`,
      'Add it to "classes" in StampedeModule.forRoot() or forFeature(), or return plain data.',
    );
  }
}

/** A walk has counted more of a value, or of a call's arguments, than their limit allows. */
export class PastLimit extends Unfit {}

/** Why a value can't be kept faithfully. */
export class Refusal {
  constructor(
    /** Names the path and the fix, and holds nothing of the value but the names along that path. */
    readonly reason: string,
  ) {}
}

/** Stands for what a user's code threw, whose message may hold their data. */
export const UNREADABLE = new Unfit('threw when it was read (by a getter, a proxy or "encode")');

/** Where a walk is. A throw leaves it as it was, pointing at the part that failed. */
export class Path {
  readonly steps: Step[] = [];
  /** The objects that hold the current part, outermost first. */
  readonly holders: object[] = [];

  enter(holder: object): void {
    if (this.holders.push(holder) > MAX_DEPTH) {
      throw new Unfit(`is nested deeper than the limit of ${MAX_DEPTH} levels`, 'Flatten it.');
    }
  }

  leave(): void {
    this.holders.pop();
  }

  /** One short line, such as `value.users[3]["first name"]`. With a `depth`, it is the path to that holder. */
  describe(root: string, depth?: number): string {
    const steps = this.steps.slice(0, depth).map(describeStep);
    const excess = steps.length - 2 * STEPS_AT_EACH_END;
    if (excess > 0) steps.splice(STEPS_AT_EACH_END, excess, '…');
    return root + steps.join('');
  }
}

/** The step to one of a Map's keys and values, which are counted in turn. */
export function mapStep(items: readonly unknown[], index: number): Step {
  return () => {
    if (index % 2 === 0) return `.keys()[${index / 2}]`;
    const key = items[index - 1];
    return typeof key === 'string' ? `.get(${quote(key)})` : `.values()[${(index - 1) / 2}]`;
  };
}

export const ENCODE_STEP: Step = () => '.encode()';

/** A user's text as part of a message: short, quoted and on one line. */
export function quote(text: string): string {
  const short = text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text;
  return JSON.stringify(short).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, '\uFFFD');
}

export function isIdentifier(text: string): boolean {
  return /^[A-Za-z_$][\w$]*$/.test(text);
}

function describeStep(step: Step): string {
  if (typeof step === 'function') return step();
  if (typeof step === 'number') return `[${step}]`;
  return step.length <= LONGEST_QUOTE && isIdentifier(step) ? `.${step}` : `[${quote(step)}]`;
}
