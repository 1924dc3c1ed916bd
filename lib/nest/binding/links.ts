import { Inject, Optional } from '@nestjs/common';
import { DEFAULT_CACHE, forRootOf, loggerOf } from '../cache-name.js';
import { type Binder, IS_BINDER, type Link, linksTo, openBinders } from './binder.js';
import { addCacheUse, binderTokenOf } from './cache-uses.js';
import type { DecoratedMethod } from './decorated-method.js';
import { proxyOf } from './proxies.js';

/** What a decorated method was called on, as its cache knows it; `undefined`, with one warning, if it has none. */
export type FindLink = (instance: unknown) => Link | undefined;

const warnedClasses = new WeakSet<object>();

/** Has Nest link each instance of this class that it makes, whatever its scope and whenever its module is loaded. */
export function linkInstancesOf({ prototype, where }: DecoratedMethod, cacheName: string): FindLink {
  const token = binderTokenOf(cacheName);
  const links = linksTo(cacheName);
  if (!(token in prototype)) {
    Object.defineProperty(prototype, token, {
      set(this: object, binder: Binder) {
        // A testing module's `useMocker` supplies a mock for whatever is missing.
        if (binder[IS_BINDER] === true) binder.link(this);
      },
    });
    Inject(token)(prototype, token);
    Optional()(prototype, token);
    addCacheUse(prototype, cacheName, where);
  }
  return (instance) => {
    const link = links.get(instance as object);
    return link && !link.binder.isClosed ? link : search(instance, cacheName);
  };
}

/**
 * A value or a factory's product is linked when its app is initialised, and may be called before that. A value can
 * also outlive its first app, as from one test to the next. And what was linked may be a proxy of this instance.
 */
function search(instance: unknown, cacheName: string): Link | undefined {
  if (typeof instance !== 'object' || instance === null) return undefined;
  const links = linksTo(cacheName);
  const provided = proxyOf(instance) ?? instance;
  const known = links.get(provided);
  const found =
    known?.binder.isClosed === false
      ? known
      : openBinders()
          .findLast((binder) => binder.cacheName === cacheName && binder.provides(provided))
          ?.linkFor(instance);
  if (found) links.set(instance, found);
  if (!found && !known) warnOfStray(instance.constructor, cacheName);
  return found ?? known;
}

function warnOfStray(type: { name: string }, cacheName: string): void {
  if (warnedClasses.has(type)) return;
  warnedClasses.add(type);
  loggerOf(DEFAULT_CACHE).warn(
    `An instance of ${type.name} has no cache, so its @Cached and @CacheEvict methods call straight through. ` +
      `Import StampedeModule.${forRootOf(cacheName)} and let Nest make the instance, or pass it to CacheService.bind().`,
  );
}
