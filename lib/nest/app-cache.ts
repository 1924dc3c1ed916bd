import type { Logger, OnApplicationShutdown } from '@nestjs/common';
import type { CacheEntry } from '../engine/common/cache-entry.js';
import type { LoadContext } from '../engine/scope/load-context.js';
import type { Bypass } from '../engine/load/load-tracker.js';
import type { CacheRequest } from '../engine/common/request.js';
import { Engine } from '../engine/engine.js';
import type { Report } from '../engine/fleet/roll-call.js';
import type { WriteResult } from '../engine/write/write.js';
import { systemClock } from '../support/clock.js';
import type { Backend } from '../protocol/backend.js';
import { SCOPED_TAGS } from '../protocol/marks.js';
import { CacheError } from '../errors.js';
import { type Address, addressOf, type KeyRange } from '../policy/address.js';
import { describe, invalidOption } from '../policy/checks.js';
import { labelCheck, type Policy } from '../policy/policy.js';
import { GenericBackend, SYSTEM } from '../backends/generic/generic-backend.js';
import { InProcessBackend } from '../backends/generic/in-process-backend.js';
import { MemoryStore } from '../backends/generic/memory-store.js';
import { RedisBackend } from '../backends/redis/redis-backend.js';
import type { ClassRegistry } from '../values/classes.js';
import { capture, Snapshot } from '../values/encoding/snapshot.js';
import { loggerOf } from './cache-name.js';
import type { Settings } from './settings.js';
import { Transactions } from './transactions.js';
import { isInWrite, writesUnderWay } from './writes.js';

/** The token of an app's `AppCache`, by which the other entry points find it. */
export const APP_CACHE = Symbol.for('nestjs-stampede.cache');

/** Further names are known only once they have been called. */
const MAX_DECLARED = 10_000;

/** One app's engine, from boot to shutdown, and the app's `context` around it. */
export class AppCache implements OnApplicationShutdown {
  readonly transactions: Transactions;
  /** Has the app's async contexts watched. Its module sets this. */
  watchContext = (): void => {};
  /** Resolves once the ORMs among the app's providers have their integrations. */
  ormSearch: Promise<unknown> | undefined;
  /** How many of those are being loaded. Until they are, a call may be in a transaction that is not seen. */
  loadingIntegrations = 0;
  private started: Engine | undefined;
  private readonly declared = new Set<string>();

  constructor(
    readonly settings: Settings,
    readonly classes: ClassRegistry,
    /** The backend where there is neither `redis` nor `store`. */
    private readonly memoryStore: () => Backend = () =>
      new InProcessBackend(new MemoryStore(systemClock, settings.sizes), systemClock),
    private readonly engineLogger: Pick<Logger, 'log' | 'warn'> = loggerOf(settings.name),
  ) {
    this.transactions = new Transactions(settings.context, () => this.started?.tracker.current());
  }

  /** Made on first use: Nest calls no hook when a boot fails, so a connection opened earlier would stay open. */
  get engine(): Engine {
    return this.started ?? this.start();
  }

  readonly warnOnce = (message: string): void => this.engine.telemetry.warnOnce(message);

  /** Notes the name of a method or route, so that `setMode` knows it before its first call. */
  declare({ name }: Policy): void {
    if (this.declared.size < MAX_DECLARED) this.declared.add(name);
  }

  /** This process's answer to a roll call. */
  report(): Report {
    return { ...this.engine.stats(), declared: [...this.declared] };
  }

  /** Whether the call at hand goes straight to its loader. */
  isBypassed(): boolean {
    return !this.settings.enabled || this.started?.closed || this.isInTransaction() || this.loadingIntegrations > 0;
  }

  /** Whether a read that has no loader gives nothing. */
  hidesValues(): boolean {
    return !this.settings.enabled || this.started?.closed || this.transactions.hidesValues;
  }

  /** Whether a call that has a loader is to run it. */
  skipsCache(): boolean {
    return this.isBypassed() || isInWrite();
  }

  /** Counts a call that skips the cache, and gives the context for its loader. */
  bypass(policy: Policy, call?: Bypass): LoadContext {
    return this.engine.tracker.bypass(policy, { isOwnCode: !this.settings.enabled, ...call });
  }

  /** For a named cache, as soon as the default one is there too. */
  takeContextOf({ settings }: AppCache): void {
    if (!this.settings.hasOwnContext) Object.assign(this.settings.context, settings.context);
  }

  entryOf(request: CacheRequest): Promise<CacheEntry | undefined> {
    if (this.transactions.pendingAt(request.address.id)) return Promise.resolve(undefined);
    return this.engine.reader.get(request.with({ wantsEntry: true })) as Promise<CacheEntry | undefined>;
  }

  /** In a transaction it waits for the commit, or else deletes, for the value may be rolled back. */
  set(request: CacheRequest, value: unknown, mayStore = true): Promise<WriteResult> {
    const deletes = !mayStore || this.transactions.hidesValues;
    if (!deletes && this.isInTransaction()) {
      this.setAfterCommit(request, value);
      return Promise.resolve('queued');
    }
    return this.invalidate((writer) => (deletes ? writer.delete([request.address]) : writer.set(request, value)));
  }

  /** A value that stands in for a method's load has run none of its queries, so no integration has tagged it. */
  maySetForMethod({ name }: Policy): boolean {
    if (this.settings.engine.autoTagPrefixes.length === 0) return true;
    this.warnOnce(
      `${name}: with "autoInvalidate", the key is deleted in place of being set, since no later write would end the value.`,
    );
    return false;
  }

  isInTransaction(): boolean {
    return this.transactions.isOpen;
  }

  /** It opens no connection: without an engine there is no load. */
  currentLoad(): LoadContext | undefined {
    return this.started?.tracker.current()?.context;
  }

