import { isObservable } from 'rxjs';
import { type LoadContext, uncachedContext } from '../../engine/scope/load-context.js';
import { asOptions, checkOptions, type Checks, either, functionCheck, invalidOption } from '../../policy/checks.js';
import {
  BUILT_IN_POLICY,
  keyCheck,
  mergePolicy,
  type OptionFunction,
  type Policy,
  policyChecks,
} from '../../policy/policy.js';
import { DEFAULT_CACHE, namespaceCheck } from '../cache-name.js';
import type { DecoratedMethod } from './decorated-method.js';
import { lastValueOf } from './observables.js';

const CACHED_METHODS = Symbol.for('nestjs-stampede.methods');
export const LOAD_PARAMETERS = Symbol.for('nestjs-stampede.load-parameters');

/** A parameter that is given something of the load, and is no part of the key. */
export interface LoadParameter {
  readonly decorator: string;
  readonly index: number;
  readonly pick: (context: LoadContext) => unknown;
}

/** The options that `@Cached` and `@CachePut` both take. */
export const methodChecks: Checks<Policy & { key: string | OptionFunction; cache: string }> = {
  ...policyChecks,
  key: either(keyCheck, functionCheck<OptionFunction>('(...args) => string')),
  cache: namespaceCheck,
};
const checks: Checks<Policy & { key: string | OptionFunction; when: OptionFunction; cache: string }> = {
  ...methodChecks,
  when: functionCheck('(...args) => boolean'),
};

/** A `@Cached` method as its class declares it, which is the same in every app. */
export class CachedMethod {
  readonly key: string | OptionFunction | undefined;
  readonly when: OptionFunction | undefined;
  readonly cacheName: string;
  readonly policy: Partial<Policy>;
  readonly loadParameters: readonly LoadParameter[];

  constructor(
    readonly declared: DecoratedMethod,
    options: unknown,
  ) {
    const { prototype, property, where } = declared;
    const { key, when, cache = DEFAULT_CACHE, ...policy } = checkOptions(checks, asOptions(options, where), where);
    // Options that contradict each other fail now; those that contradict the module's defaults, at boot.
    if (policy.ttl !== undefined) mergePolicy(BUILT_IN_POLICY, policy, where);
    this.key = key;
    this.when = when;
    this.cacheName = cache;
    this.policy = policy;
    this.loadParameters = loadParametersOf(prototype, property);

    const others = cachedMethodsOf(prototype);
    if (others.some((other) => other.declared.property === property))
      throw invalidOption(where, 'a method takes only one.');
    Reflect.defineMetadata(CACHED_METHODS, [...others, this], prototype);
  }

  /**
   * Refuses a string for a `key` if the method takes an argument besides those that are `unkeyed`. Without the types
   * of its parameters, some are known only from the `args` of a call.
   */
  checkFixedKey(unkeyed: readonly number[], args?: readonly unknown[]): void {
    if (typeof this.key !== 'string' || args?.length === 0) return;
    const { prototype, property, original, where } = this.declared;
    const types = Reflect.getOwnMetadata('design:paramtypes', prototype, property) as unknown[] | undefined;
    const count = types?.length ?? (args ? args.findLastIndex((arg) => arg !== undefined) + 1 : original.length);
    if (unkeyed.filter((index) => index < count).length >= count) return;
    throw invalidOption(
      where,
      'a string for "key" is no template, so calls with different arguments would get one value. ' +
        "Write key: (id) => 'name:' + id, or leave it out. If they are all to share one entry, write key: () => 'name'.",
    );
  }

  load(self: unknown, args: readonly unknown[], context: LoadContext): unknown {
    const { declared } = this;
    const given = [...args];
    for (const { index, pick } of this.loadParameters) given[index] = pick(context);
    const result = declared.original.apply(self, given);
    if (!isObservable(result)) return result;
    if (declared.returnsObservable) return lastValueOf(result, context.signal);
    throw declared.undeclaredObservable();
  }

  /** Calls the method as if it were not cached. */
  callThrough(self: unknown, args: readonly unknown[], context = uncachedContext(this.declared.where)): unknown {
    const given = [...args];
    for (const { index, pick } of this.loadParameters) if (given[index] === undefined) given[index] = pick(context);
    return this.declared.original.apply(self, given);
  }
}

/** Those that this very prototype declares. */
export function cachedMethodsOf(prototype: object): readonly CachedMethod[] {
  return (Reflect.getOwnMetadata(CACHED_METHODS, prototype) as CachedMethod[] | undefined) ?? [];
}

export function loadParametersOf(prototype: object, property: string | symbol): readonly LoadParameter[] {
  return (Reflect.getOwnMetadata(LOAD_PARAMETERS, prototype, property) as LoadParameter[] | undefined) ?? [];
}
