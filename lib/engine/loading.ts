import { CacheError, CacheUnavailableError } from '../errors.js';
import { type Answer, EVERYONE, type Loaded } from './answer.js';
import { ABSENT, type Call } from './call.js';
import type { Moment } from './changes.js';
import { Copy } from './copy.js';
import { prepare, type Storable } from './drafts.js';
import type { Lease, Leases } from './leases.js';
import type { Seat } from './loads.js';
import type { Parts } from './parts.js';
import { type Draft, type Ending, entryOf, lifetimeOf, type Notice, outdatesEntry, type Stamp } from './store.js';
import { areCurrent, stamp, wasOvertaken } from './tags.js';

/** One key's way from a granted claim to its commit. Without a lease, in an outage, the value stays in this process. */
export class Loading {
  private stamps: readonly Stamp[] = [];
  private begun!: Moment;
  private ending: Ending = 'overtaken';
  /** Unless a commit proves more, the result is only for those who arrived before the load began. */
  private askedAt = 0;
  private isUnshared = false;

  constructor(
    private readonly parts: Parts,
    private readonly leases: Leases,
    private readonly call: Call,
    private readonly tags: readonly string[],
    private lease: Lease | undefined,
  ) {}

  async run(seat: Seat): Promise<Answer> {
    const { call, parts } = this;
    try {
      if (this.lease && this.tags.length > 0) await this.stampTags(this.lease);
      this.begun = parts.changes.moment();
      this.askedAt = this.begun.order;
      const result = await this.load(seat);
      const outcome = this.isUnshared ? 'unstored' : this.ending;
      parts.telemetry.record(call, { type: 'load', outcome, duration: seat.duration });
      return { result, askedAt: this.askedAt, leader: call };
    } finally {
      for (const tag of this.tags) parts.notices.off(tag, this.hearOfTag);
      if (this.lease && this.ending !== 'stored') await this.leases.release(this.lease, this.ending);
      if (outdatesEntry(this.ending)) parts.local.update(call, undefined, parts.changes.next());
      if (this.ending !== 'failed' && this.ending !== 'overtaken') parts.failures.forget(call.address.id);
    }
  }

  private async stampTags(lease: Lease): Promise<void> {
    const { store, settings, notices } = this.parts;
    try {
      this.stamps = (await stamp(store, this.tags, this.call.policy.timeout + settings.lease)).stamps;
      for (const tag of this.tags) notices.on(tag, this.hearOfTag);
    } catch (error) {
      this.parts.carryOn(error);
      void this.leases.release(lease, 'overtaken');
      this.lease = undefined;
    }
  }

  /** Frees the lock of a load that is overtaken. The notice may be of an invalidation before the load, so it checks. */
  private readonly hearOfTag = (notice: Notice): void => {
    const { lease } = this;
    if (notice.kind !== 'tag' || !lease) return;
    areCurrent(
      this.parts.store,
      this.stamps.filter(([tag]) => tag === notice.tag),
    ).then(
      (isCurrent) => (isCurrent ? undefined : this.leases.release(lease, 'overtaken')),
      () => {},
    );
  };

  private async load(seat: Seat): Promise<Loaded> {
    let value: unknown;
    let prepared;
    try {
      value = await seat.load();
    } catch (error) {
      return this.isFailure(error)
        ? this.fail(error)
        : this.end('answered', { kind: 'error', error, isFailure: false });
    }
    if (value === ABSENT) return this.end('answered', { kind: 'absent' });
    try {
      prepared = prepare(this.parts, this.call, value, this.tags, seat.duration);
    } catch (error) {
      return this.fail(error);
    }
    if (prepared.kind === 'refused') {
      const { error } = prepared;
      return this.end('unstored', error ? { kind: 'error', error, isFailure: false } : { kind: 'own', value });
    }
    if (prepared.kind === 'unstored') this.ending = 'unstored';
    else await this.commit(prepared);
    return { kind: 'value', snapshot: prepared.snapshot };
  }

  private fail(error: unknown): Loaded {
    this.parts.failures.record(this.call, error, this.begun.order, this.tags);
    this.parts.telemetry.record(this.call, { type: 'failure', error });
    this.askedAt = EVERYONE;
    return this.end('failed', { kind: 'error', error, isFailure: true });
  }

  private isFailure(error: unknown): boolean {
    const { policy, self } = this.call;
    // A time-out says nothing about the data, whatever a policy written for the origin's errors makes of it.
    if (error instanceof CacheError) return true;
    try {
      return Boolean(policy.isFailure.call(self, error));
    } catch {
      this.parts.telemetry.warnOnce(`${policy.name}: "isFailure" threw, so the load's error counts as a failure.`);
      return true;
    }
  }

  /**
   * The fence and the tags decide, not the lock:
   * 1. this load reads a row; 2. another process changes the row and invalidates; 3. this load ends, with the old row.
   */
  private async commit(storable: Storable): Promise<void> {
    const { lease, parts } = this;
    const asked = parts.changes.moment();
    if (!lease) return this.keepUnshared(storable, asked);
    let { draft } = storable;
    try {
      if (storable.tags.length > 0) {
        const stamped = await stamp(parts.store, storable.tags, lifetimeOf(draft) + parts.settings.lease);
        if (wasOvertaken(this.stamps, stamped, this.begun, parts.changes)) return;
        draft = { ...draft, stamps: stamped.stamps };
      }
      if (!(await this.leases.commit(lease, draft))) return;
      this.ending = 'stored';
      this.askedAt = asked.order;
      this.keep(storable, draft, asked);
    } catch (error) {
      if (!(error instanceof CacheUnavailableError)) throw error;
      this.keepUnshared(storable, asked);
    }
  }

  /** With no store to ask, only the invalidations that this process knows of can overtake the load. */
  private keepUnshared(storable: Storable, ended: Moment): void {
    const { changes, failures } = this.parts;
    if (changes.since(this.begun.order, this.call.address.key, storable.tags)) return;
    this.isUnshared = true;
    this.askedAt = EVERYONE;
    this.keep(storable, storable.draft, { order: changes.next(), time: ended.time });
    failures.forget(this.call.address.id);
  }

  private keep({ snapshot }: Storable, draft: Draft, asked: Moment): void {
    this.parts.local.update(this.call, new Copy(entryOf(draft, asked.time), snapshot, asked), asked.order);
  }

  private end(ending: Ending, loaded: Loaded): Loaded {
    this.ending = ending;
    return loaded;
  }
}
