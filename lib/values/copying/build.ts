import type { Classes, RestoreListener } from '../classes.js';
import { copierFor, fillFields, fillItems } from './copier.js';
import { PLAIN_FORM, Plan, type PlanBuilder } from './plan.js';

/** Makes the objects of one reader's value. */
class Builder implements PlanBuilder {
  private referenced: Map<Plan, object> | undefined = undefined;
  private awaited: [RestoreListener, object, Plan][] | undefined = undefined;

  constructor(
    private readonly immutable: boolean,
    private readonly listeners?: Classes['restoreListeners'],
  ) {}

  /** Listeners are told last, for in a cycle an object is made before what it holds. */
  buildWhole(plan: Plan): object {
    const value = this.build(plan);
    if (this.awaited) for (const [listener, object, own] of this.awaited) listener(object, copierOf(own));
    return value;
  }

  build(plan: Plan): object {
    if (this.immutable && plan.sharedObject) return plan.sharedObject;
    const earlier = plan.isReferenced ? this.referenced?.get(plan) : undefined;
    if (earlier) return earlier;

    const object = this.make(plan);
    const listener = this.listeners?.get(Object.getPrototypeOf(object) as object | null);
    if (listener) (this.awaited ??= []).push([listener, object, plan]);
    if (this.immutable && plan.sharing !== 'copy') {
      Object.freeze(object);
      if (plan.sharing === 'shared') plan.sharedObject = object;
    }
    return object;
  }

  private make(plan: Plan): object {
    const { form } = plan;
    const isInOneStep = !plan.isReferenced && !this.immutable;
    switch (form.is) {
      case 'plain':
        if (isInOneStep) return this.copy(plan);
        return Array.isArray(plan.template)
          ? fillItems(this.remember(plan, plan.template.slice()), this)
          : fillFields(this.remember(plan, this.start(plan)), this);
      case 'Instance':
        // The prototype comes after the fields, so that none of its setters runs.
        if (isInOneStep) return Object.setPrototypeOf(this.copy(plan), form.prototype) as object;
        return fillFields(this.remember(plan, Object.setPrototypeOf(this.start(plan), form.prototype) as object), this);
      case 'sparse':
        return fillFields(this.remember(plan, form.make()), this);
      case 'atom':
        return this.remember(plan, form.make());
      case 'Map':
        return fillMap(this.remember(plan, new Map()), this.copy(plan) as unknown[]);
      case 'Set':
        return fillSet(this.remember(plan, new Set()), this.copy(plan) as unknown[]);
      case 'encoded':
        return this.remember(plan, form.decode((this.copy(plan) as unknown[])[0]));
    }
  }

  copy(plan: Plan): object {
    return (plan.copier ??= copierFor(plan.template)).copy(plan.template, this);
  }

  /** On Node 20 a spread that is then frozen gets a shape of its own, which would slow the code that reads it. */
  private start({ template }: Plan): object {
    return this.immutable ? Object.fromEntries(Object.entries(template)) : { ...template };
  }

  /** Comes before the filling, so that a cycle finds the object. */
  private remember<Made extends object>(plan: Plan, object: Made): Made {
    if (plan.isReferenced) (this.referenced ??= new Map()).set(plan, object);
    return object;
  }
}

/** `items` are keys and values in turn. */
export function fillMap(map: Map<unknown, unknown>, items: readonly unknown[]): object {
  for (let index = 0; index < items.length; index += 2) map.set(items[index], items[index + 1]);
  return map;
}

/** Adds `items` in their order. */
export function fillSet(set: Set<unknown>, items: readonly unknown[]): object {
  for (const item of items) set.add(item);
  return set;
}

function copierOf(plan: Plan): () => object {
  return () => new Builder(false).build(plan);
}

/** Makes a reader's value from what `decode` gave: a plan, or a primitive. */
export function build(root: unknown, immutable: boolean, classes?: Classes): unknown {
  const listeners = classes?.restoreListeners?.size ? classes.restoreListeners : undefined;
  if (!(root instanceof Plan)) return root;
  const builder = new Builder(immutable, listeners);
  const isOnlyCopied = root.form === PLAIN_FORM && !root.isReferenced && !immutable && !listeners;
  return isOnlyCopied ? builder.copy(root) : builder.buildWhole(root);
}
