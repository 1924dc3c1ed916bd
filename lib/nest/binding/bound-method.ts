import type { Observable } from 'rxjs';
import { CacheRequest, type Source } from '../../engine/common/request.js';
import { type Address, checkName, withSortOrders } from '../../policy/address.js';
import { mergePolicy, type Policy, softTimeoutWarning } from '../../policy/policy.js';
import { HeldArguments } from '../../values/keys/arguments.js';
import { argumentsKey, NoKey } from '../../values/keys/keys.js';
import { canBeSecret, type Places, secretParametersOf } from '../../values/keys/secrets.js';
import type { AppCache } from '../app-cache.js';
import { assertKeyless, keylessWarning, runKeyless } from '../keyless-call.js';
import { NameChecks } from '../name-checks.js';
import { isInWrite } from '../writes.js';
import type { CachedMethod } from './cached-method.js';
import { instancesDiffer } from './default-keys.js';
import { checkHandler, secretsOfHandler } from './handler-checks.js';
import { NoValue, observe } from './observables.js';
import type { SharedInstances } from './shared-instances.js';

/** A `@Cached` method of one class in one app, with all that can be settled before a call. */
export class BoundMethod {
  readonly policy: Policy;
  /** The places of the arguments that are no part of a default key. */
  private readonly unkeyed: number[];
  /** The arguments that a default key is not to show. */
  private readonly secrets: readonly Places[];
  private readonly names: NameChecks;
  /** The reason may name a caller's own properties, and so differ from call to call. */
  private hasWarnedOfNoKey = false;
  private readonly source: Source;

  constructor(
    readonly method: CachedMethod,
    /** `Class.method`. */
    readonly label: string,
    readonly cache: AppCache,
    codeFor: (policy: Policy) => string,
    /** Of its class, if it has default keys. */
    private readonly instances?: SharedInstances,
  ) {
    const { declared, loadParameters } = method;
    this.names = new NameChecks(label, cache.warnOnce);
    const own = this.names.withCheckedTags({ name: label, ...method.policy });
    const policy = mergePolicy(cache.settings.defaults, own, declared.where);
    this.policy = declared.returnsObservable ? withEmptyAnswers(policy) : policy;
    cache.declare(policy);
    this.unkeyed = checkHandler(method).concat(loadParameters.map(({ index }) => index));
    this.secrets = [
      ...secretParametersOf(declared.prototype, declared.property, declared.original),
      ...secretsOfHandler(method),
    ];
    method.checkFixedKey(this.unkeyed);
    this.source = {
      code: codeFor(policy),
      load: ({ self, args }, context) => method.load(self, args, context),
      addressOf: ({ self }, args) => this.locate(self, args).address,
    };
    const warning = softTimeoutWarning(policy, cache.settings.defaults, declared.where);
    if (warning) cache.warnOnce(warning);
  }

  call(self: unknown, args: readonly unknown[]): unknown {
    if (this.isBypassed(self, args) || isInWrite()) return this.bypass(self, args);
    return this.method.declared.returnsObservable ? this.observe(self, args) : this.read(self, args);
  }

  isBypassed(self: unknown, args: readonly unknown[]): boolean {
    const { when } = this.method;
    return this.cache.isBypassed() || (when !== undefined && !when.call(self, ...args));
  }

  bypass(self: unknown, args: readonly unknown[]): unknown {
    const key = (): string => this.keyOf(self, args);
    return this.method.callThrough(self, args, this.cache.bypass(this.policy, { key }));
  }

  /** Where the entry of a call lives, by its arguments and its context as they are now. It has no side effect. */
  locate(self: unknown, args: readonly unknown[]): { key: string; address: Address } {
    const sortOrders: string[] = [];
    const key = this.keyOf(self, args, sortOrders);
    return { key, address: withSortOrders(this.cache.addressOf(key, this.policy), sortOrders) };
  }

  /** Needs no scope. */
  keyOf(self: unknown, args: readonly unknown[], sortOrders?: string[]): string {
    const { key } = this.method;
    if (key !== undefined) return typeof key === 'string' ? key : checkName('key', key.call(self, ...args), this.label);
    return argumentsKey(this.label, this.keyed(args), this.cache.classes, sortOrders, this.holdsSecret(args));
  }

  private holdsSecret(args: readonly unknown[]): boolean {
    const { secrets } = this;
    return secrets.length > 0 && secrets.some(([start, end]) => args.slice(start, end).some(canBeSecret));
  }

  private keyed(args: readonly unknown[]): readonly unknown[] {
    let keyed = args;
    for (const index of this.unkeyed) {
      if (keyed[index] !== undefined) keyed = keyed.with(index, undefined);
    }
    return keyed;
  }

  /** Throws a `NoKey` if the key would stand for calls with other results too. */
  requestOf(self: unknown, args: readonly unknown[]): CacheRequest {
    const { method } = this;
    const { key, address } = this.locate(self, args);
    if (typeof method.key === 'function') this.names.key(key);
    else if (method.key !== undefined) method.checkFixedKey(this.unkeyed, args);
    const difference = this.instances?.differenceWith(self as object);
    if (difference) throw new NoKey(`${this.label}: ${instancesDiffer(difference)}`);
    return new CacheRequest(key, address, this.policy, this.source, self, args);
  }

  private read(self: unknown, args: readonly unknown[]): Promise<unknown> {
    let request: CacheRequest;
    try {
      request = this.requestOf(self, args);
    } catch (thrown) {
      return this.readWithoutKey(thrown, self, args);
    }
    return this.cache.engine.reader.getOrSet(request);
  }

  private readWithoutKey(reason: unknown, self: unknown, args: readonly unknown[]): Promise<unknown> {
    const { cache, policy, method } = this;
    assertKeyless(reason, cache);
    if (!this.hasWarnedOfNoKey) cache.warnOnce(keylessWarning(reason));
    this.hasWarnedOfNoKey = true;
    return runKeyless(cache, { policy, self, args, load: (context) => method.load(self, args, context) });
  }

  /** The subscription may come after the caller has changed its arguments, or after the app has shut down. */
  private observe(self: unknown, args: readonly unknown[]): Observable<unknown> {
    const held = HeldArguments.of(args, this.cache.classes);
    return observe(() => {
      const given = held?.forLoad() ?? args;
      return this.cache.skipsCache() ? (this.bypass(self, given) as Observable<unknown>) : this.read(self, given);
    });
  }
}

function withEmptyAnswers(policy: Policy): Policy {
  return {
    ...policy,
    isFailure(error) {
      return !(error instanceof NoValue) && policy.isFailure.call(this, error);
    },
  };
}
