import type { Fields } from './kinds.js';
import type { Spread } from './spread.js';

/** How to start one object. `template` holds its primitives, and `null` wherever a slot puts another object. */
export type Form =
  | { readonly is: 'Object'; readonly template: Fields; readonly spread: Spread }
  | { readonly is: 'Instance'; readonly template: Fields; readonly spread: Spread; readonly prototype: object | null }
  | { readonly is: 'Array' | 'Map' | 'Set'; readonly template: unknown[] }
  | { readonly is: 'sparse' | 'atom'; readonly make: () => object }
  | { readonly is: 'encoded'; readonly template: unknown[]; readonly decode: (data: unknown) => object };

interface Slot {
  readonly key: string | number;
  readonly plan: Plan;
}

/** How to make one object of a value. Plans refer to each other just as the objects do, in cycles too. */
export class Plan {
  readonly slots: Slot[] = [];
  /** True if more than one place refers to the object. */
  isReferenced = false;
  /** What readers of an immutable value get: one object for all, or a frozen or plain one each. See freezing.ts. */
  sharing: 'shared' | 'frozen copy' | 'copy' = 'shared';
  sharedObject: object | undefined = undefined;

  constructor(readonly form: Form) {}
}

/** Makes the objects of one reader's value. */
class Builder {
  private referenced: Map<Plan, object> | undefined = undefined;

  constructor(private readonly immutable: boolean) {}

  build(plan: Plan): object {
    if (this.immutable && plan.sharedObject) return plan.sharedObject;
    const earlier = plan.isReferenced ? this.referenced?.get(plan) : undefined;
    if (earlier) return earlier;

    const object = this.make(plan);
    if (this.immutable && plan.sharing !== 'copy') {
      Object.freeze(object);
      if (plan.sharing === 'shared') plan.sharedObject = object;
    }
    return object;
  }

  private make(plan: Plan): object {
    const { form } = plan;
    switch (form.is) {
      case 'Object':
        return this.fill(plan, this.remember(plan, this.start(form)));
      case 'Instance':
        // The prototype comes last, so that none of its setters runs.
        return this.fill(plan, this.remember(plan, Object.setPrototypeOf(this.start(form), form.prototype) as object));
      case 'Array':
        return this.fill(plan, this.remember(plan, form.template.slice()));
      case 'sparse':
      case 'atom':
        return this.fill(plan, this.remember(plan, form.make()));
      case 'Map': {
        const map = this.remember(plan, new Map<unknown, unknown>());
        const items = this.fill(plan, form.template.slice());
        for (let index = 0; index < items.length; index += 2) map.set(items[index], items[index + 1]);
        return map;
      }
      case 'Set': {
        const set = this.remember(plan, new Set<unknown>());
        for (const item of this.fill(plan, form.template.slice())) set.add(item);
        return set;
      }
      case 'encoded':
        return this.remember(plan, form.decode(this.fill(plan, form.template.slice())[0]));
    }
  }

  /** On Node 20 a spread that is then frozen gets a shape of its own, which would slow the code that reads it. */
  private start({ template, spread }: { template: Fields; spread: Spread }): Fields {
    return this.immutable ? Object.fromEntries(Object.entries(template)) : spread(template);
  }

  /** Each slot is already an own field of `target`, so no setter runs, not even `__proto__`. */
  private fill<Target extends object>({ slots }: Plan, target: Target): Target {
    for (const { key, plan } of slots) (target as Fields)[key] = this.build(plan);
    return target;
  }

  /** Comes before `fill`, so that a cycle finds the object. */
  private remember<Made extends object>(plan: Plan, object: Made): Made {
    if (plan.isReferenced) (this.referenced ??= new Map()).set(plan, object);
    return object;
  }
}

/** Makes a reader's value from what `decode` gave: a plan, or a primitive. */
export function build(root: unknown, immutable: boolean): unknown {
  return root instanceof Plan ? new Builder(immutable).build(root) : root;
}
