import { Engine } from '../../../lib/engine/engine.js';
import type { CacheEvent } from '../../../lib/engine/common/events.js';
import type { LoadContext } from '../../../lib/engine/scope/load-context.js';
import { CacheRequest, type Source } from '../../../lib/engine/common/request.js';
import { tagsFor } from '../../../lib/engine/common/tags.js';
import type { Clock } from '../../../lib/support/clock.js';
import { type EngineSettings, NO_CONTEXT } from '../../../lib/engine/common/settings.js';
import type { Backend } from '../../../lib/protocol/backend.js';
import { codeMark } from '../../../lib/protocol/marks.js';
import { addressOf } from '../../../lib/policy/address.js';
import type { CachePolicy } from '../../../lib/policy/cache-policy.js';
import { BUILT_IN_POLICY, checkPolicy, mergePolicy } from '../../../lib/policy/policy.js';
import { ClassRegistry } from '../../../lib/values/classes.js';
import { ErrorCodec } from '../../../lib/values/encoding/errors.js';
import { schedulerOn } from './virtual-clock.js';

export const SIZES = { maxEntries: 1000, maxBytes: 2 ** 20 };
export const LEASE = 2000;
export const MAX_LAG = 5000;

/** A policy as a user writes it. Its functions are given the key, as a batch's are given the id. */
export type Options = CachePolicy<any, [key: string]> & { code?: string };
type Loader = (context: LoadContext) => unknown;
type BatchLoader = (keys: string[], context: LoadContext) => unknown;

/** An engine with no NestJS around it. Jitter and XFetch are off unless a call asks for them. */
export class App {
  readonly engine: Engine;
  readonly events: CacheEvent[] = [];
  readonly warnings: string[] = [];
  readonly logs: string[] = [];

  constructor(
    readonly store: Backend,
    clock: Clock,
    settings: Partial<EngineSettings> = {},
    keepsEvents = true,
  ) {
    this.engine = new Engine(store, {
      clock,
      random: () => 0,
      logger: { log: (line) => this.logs.push(line), warn: (line) => this.warnings.push(line) },
      classes: new ClassRegistry(),
      local: { ...SIZES, maxLag: MAX_LAG },
      lease: LEASE,
      hasAutoLimits: true,
      refresh: { scheduler: schedulerOn(clock), concurrency: 16, maxQueued: 1000 },
      context: NO_CONTEXT,
      autoTagPrefixes: [],
      entryMarks: [],
      notFound: { matches: (error: any) => error?.status === 404, codec: new ErrorCodec([]) },
      onUncacheable: 'warn',
      onUnavailable: 'continue',
      maxValueBytes: SIZES.maxBytes,
      ...settings,
    });
    if (keepsEvents) this.engine.telemetry.events$.subscribe((event) => this.events.push(event));
  }

  read(key: string, loader: Loader, options?: Options): Promise<any> {
    try {
      return this.engine.reader.getOrSet(requestOf(key, options, loader));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  readMany(keys: string[], load: BatchLoader, options?: Options): Promise<any[]> {
    const { policy } = requestOf('k', options);
    const addressOf = (key: unknown) => requestOf(key as string, options).address;
    return this.engine.getOrSetMany({ ids: keys, keys, policy, addressOf, load: load as any });
  }

  refresh(key: string, loader: Loader, options?: Options): Promise<any> {
    return this.engine.reader.refresh(requestOf(key, options, loader));
  }

  readEntry(key: string, loader: Loader, options?: Options): Promise<any> {
    return this.engine.reader.getOrSet(requestOf(key, options, loader).with({ wantsEntry: true }));
  }

  getEntry(key: string, options?: Options): Promise<any> {
    return this.engine.reader.get(requestOf(key, options).with({ wantsEntry: true }));
  }

  get(key: string, options?: Options): Promise<any> {
    return this.engine.reader.get(requestOf(key, options));
  }

  set(key: string, value: unknown, options?: Options) {
    return this.engine.writer.set(requestOf(key, options), value);
  }

  add(key: string, value: unknown, options?: Options) {
    return this.engine.writer.add(requestOf(key, options), value);
  }

  delete(key: string, options?: Options) {
    return this.engine.writer.delete([requestOf(key, options).address]);
  }

  markStale(key: string, options?: Options) {
    return this.engine.writer.markStale(requestOf(key, options).address);
  }

  invalidateTags(...tags: string[]) {
    return this.engine.writer.invalidateTags(tags);
  }

  markTagsStale(...tags: string[]) {
    return this.engine.writer.markTagsStale(tags);
  }

  /** What `@CachePut` does around `write`. */
  async put(key: string, write: () => unknown, options?: Options) {
    const { writer } = this.engine;
    const request = requestOf(key, options);
    const precondition = await writer.prepareSet(request, tagsFor(request));
    const value = await write();
    return precondition ? writer.set(request, value, precondition) : writer.delete([request.address]);
  }

  clear() {
    return this.engine.writer.clear();
  }

  /** One field of each event of a type, in order. */
  told(type: CacheEvent['type'], field: string): unknown[] {
    return this.events.filter((event) => event.type === type).map((event: any) => event[field]);
  }
}

const SINGLE: Source = {
  load: ({ loader }, context) => loader!(context),
  addressOf: ({ address }) => address,
};

function requestOf(key: string, { code, ...options }: Options = {}, loader?: Loader, source?: Source): CacheRequest {
  source ??= { ...SINGLE, code: code && codeMark([code]) };
  const policy = mergePolicy(BUILT_IN_POLICY, checkPolicy({ jitter: 0, beta: 0, ...options }, 'test'), 'test');
  const address = addressOf(key, policy.scope || undefined, policy.version);
  return new CacheRequest(key, address, policy, source, undefined, [key], loader);
}
