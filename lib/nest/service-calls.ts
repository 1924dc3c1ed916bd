import { CacheRequest, type Source } from '../engine/common/request.js';
import { tagsOf } from '../policy/address.js';
import { checkOption, functionCheck } from '../policy/checks.js';
import type { Policy } from '../policy/policy.js';
import type { AppCache } from './app-cache.js';
import type { Binder } from './binding/binder.js';
import { findMethod } from './binding/bound-class.js';
import type { BoundMethod } from './binding/bound-method.js';
import type { CallPolicies } from './call-policies.js';
import { readTagOptions } from './write-options.js';

const NO_ARGS: readonly unknown[] = Object.freeze([]);
const loaderCheck = functionCheck('({ signal }) => value');
const instanceCheck = {
  accepts: 'the object that has the method',
  parse: (value: unknown) => (Object(value) === value ? value : undefined),
};

/** Turns the arguments of `CacheService`'s methods into what the engine takes. `where` names the method in an error. */
export class ServiceCalls {
  private readonly sourcesByCode = new WeakMap<object, Source>();
  private readonly source: Source = {
    load: ({ loader }, context) => loader?.(context),
    addressOf: ({ key, policy }) => this.cache.addressOf(key, policy),
  };

  constructor(
    private readonly cache: AppCache,
    private readonly binder: Binder,
    private readonly policies: CallPolicies,
  ) {}

  policyFor(loader: unknown, options: unknown, where: string): Policy {
    if (typeof loader !== 'function') checkOption(loaderCheck, loader, 'loader', where);
    return this.policies.readForLoad(options, where);
  }

  requestOf(key: string, policy: Policy, loader?: CacheRequest['loader'], source = this.source): CacheRequest {
    return new CacheRequest(key, this.cache.addressOf(key, policy), policy, source, undefined, NO_ARGS, loader);
  }

  /** For a value that the code of these classes builds. */
  sourceOf(types: readonly NewableFunction[]): Source {
    let source = this.sourcesByCode.get(types);
    if (!source) this.sourcesByCode.set(types, (source = { ...this.source, code: this.binder.codeOf(types) }));
    return source;
  }

  tagsOf(tags: unknown, options: unknown, where: string): string[] {
    const { scope } = readTagOptions(options, this.cache.settings.context.scopeTags, where);
    return tagsOf(tags, this.cache.tagScopeOf(scope));
  }

  boundMethod(instance: object, method: unknown, where: string): BoundMethod {
    checkOption(instanceCheck, instance, 'instance', where);
    const bound = this.binder.bindersFor(instance).map((binder) => binder.linkFor(instance).methods());
    return findMethod(bound, instance, method, where);
  }
}
