import { invalidOption } from '../../policy/checks.js';
import type { Policy } from '../../policy/policy.js';
import type { AppCache } from '../app-cache.js';
import { BoundMethod } from './bound-method.js';
import { type CachedMethod, cachedMethodsOf } from './cached-method.js';
import type { DefaultKeys } from './default-keys.js';

/** The cached methods of a class, its own or inherited, in one cache. */
export type BoundClass = ReadonlyMap<CachedMethod, BoundMethod>;

/** Throws for a method that can't be cached as declared. */
export function bindClass(
  prototype: object,
  cacheName: string,
  cache: AppCache,
  defaultKeys: DefaultKeys,
  codeFor: (policy: Policy) => string,
): BoundClass {
  const methods = new Map<CachedMethod, BoundMethod>();
  const overrides = new Map<string | symbol, number>();
  for (const method of inheritedMethods(prototype)) {
    const { property } = method.declared;
    // An override that calls `super` would otherwise wait for its own key.
    const depth = overrides.get(property) ?? 0;
    overrides.set(property, depth + 1);
    if (method.cacheName !== cacheName) continue;
    const label = `${prototype.constructor.name}.${'super.'.repeat(depth)}${String(property)}`;
    const instances = method.key === undefined ? defaultKeys.claim(label, prototype, cache.classes) : undefined;
    methods.set(method, new BoundMethod(method, label, cache, codeFor, instances));
  }
  return methods;
}

/** The cached method that a function stands for, though other decorators or a spy may have wrapped it. */
export function findMethod(
  bound: readonly (BoundClass | undefined)[],
  instance: object,
  method: unknown,
  where: string,
): BoundMethod {
  const all = bound.flatMap((methods) => [...(methods?.values() ?? [])]);
  const found =
    all.find(({ method: { declared } }) => Reflect.get(declared.prototype, declared.property) === method) ??
    all.find(({ method: { declared } }) => Reflect.get(instance, declared.property) === method);
  if (found) return found;
  throw invalidOption(where, `the method must be a @Cached method of ${instance.constructor.name}.`);
}

/** The class's own first, then its parent's. */
function inheritedMethods(prototype: object | null): CachedMethod[] {
  return prototype ? [...cachedMethodsOf(prototype), ...inheritedMethods(Reflect.getPrototypeOf(prototype))] : [];
}
