import { CacheUnavailableError } from '../errors.js';
import { type Address, isInRange, keyInTag, type KeyRange } from '../policy/address.js';
import type { Clock, Timer } from '../support/clock.js';
import type { Backend, Change, Claim, ClaimRequest, ClearProgress, TagState } from './backend.js';
import type { Entry, NewEntry } from './entry.js';
import { type Invalidation, rangeOf, replayOn } from './invalidation.js';
import type { LockOutcome, Message } from './message.js';
import type { PermitGrant, PermitRequest } from './permits.js';
import { RecentInvalidations } from './recent-invalidations.js';

/** More queued invalidations than this become one `clear`. */
const MAX_QUEUED = 10_000;
/** So do more queued ranges than this: each costs a scan to replay, and every read a comparison until then. */
const MAX_RANGES = 100;
/** Further locks are left to their leases. */
const MAX_LOCKS = 10_000;
/** A full store refuses a `set` but takes the delete that stands in for it, so the first replay comes soon. */
const FIRST_REPLAY = 20;
const REPLAY_INTERVAL = 500;
/** A process that is ending waits this long for its invalidations to hold, and looks again at this interval. */
const LONGEST_ENDING = 5000;
const ENDING_INTERVAL = 100;
const BEHIND = 'invalidations that the store did not take are waiting to be replayed';

/**
 * Queues the invalidations that a backend could not take, or may have lost in a failover, and replays them. Until then
 * the backend is not trusted on the keys and tags that they name, and on those alone: on a Cluster the other nodes
 * carry on. It also frees the locks that this process may still hold, which only spares others the wait for a lease.
 */
export class InvalidationOutbox implements Backend {
  readonly announceReplaced: Backend['announceReplaced'];
  private readonly queue = new Map<Invalidation, { replaying?: Promise<void> }>();
  /** The partial clears that are in `queue`. */
  private readonly ranges = new Map<Invalidation, KeyRange>();
  /** By token. */
  private readonly locks = new Map<string, Address>();
  /** Kept only for a backend that can fail over. */
  private readonly recent: RecentInvalidations | undefined;
  private failovers = 0;
  private readonly listeners: ((message: Message) => void)[] = [];
  private readonly refusal = new CacheUnavailableError(BEHIND);
  private timer: Timer | undefined;
  /** Keeps a script that ends without closing alive for its queue. */
  private lingering: Timer | undefined;
  private isClosed = false;
  private hasWarnedOfLoss = false;

  constructor(
    private readonly backend: Backend,
    private readonly settings: { readonly clock: Clock; readonly logger: { warn(message: string): void } },
  ) {
    this.announceReplaced = backend.announceReplaced?.bind(backend);
    backend.onMessage((message) => {
      if (message.kind === 'health') void this.replayAll();
      this.publish(message);
    });
    if (!backend.onFailover) return;
    backend.onFailover((lastSeenAt) => this.repeatRecent(lastSeenAt));
    this.recent = new RecentInvalidations();
  }

  get timeout(): number {
    return this.backend.timeout;
  }

  get outageReason(): string | undefined {
    return this.backend.outageReason ?? (this.queue.size > 0 ? BEHIND : undefined);
  }

  onMessage(listener: (message: Message) => void): void {
    this.listeners.push(listener);
  }

  read(address: Address, known?: Entry): Promise<Entry | undefined> {
    return this.distrust('key', address.key) ?? this.backend.read(address, known);
  }

  isLocked(address: Address): Promise<boolean> {
    return this.backend.isLocked(address);
  }

  readTag(tag: string): Promise<string | undefined> {
    return this.distrust('tag', tag) ?? this.backend.readTag(tag);
  }

  markedAt(tag: string, held: string): Promise<number | undefined> {
    return this.distrust('tag', tag) ?? this.backend.markedAt(tag, held);
  }

  keepTag(tag: string, keepFor: number): Promise<TagState> {
    return this.distrust('tag', tag) ?? this.backend.keepTag(tag, keepFor);
  }

