import { addressNow } from '../../engine/load/key-guard.js';
import { LoadScope } from '../../engine/scope/load-scope.js';
import { CacheRequest, type Source } from '../../engine/common/request.js';
import { tagsFor } from '../../engine/common/tags.js';
import type { Precondition } from '../../engine/write/write.js';
import type { Address } from '../../policy/address.js';
import { mergePolicy, type OptionFunction, type Policy } from '../../policy/policy.js';
import { capture } from '../../values/encoding/snapshot.js';
import type { AppCache } from '../app-cache.js';
import { NameChecks } from '../name-checks.js';
import { runAsWrite } from '../writes.js';
import type { DecoratedMethod } from './decorated-method.js';

/** One call of a `@CachePut` method. */
export interface Put {
  /** Runs the method, and notes what its result depends on. */
  readonly run: (method: () => unknown) => unknown;
  /** Stores its result, or else deletes its key. `undefined` is no result. */
  readonly end: (value?: unknown) => Promise<unknown>;
}

/** A `@CachePut` method of one class in one app. */
export class BoundPut {
  private readonly policy: Policy;
  private readonly names: NameChecks;
  private readonly source: Source;

  constructor(
    { prototype, property, where }: DecoratedMethod,
    private readonly key: string | OptionFunction,
    own: Partial<Policy>,
    private readonly cache: AppCache,
    codeFor: (policy: Policy) => string,
  ) {
    const name = `${prototype.constructor.name}.${String(property)}`;
    this.names = new NameChecks(where, cache.warnOnce);
    this.policy = mergePolicy(cache.settings.defaults, this.names.withCheckedTags({ name, ...own }), where);
    this.source = {
      code: codeFor(this.policy),
      load: () => undefined,
      addressOf: ({ self }, args) => cache.addressOf(this.keyOf(self, args), this.policy),
    };
  }

  /** Before the method runs, so that a bad key or tag stops the write. */
  async begin(self: unknown, args: readonly unknown[]): Promise<Put> {
    const { cache, policy } = this;
    const key = this.keyOf(self, args);
    const request = new CacheRequest(key, cache.addressOf(key, policy), policy, this.source, self, args);
    const tags = tagsFor(request);
    const precondition =
      cache.isBypassed() || !cache.maySetForMethod(policy)
        ? undefined
        : await cache.engine.writer.prepareSet(request, tags);
    if (!precondition) return { run: runAsWrite, end: (value) => this.end(request, value, undefined) };

    const load = new LoadScope(request.address, policy, undefined, key);
    return {
      run: (method) => runAsWrite(method, (run) => cache.engine.tracker.run(load, request, run)),
      end: (value) => {
        if (load.reads?.hasViews) capture(value, cache.classes, cache.settings.engine.maxValueBytes);
        load.seal();
        // What a reader's load would have taken on from its parts, the result of a write can't.
        const { isPrivate, freshUntil, tagVersions } = load.dependencies;
        const standsAlone = !isPrivate && freshUntil === Infinity && tagVersions.size === 0;
        return this.end(request, value, standsAlone ? precondition : undefined);
      },
    };
  }

  private end(request: CacheRequest, value: unknown, precondition: Precondition | undefined): Promise<unknown> {
    const { cache, policy } = this;
    const { key, address } = request;
    const remove = (doomed: Address): Promise<unknown> => cache.invalidate((writer) => writer.delete([doomed]));
    const current = addressNow(request);
    const ends = cache.sharedTwinsOf([key], policy).map(remove);
    if (current?.id !== address.id) {
      cache.warnOnce(`${policy.name}: a result was not stored, for its key or scope changed while it ran.`);
      // G10. The method may have written what either key stands for.
      return Promise.all([remove(address), current && remove(current), ...ends]);
    }
    if (!precondition || value === undefined || cache.isInTransaction()) return Promise.all([remove(address), ...ends]);
    return Promise.all([cache.invalidate((writer) => writer.set(request, value, precondition)), ...ends]);
  }

  private keyOf(self: unknown, args: readonly unknown[]): string {
    return this.names.key(typeof this.key === 'string' ? this.key : this.key.call(self, ...args));
  }
}
