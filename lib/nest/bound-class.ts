import { invalidOption } from '../policy/checks.js';
import type { AppCache } from './app-cache.js';
import type { Binder } from './binder.js';
import { BoundMethod } from './bound-method.js';
import { type CachedMethod, cachedMethodsOf } from './cached-method.js';

/** A class with decorated methods, its own or inherited, in one app. */
export class BoundClass {
  private bound: Map<CachedMethod, BoundMethod> | undefined;

  constructor(
    private readonly prototype: object,
    readonly binder: Binder,
  ) {}

  /** `undefined` while the module's options are still being made. */
  methodOf(method: CachedMethod): BoundMethod | undefined {
    return (this.bound ?? this.check())?.get(method);
  }

  /** The cached method that a function stands for, though other decorators or a spy may have wrapped it. */
  find(instance: object, method: unknown): BoundMethod {
    const all = [...(this.check()?.values() ?? [])];
    const found =
      all.find(({ method: { declared } }) => Reflect.get(declared.prototype, declared.property) === method) ??
      all.find(({ method: { declared } }) => Reflect.get(instance, declared.property) === method);
    if (found) return found;
    throw invalidOption('CacheService.keyOf', `the method must be a @Cached method of ${instance.constructor.name}.`);
  }

  /** Throws for a method that can't be cached as declared: at boot, or else at the first call. */
  check(): Map<CachedMethod, BoundMethod> | undefined {
    const { cache } = this.binder;
    return (this.bound ??= cache && this.bindMethods(cache));
  }

  private bindMethods(cache: AppCache): Map<CachedMethod, BoundMethod> {
    const methods = new Map<CachedMethod, BoundMethod>();
    const overrides = new Map<string | symbol, number>();
    const isRequestScoped = this.binder.isRequestScoped(this.prototype.constructor);
    for (const method of inheritedMethods(this.prototype)) {
      const { property } = method.declared;
      // An override that calls `super` would otherwise wait for its own key.
      const depth = overrides.get(property) ?? 0;
      overrides.set(property, depth + 1);
      const label = `${this.prototype.constructor.name}.${'super.'.repeat(depth)}${String(property)}`;
      if (method.key === undefined) this.claimDefaultKeys(label, isRequestScoped);
      methods.set(method, new BoundMethod(method, label, cache));
    }
    return methods;
  }

  private claimDefaultKeys(label: string, isRequestScoped: boolean): void {
    const { binder, prototype } = this;
    const where = `@Cached on ${label}`;
    if (isRequestScoped) {
      throw invalidOption(
        where,
        'the class is request-scoped, or depends on one that is, and a default key leaves the request out. ' +
          'Give the method a "key" that holds all that its result depends on.',
      );
    }
    if ((binder.keyOwners.get(label) ?? prototype) !== prototype) {
      throw invalidOption(
        where,
        'two classes have this name, and would share entries. Rename one, or give it a "key".',
      );
    }
    binder.keyOwners.set(label, prototype);
  }
}

/** The class's own first, then its parent's. */
function inheritedMethods(prototype: object | null): CachedMethod[] {
  return prototype ? [...cachedMethodsOf(prototype), ...inheritedMethods(Reflect.getPrototypeOf(prototype))] : [];
}