  claim(address: Address, request: ClaimRequest): Promise<Claim> {
    const refusal = this.distrust('key', address.key);
    if (refusal) return refusal;
    const mayArrive = this.backend.outageReason === undefined;
    const claiming = this.backend.claim(address, request);
    return mayArrive ? this.orReleaseLater(claiming, address, request.token) : claiming;
  }

  renew(address: Address, token: string, lease: number): Promise<void> {
    return this.backend.renew(address, token, lease);
  }

  commit(address: Address, token: string, fence: string, newEntry: NewEntry): Promise<boolean> {
    return this.distrust('key', address.key) ?? this.backend.commit(address, token, fence, newEntry);
  }

  release(address: Address, token: string, fence: string, outcome: LockOutcome): Promise<void> {
    return this.orReleaseLater(this.backend.release(address, token, fence, outcome), address, token);
  }

  holdPermits(name: string, request: PermitRequest): Promise<PermitGrant> {
    return this.backend.holdPermits(name, request);
  }

  add(address: Address, replaces: string, newEntry: NewEntry): Promise<boolean> {
    return this.distrust('key', address.key) ?? this.backend.add(address, replaces, newEntry);
  }

  change(address: Address, change: Change): Promise<void> {
    return this.orQueue(this.backend.change(address, change), `key ${address.key}`);
  }

  rotateFence(address: Address, keepFor: number): Promise<string> {
    return this.distrust('key', address.key) ?? this.backend.rotateFence(address, keepFor);
  }

  markTagStale(tag: string): Promise<void> {
    return this.orQueue(this.backend.markTagStale(tag), `tag ${tag}`);
  }

  invalidateTag(tag: string, memory?: number): Promise<void> {
    return this.orQueue(this.backend.invalidateTag(tag, memory), `tag ${tag}`);
  }

  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<void> {
    return this.orQueue(this.backend.clear(range, onProgress), range ? `range ${JSON.stringify(range)}` : 'all');
  }

  opened(): Promise<void> {
    return this.backend.opened();
  }

  /** Nobody else can replay this process's invalidations, so it waits for the end of a brief outage or a failover. */
  async close(): Promise<void> {
    const { clock, logger } = this.settings;
    const deadline = clock.now() + this.longestEnding;
    let areSafe;
    while (!(areSafe = await this.flush()) && clock.now() < deadline) {
      await new Promise<void>((resolve) => clock.after(ENDING_INTERVAL, resolve));
    }
    this.isClosed = true;
    for (const timer of [this.timer, this.lingering]) timer?.cancel();
    await this.backend.close();
    if (areSafe) return;
    const cause = this.queue.size > 0 ? 'the store never took' : 'a failover may undo';
    logger.warn(`Closing with invalidations that ${cause}. Their entries last until their ttl.`);
  }

  /** A store in this process ends with it. */
  private get longestEnding(): number {
    return this.timeout === Infinity ? 0 : LONGEST_ENDING;
  }

  /** Says whether every invalidation has reached a primary that is staying. */
  private async flush(): Promise<boolean> {
    await this.replayAll();
    const isAtRisk = this.recent?.isAnyAtRisk(this.settings.clock.now());
    const isStaying = !isAtRisk || ((await this.backend.confirmPrimary?.()) ?? true);
    return isStaying && this.queue.size === 0;
  }

  private distrust(kind: 'key' | 'tag', name: string): Promise<never> | undefined {
    if (this.queue.size === 0) return undefined;
    const key = kind === 'tag' ? keyInTag(name) : undefined;
    if (key !== undefined) return this.distrust('key', key);
    const isBehind =
      this.queue.has('all') ||
      this.queue.has(`${kind} ${name}`) ||
      (kind === 'key' && [...this.ranges.values()].some((range) => isInRange(name, range)));
    return isBehind ? Promise.reject(this.refusal) : undefined;
  }

  private orReleaseLater<T>(attempt: Promise<T>, address: Address, token: string): Promise<T> {
    attempt.catch(() => {
      if (this.locks.size < MAX_LOCKS) this.locks.set(token, address);
      this.replayIn(FIRST_REPLAY);
    });
    return attempt;
  }

