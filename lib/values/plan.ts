import type { Fields } from './kinds.js';
import { type Spread, spreadFor } from './spread.js';

/** What kind of object a plan makes. */
export type Form =
  | { readonly is: 'Object' | 'Array' | 'Map' | 'Set' }
  | { readonly is: 'Instance'; readonly prototype: object | null }
  | { readonly is: 'sparse' | 'atom'; readonly make: () => object }
  | { readonly is: 'encoded'; readonly decode: (data: unknown) => object };

/** A place in an object that holds another object. */
export interface Slot {
  readonly key: string | number;
  readonly plan: Plan;
  next: Slot | undefined;
}

/**
 * How to make one object of a value. Plans refer to each other just as the objects do, in cycles too. A copy is as fast
 * as the memory that it reads is small, so the slots are a chain rather than an array.
 */
export class Plan {
  firstSlot: Slot | undefined = undefined;
  /** True if more than one place refers to the object. */
  isReferenced = false;
  /** What readers of an immutable value get: one object for all, or a frozen or plain one each. See freezing.ts. */
  sharing: 'shared' | 'frozen copy' | 'copy' = 'shared';
  sharedObject: object | undefined = undefined;
  readonly spread: Spread;

  constructor(
    readonly form: Form,
    /** The object's fields or items: its primitives, and `null` wherever a slot puts another object. */
    readonly template: Fields | unknown[],
    names: readonly string[] = [],
  ) {
    this.spread = spreadFor(names);
  }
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
        return this.fillFields(plan, this.remember(plan, this.start(plan)));
      case 'Instance': {
        // The prototype comes last, so that none of its setters runs.
        const instance = Object.setPrototypeOf(this.start(plan), form.prototype) as object;
        return this.fillFields(plan, this.remember(plan, instance));
      }
      case 'Array':
        return this.fillItems(plan, this.remember(plan, itemsOf(plan)));
      case 'sparse':
      case 'atom':
        return this.fillFields(plan, this.remember(plan, form.make()));
      case 'Map': {
        const map = this.remember(plan, new Map<unknown, unknown>());
        const items = this.fillItems(plan, itemsOf(plan));
        for (let index = 0; index < items.length; index += 2) map.set(items[index], items[index + 1]);
        return map;
      }
      case 'Set': {
        const set = this.remember(plan, new Set<unknown>());
        for (const item of this.fillItems(plan, itemsOf(plan))) set.add(item);
        return set;
      }
      case 'encoded':
        return this.remember(plan, form.decode(this.fillItems(plan, itemsOf(plan))[0]));
    }
  }

  /** On Node 20 a spread that is then frozen gets a shape of its own, which would slow the code that reads it. */
  private start({ template, spread }: Plan): Fields {
    return this.immutable ? Object.fromEntries(Object.entries(template)) : spread(template as Fields);
  }

  /** Each slot is already an own field of `target`, so no setter runs, not even `__proto__`. */
  private fillFields(plan: Plan, target: object): object {
    for (let slot = plan.firstSlot; slot; slot = slot.next) (target as Fields)[slot.key] = this.build(slot.plan);
    return target;
  }

  /** Apart from `fillFields`, since V8 writes an item fast only at a place in the source that meets arrays alone. */
  private fillItems(plan: Plan, items: unknown[]): unknown[] {
    for (let slot = plan.firstSlot; slot; slot = slot.next) items[slot.key as number] = this.build(slot.plan);
    return items;
  }

  /** Comes before the filling, so that a cycle finds the object. */
  private remember<Made extends object>(plan: Plan, object: Made): Made {
    if (plan.isReferenced) (this.referenced ??= new Map()).set(plan, object);
    return object;
  }
}

function itemsOf({ template }: Plan): unknown[] {
  return (template as unknown[]).slice();
}

/** Makes a reader's value from what `decode` gave: a plan, or a primitive. */
export function build(root: unknown, immutable: boolean): unknown {
  return root instanceof Plan ? new Builder(immutable).build(root) : root;
}
