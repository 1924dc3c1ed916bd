import type { CacheStore } from '../../../lib/backends/generic/cache-store.js';
import { GenericBackend } from '../../../lib/backends/generic/generic-backend.js';
import type { StoreSettings } from '../../../lib/backends/generic/store-connection.js';
import type { Clock } from '../../../lib/support/clock.js';

export const STORE_TIMEOUT = 100;
/** The store's clock is this far ahead of the test's. */
export const EPOCH = 1_700_000_000_000;

export type Leg = 'read' | 'write' | 'list' | 'now' | 'reply' | 'message';
export type Part = 'list' | 'publish' | 'now';

/**
 * One process's generic backend, on a store that others share, over a network that the test controls. Each record of a
 * call travels by itself. What a cut holds up arrives once it is mended, as over TCP, so writes can come late.
 */
export class StoreLine {
  readonly store: GenericBackend;
  /** The tokens of the claims that were granted, and that no commit or release has followed. */
  readonly locks = new Set<string>();
  readonly warnings: string[] = [];
  /** Each call, as its method and how many keys it had. */
  readonly calls: string[] = [];
  /** `Infinity` loses it. `heldFor` is how long a cut has held it up. */
  delays: (leg: Leg, heldFor: number) => number = () => 0;
  /** Whether a subscription is accepted but brings nothing. */
  isDeaf = false;
  onLost = () => {};
  private held: (() => void)[] | undefined;
  private isFull = false;

  constructor(
    shared: CacheStore,
    private readonly clock: Clock,
    { without = [], skew = 0, ...settings }: Partial<StoreSettings> & { without?: Part[]; skew?: number } = {},
  ) {
    const { call } = this;
    let isPublishing = false;
    const store: CacheStore = {
      name: 'the test store',
      open: () => void this.calls.push('open'),
      close: () => void this.calls.push('close'),
      read: (keys, headsOnly = []) => {
        this.calls.push(`read ${keys.length}`);
        const read = async (key: string) => {
          const [found] = await shared.read([key]);
          return found && headsOnly.includes(key) ? { ...found, value: found.value.replace(/\n.*/s, '\n') } : found;
        };
        return Promise.all(keys.map((key) => call('read', () => read(key))));
      },
      write: async (writes) => {
        this.calls.push(`write ${writes.length}`);
        if (this.isFull) throw new Error('it is full');
        return Promise.all(writes.map((write) => call('write', async () => (await shared.write([write]))[0]!)));
      },
      async *list(prefix) {
        const pages = shared.list!(prefix)[Symbol.asyncIterator]();
        for (let page; !(page = await call('list', () => pages.next())).done;) yield page.value;
      },
      now: () => call('now', async () => EPOCH + clock.now()),
      publish: async (channel, message) => {
        if (this.held) await new Promise<void>((arrive) => this.held!.push(arrive));
        isPublishing = true;
        void shared.publish!(channel, message);
        isPublishing = false;
      },
      subscribe: (channel, onMessage, onLost) => {
        this.onLost = onLost;
        const receive = (message: string) =>
          this.isDeaf || (isPublishing ? onMessage(message) : this.travel('message', () => onMessage(message)));
        return shared.subscribe!(channel, receive, onLost);
      },
    };
    for (const part of without) store[part] = undefined;
    if (!store.publish) store.subscribe = undefined;
    this.store = new GenericBackend({
      store,
      clock,
      namespace: 'test',
      timeout: STORE_TIMEOUT,
      defer: (run) => void Promise.resolve().then(run),
      wallTime: () => EPOCH + clock.now() + skew,
      random: () => 0,
      logger: { warn: (line) => this.warnings.push(line) },
      ...settings,
    });
    this.trackLocks();
  }

  cut(): void {
    this.held ??= [];
  }

  /** The backend finds that out for itself. */
  fail(): void {}

  mend(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const resume of held) resume();
  }

  setFull(isFull: boolean): void {
    this.isFull = isFull;
  }

  private readonly call = <T>(leg: Leg, serve: () => Promise<T>): Promise<T> =>
    new Promise((resolve) =>
      this.travel(leg, () => serve().then((result) => this.travel('reply', () => resolve(result)))),
    );

  private travel(leg: Leg, arrive: () => unknown, heldFor = 0): void {
    const delay = this.delays(leg, heldFor);
    if (delay === Infinity) return;
    this.clock.after(delay, () => {
      const at = this.clock.now();
      if (!this.held) return void arrive();
      this.held.push(() => this.travel(leg, arrive, this.clock.now() - at));
    });
  }

  private trackLocks(): void {
    const { store, locks } = this;
    const [claim, commit, release] = [store.claim.bind(store), store.commit.bind(store), store.release.bind(store)];
    store.claim = (address, request) =>
      claim(address, request).then((result) => (result.kind === 'granted' && locks.add(request.token), result));
    store.commit = (...args) => commit(...args).then((result) => (locks.delete(args[1]), result));
    store.release = (...args) => release(...args).then(() => void locks.delete(args[1]));
  }
}
