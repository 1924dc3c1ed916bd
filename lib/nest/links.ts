import { Inject, Optional } from '@nestjs/common';
import type { Binder } from './binder.js';
import type { BoundClass } from './bound-class.js';
import { logger } from './logger.js';

/** The token of an app's `Binder`, the property that Nest injects it into, and the mark that tells it from a mock. */
export const BINDER: unique symbol = Symbol.for('nestjs-stampede.binder');

/** Which app's cache each instance uses. Kept apart from the instance, so that it shows in no log or snapshot. */
export const links = new WeakMap<object, BoundClass>();

/** Weak, for many a test never closes its app. */
let binders: WeakRef<Binder>[] = [];
/** Instances that no open app provides. */
let strays = new WeakSet<object>();
const warnedClasses = new WeakSet<object>();

export function noteOpened(binder: Binder): void {
  binders = [...openBinders(), binder].map((open) => new WeakRef(open));
  strays = new WeakSet();
}

/** Has Nest link each instance of this class that it makes, whatever its scope and whenever its module is loaded. */
export function linkInstancesOf(prototype: object): void {
  if (BINDER in prototype) return;
  Object.defineProperty(prototype, BINDER, {
    set(this: object, binder: Binder) {
      // A testing module's `useMocker` supplies a mock for whatever is missing.
      if (binder[BINDER] === true) links.set(this, binder.classOf(this));
    },
  });
  Inject(BINDER)(prototype, BINDER);
  Optional()(prototype, BINDER);
}

/** What a decorated method was called on, as its app knows it; `undefined`, with one warning, if it is in no app. */
export function linkOf(instance: unknown): BoundClass | undefined {
  const link = links.get(instance as object);
  return link && !link.binder.isClosed ? link : (search(instance) ?? link);
}

/**
 * A value or a factory's product is linked when its app is initialised, and may be called before that. A value can
 * also outlive its first app, as from one test to the next.
 */
function search(instance: unknown): BoundClass | undefined {
  if (typeof instance !== 'object' || instance === null || strays.has(instance)) return undefined;
  const found = openBinders()
    .findLast((binder) => binder.provides(instance))
    ?.classOf(instance);
  if (found) links.set(instance, found);
  else strays.add(instance);
  if (!links.has(instance)) warnOfStray(instance.constructor);
  return found;
}

function openBinders(): Binder[] {
  return binders.flatMap((reference) => reference.deref() ?? []).filter((binder) => !binder.isClosed);
}

function warnOfStray(type: { name: string }): void {
  if (warnedClasses.has(type)) return;
  warnedClasses.add(type);
  logger.warn(
    `An instance of ${type.name} has no cache, so its @Cached and @CacheEvict methods call straight through. ` +
      `Import StampedeModule.forRoot() and let Nest make the instance, or pass it to CacheService.bind().`,
  );
}