  addressOf(key: unknown, { scope, version }: Pick<Policy, 'scope' | 'version'>): Address {
    return addressOf(key, this.scopeOf(scope), version, this.settings.context.scopeTags);
  }

  /** The scope of an invalidation of tags; `undefined` reaches every scope. */
  tagScopeOf(scope = this.settings.defaults.scope): string | undefined {
    return this.settings.context.scopeTags ? this.scopeOf(scope) : undefined;
  }

  /** The scope that a policy's `scope` stands for now. */
  scopeOf(scope: Policy['scope']): string | undefined {
    return scope === false ? undefined : (scope ?? this.currentScope());
  }

  addressesOf(keys: unknown, policy: Pick<Policy, 'scope' | 'version'>): Address[] {
    return Array.from(Array.isArray(keys) ? keys : [keys], (key) => this.addressOf(key, policy));
  }

  /** A write that names no scope can't tell whether its keys' readers have the tenant's, or `scope: false`. */
  sharedTwinsOf(keys: readonly string[], { scope, version }: Pick<Policy, 'scope' | 'version'>): Address[] {
    return scope === undefined && this.settings.context.scope ? this.addressesOf(keys, { scope: false, version }) : [];
  }

  /**
   * Runs an invalidation now and, in a transaction, again after the commit: until then other callers still load the
   * old rows, and would store them.
   */
  async invalidate(run: (writer: Engine['writer']) => Promise<WriteResult>): Promise<WriteResult> {
    if (!this.settings.enabled) return 'done';
    const { writer } = this.engine;
    const running = run(writer);
    try {
      return this.transactions.afterCommit(async () => this.quietly(run(writer))) ? 'queued' : await running;
    } finally {
      await running;
    }
  }

  /** With no range, everything. */
  async clear(range?: KeyRange): Promise<WriteResult> {
    const { store } = this.settings.store ?? {};
    if (!range || !store || store.list) return this.invalidate((writer) => writer.clear(range));
    throw invalidOption(
      'clear',
      `${store.name ?? 'the store'} has no "list", so it can't clear a prefix, a scope or a method. Use a tag, or clear everything.`,
    );
  }

  /** Resolves once the first connections are open or have failed. */
  open(): Promise<void> {
    return this.engine.opened();
  }

  async onApplicationShutdown(): Promise<void> {
    const engine = (this.started ??= this.engineOn(this.memoryStore()));
    if (engine.closed) return;
    await Promise.all([engine.close(), ...this.settings.integrations.map(async (one) => one.tearDown?.())]);
  }

  /** Of the value as it is now. */
  private setAfterCommit(request: CacheRequest, value: unknown): void {
    const captured = capture(value, this.classes, Infinity);
    const snapshot = captured instanceof Snapshot ? captured : undefined;
    this.transactions.setAfterCommit({
      id: request.address.id,
      value: () => snapshot?.copy(),
      // One that was refused is refused again, with its warning.
      store: () => this.quietly(this.engine.writer.set(request, snapshot ? snapshot.copy() : value)),
      remove: () => this.quietly(this.engine.writer.delete([request.address])),
    });
  }

  /** Few commit hooks await what they call, and the transaction has succeeded whatever happens here. */
  private async quietly(write: Promise<unknown>): Promise<void> {
    await write.catch((error) => this.warnOnce(`After a commit: ${String(error)}`));
  }

  private start(): Engine {
    this.started = this.engineOn(this.newBackend());
    this.started.rollCall.report = () => this.report();
    this.announce();
    return this.started;
  }

  private newBackend(): Backend {
    const { enabled, redis, store, namespace } = this.settings;
    if (enabled && redis) return new RedisBackend({ ...redis, namespace, warnOnce: this.warnOnce });
    if (enabled && store) return new GenericBackend({ ...SYSTEM, ...store, namespace, logger: this.engineLogger });
    return this.memoryStore();
  }

  private engineOn(store: Backend): Engine {
    const { engine, context } = this.settings;
    return new Engine(store, {
      ...engine,
      get entryMarks() {
        return context.scopeTags ? [SCOPED_TAGS, ...engine.entryMarks] : engine.entryMarks;
      },
      context: {
        watch: () => this.watchContext(),
        hasScope: () => context.scope !== undefined,
        scope: () => context.scope?.(),
        isInTransaction: () => this.isInTransaction(),
        aroundRefresh: () => context.aroundRefresh,
        writesUnderWay,
      },
      clock: systemClock,
      logger: this.engineLogger,
      classes: this.classes,
    });
  }

  private announce(): void {
    const logger = loggerOf(this.settings.name);
    const { enabled, redis, store, namespace } = this.settings;
    if (!enabled) return logger.log('The cache is off ("enabled" is false): every call goes straight through.');
    const under = `under the namespace ${JSON.stringify(namespace)}`;
    if (redis) return logger.log(`Using Redis at ${redis.target.label}, ${under}.`);
    if (store) return logger.log(`Using ${store.store.name ?? 'the given store'}, ${under}.`);
    const level = process.env.NODE_ENV === 'production' ? 'warn' : 'log';
    logger[level](
      `Caching in this process alone, ${under}. Set "redis" to share loads and invalidations with replicas.`,
    );
  }

  private currentScope(): string | undefined {
    const { context } = this.settings;
    if (!context.scope) return undefined;
    const scope = context.scope();
    if (labelCheck.parse(scope) !== undefined) return scope;
    throw new CacheError(
      'INVALID_KEY',
      `"context.scope" must give ${labelCheck.accepts}. It gave ${describe(scope)}. ` +
        `Where there is no tenant, give the call its own "scope", or scope: false for data that all tenants share.`,
    );
  }
}