  private async orQueue(attempt: Promise<void>, invalidation: Invalidation): Promise<void> {
    const { failovers } = this;
    try {
      await attempt;
      this.remember(invalidation, failovers);
    } catch (error) {
      this.enqueue(invalidation);
      if (this.queue.size > MAX_QUEUED) await this.makeRoom(invalidation);
      throw error;
    }
  }

  /** If there was a failover since it was sent, it may be the old primary that answered. */
  private remember(invalidation: Invalidation, failoversWhenSent: number): void {
    this.recent?.add(invalidation, this.settings.clock.now());
    if (this.failovers !== failoversWhenSent) this.enqueue(invalidation);
  }

  private repeatRecent(lastSeenAt: number): void {
    this.failovers++;
    const atRisk = this.recent?.atRisk(lastSeenAt);
    if (!atRisk) return this.clearInstead('A failover may have lost more invalidations than are kept');
    for (const invalidation of atRisk) this.enqueue(invalidation);
  }

  private enqueue(invalidation: Invalidation): void {
    if (this.isClosed) return this.warnOfLoss();
    this.lingering?.cancel();
    this.lingering = this.settings.clock.after(this.longestEnding, () => {});
    const clear = this.queue.get('all');
    // A clear that has yet to begin covers everything.
    if (clear && !clear.replaying) return;
    const wasEmpty = this.queue.size === 0;
    if (invalidation === 'all') for (const queued of [this.queue, this.ranges]) queued.clear();
    const range = rangeOf(invalidation);
    if (range) this.ranges.set(invalidation, range);
    this.queue.set(invalidation, {});
    this.replayIn(FIRST_REPLAY);
    if (wasEmpty) this.publish({ kind: 'health' });
    if (this.ranges.size > MAX_RANGES)
      this.clearInstead(`More than ${MAX_RANGES} partial clears are waiting for the store`);
  }

  private warnOfLoss(): void {
    if (this.hasWarnedOfLoss) return;
    this.hasWarnedOfLoss = true;
    this.settings.logger.warn('An invalidation came after shutdown and is lost. Its entries last until their ttl.');
  }

  /** A full store takes the delete at once, so only one that takes nothing is cleared. */
  private async makeRoom(invalidation: Invalidation): Promise<void> {
    await this.replay(invalidation);
    if (this.queue.has(invalidation) && this.queue.size > MAX_QUEUED) {
      this.clearInstead(`More than ${MAX_QUEUED} invalidations are waiting for the store`);
    }
  }

  private clearInstead(cause: string): void {
    if (!this.queue.has('all')) this.settings.logger.warn(`${cause}, so the whole namespace will be cleared.`);
    this.enqueue('all');
  }

  private async replayAll(): Promise<void> {
    await Promise.allSettled([
      ...Array.from(this.queue.keys(), (invalidation) => this.replay(invalidation)),
      ...Array.from(this.locks, async ([token, address]) => {
        await this.backend.release(address, token, '', 'abandoned');
        // A backend need not send a process its own messages.
        if (this.locks.delete(token)) this.publish({ kind: 'ended', id: address.id, outcome: 'abandoned' });
      }),
    ]);
    if (this.queue.size + this.locks.size > 0) this.replayIn(REPLAY_INTERVAL);
  }

  /** Joins the replay that is under way, if there is one. Never rejects. */
  private async replay(invalidation: Invalidation): Promise<void> {
    const { failovers } = this;
    const queued = this.queue.get(invalidation);
    if (!queued) return;
    await (queued.replaying ??= replayOn(this.backend, invalidation).then(
      () => {
        this.remember(invalidation, failovers);
        // One that was queued again in the meantime is a later invalidation, and needs a replay of its own.
        if (this.queue.get(invalidation) !== queued) return;
        this.queue.delete(invalidation);
        this.ranges.delete(invalidation);
        if (this.queue.size > 0) return;
        this.lingering?.cancel();
        this.publish({ kind: 'health' });
      },
      () => (queued.replaying = undefined),
    ));
  }

  private replayIn(delay: number): void {
    if (this.timer || this.isClosed) return;
    this.timer = this.settings.clock.after(delay, () => {
      this.timer = undefined;
      void this.replayAll();
    });
    this.timer.unref();
  }

  private publish(message: Message): void {
    for (const listener of this.listeners) listener(message);
  }
}
