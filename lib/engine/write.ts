import { CacheUnavailableError } from '../errors.js';
import type { Address, KeyRange } from '../policy/address.js';
import type { Backend, Change, ClearProgress } from '../protocol/backend.js';
import { entryOf, type NewEntry, type TagVersion } from '../protocol/entry.js';
import type { Message } from '../protocol/message.js';
import { nonce } from '../support/nonce.js';
import { WaitGroup } from '../support/wait-group.js';
import type { Snapshot } from '../values/snapshot.js';
import type { Health } from './health.js';
import { CachedEntry } from './local/cached-entry.js';
import type { InvalidationLog, Timestamp } from './local/invalidation-log.js';
import type { LocalTier } from './local/local-tier.js';
import type { Lookups } from './local/lookup.js';
import type { EntryFactory } from './new-entry.js';
import type { CacheRequest } from './request.js';
import { type Tags, tagsFor } from './tags.js';
import type { Telemetry } from './telemetry.js';
import { eventOf, type Write } from './write-event.js';

/** Keys are changed this many at a time, so that a long list takes neither the heap nor the event loop. */
const KEYS_PER_SLICE = 1000;

/** `'done'` if it has reached the store; `'queued'` if it will, once an outage has ended or a transaction committed. */
export type WriteResult = 'done' | 'queued';

/** How a key and its tags stood before a write to the origin began. */
export interface Precondition {
  readonly fence: string;
  readonly tagVersions: readonly TagVersion[];
  readonly begun: Timestamp;
}

/** Changes the store on a user's word, rather than from a load. */
export class Writer {
  readonly pending = new WaitGroup();
  /** By key, the last change that is waiting to be sent. */
  private readonly unsent = new Map<string, Promise<Change>>();
  /** The changes that could not be sent at once, until they end. */
  private readonly delayed = new Set<Promise<void>>();

  constructor(
    private readonly backend: Backend,
    private readonly entries: EntryFactory,
    private readonly tags: Tags,
    private readonly lookups: Lookups,
    private readonly local: LocalTier,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly telemetry: Telemetry,
    /** Tells this process of its own invalidation, once that has ended. */
    private readonly onMessage: (message: Message) => void,
  ) {}

  delete(addresses: readonly Address[]): Promise<WriteResult> {
    return this.changeEach('delete', addresses);
  }

  markStale(addresses: Address | readonly Address[]): Promise<WriteResult> {
    return this.changeEach('markStale', [addresses].flat());
  }

  invalidateTags(tags: readonly string[]): Promise<WriteResult> {
    return this.invalidate({ operation: 'invalidateTags', tags }, tags.map(tagMessage), () =>
      allEnded(tags.map((tag) => this.backend.invalidateTag(tag))),
    );
  }

  markTagsStale(tags: readonly string[]): Promise<WriteResult> {
    return this.invalidate({ operation: 'markTagsStale', tags }, tags.map(tagMessage), () =>
      allEnded(tags.map((tag) => this.backend.markTagStale(tag))),
    );
  }

  /** Local copies outside the range are read from the store again: the first release knows no narrower message. */
  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<WriteResult> {
    return this.invalidate({ operation: 'clear', range }, [{ kind: 'all' }], async () => {
      // 1. a `set` is being compressed; 2. this clear is called, and ends; 3. the `set` is sent.
      if (this.delayed.size > 0) await Promise.allSettled(this.delayed);
      return this.backend.clear(range, onProgress);
    });
  }

  /**
   * For a `set` of what a write to the origin will give; `undefined` in an outage. Of two such writes that overlap, the
   * cache can't tell which the origin took last: 1. A begins; 2. B begins, and takes the fence from A; 3. they write, in
   * either order; 4. A deletes, which removes B's value if B has ended, and else B's fence.
   */
  async prepareSet({ address, policy }: CacheRequest, tags: readonly string[]): Promise<Precondition | undefined> {
    try {
      const [fence, tagVersions] = await Promise.all([
        this.backend.rotateFence(address, policy.timeout),
        this.tags.read(tags, policy.timeout),
      ]);
      return { fence, tagVersions, begun: this.log.timestamp() };
    } catch (error) {
      if (error instanceof CacheUnavailableError) return undefined;
      throw error;
    }
  }

  /** Whatever keeps the new value from being stored, such as a `precondition` that no longer holds, the old one goes. */
  async set(request: CacheRequest, value: unknown, precondition?: Precondition): Promise<WriteResult> {
    let created;
    try {
      created = this.create(request, value, precondition);
    } catch (error) {
      await this.delete([request.address]);
      throw error;
    }
    return created
      ? this.store(request, created.entry, created.snapshot, precondition)
      : this.delete([request.address]);
  }

  async add(request: CacheRequest, value: unknown): Promise<boolean> {
    const created = this.create(request, value);
    if (!created) return false;
    const found = await this.lookups.read(request);
    if (found.entry?.isFresh(this.log.timestamp().time) && !found.entry.isNotFound) return false;
    const tagged = await this.tags.reread(created.entry, []);
    const isAdded =
      tagged !== undefined && (await this.backend.add(request.address, found.id, await this.entries.packed(tagged)));
    this.lookups.forget(request);
    if (isAdded) this.telemetry.invalidate(() => eventOf({ operation: 'set', addresses: [request.address] }, 'done'));
    return isAdded;
  }

  private changeEach(kind: 'delete' | 'markStale', addresses: readonly Address[]): Promise<WriteResult> {
    return this.tolerate({ operation: kind, addresses }, async () => {
      const slices: Promise<void>[] = [];
      for (let start = 0; start < addresses.length; start += KEYS_PER_SLICE) {
        const slice = addresses.slice(start, start + KEYS_PER_SLICE);
        const changing = this.announce(slice.map(keyMessage), () =>
          allEnded(
            slice.map((address) => this.change(address, kind === 'delete' ? { kind } : { kind, newId: nonce() })),
          ),
        );
        slices.push(changing);
        await changing.catch(() => {});
      }
      await allEnded(slices);
    });
  }

  private create(
    request: CacheRequest,
    value: unknown,
    precondition?: Precondition,
  ): { entry: NewEntry; snapshot: Snapshot } | undefined {
    const tags = precondition?.tagVersions.map(([tag]) => tag) ?? tagsFor(request);
    const result = this.entries.begin(request, value, { tags }).finish();
    if (result.kind === 'uncacheable' && result.error) throw result.error;
    return result.storable && { entry: result.storable.newEntry, snapshot: result.storable.snapshot };
  }

  private async store(
    request: CacheRequest,
    entry: NewEntry,
    snapshot: Snapshot,
    precondition?: Precondition,
  ): Promise<WriteResult> {
    const { address } = request;
    let isLatest = false;
    const result = await this.invalidate(
      { operation: 'set', addresses: [address] },
      [keyMessage(address)],
      async () => {
        const calledSeq = this.log.next();
        try {
          await this.change(address, this.setting(entry, precondition));
        } finally {
          isLatest = !this.log.isInvalidated(
            calledSeq,
            address.key,
            entry.tagVersions.map(([tag]) => tag),
          );
        }
      },
    );
    if (result === 'queued' && isLatest && !precondition) {
      const asked = this.log.timestamp();
      const copy = new CachedEntry(entryOf(entry, asked.time), snapshot, asked);
      copy.isInStore = false;
      this.local.update(request, copy, asked.seq);
    }
    return result;
  }

  private setting(entry: NewEntry, precondition?: Precondition): Change | Promise<Change> {
    const { fence, tagVersions = [], begun } = precondition ?? {};
    const changeOf = (newEntry: NewEntry): Change => ({ kind: 'set', newEntry, fence });
    const pack = (tagged: NewEntry): Change | Promise<Change> => {
      const packed = this.entries.packed(tagged);
      return packed instanceof Promise ? packed.then(changeOf) : changeOf(packed);
    };
    if (entry.tagVersions.length === 0) return pack(entry);
    const tagging = this.tags.reread(entry, tagVersions, begun).catch(() => undefined);
    return tagging.then((tagged) => (tagged ? pack(tagged) : { kind: 'delete' }));
  }

  /** Changes to a key reach the store in the order of their calls, though a `set` must first read its tags, or be compressed. */
  private async change(address: Address, change: Change | Promise<Change>): Promise<void> {
    const earlier = this.unsent.get(address.key);
    if (!earlier && !(change instanceof Promise)) return this.backend.change(address, change);
    const turn = Promise.resolve(earlier).then(() => change);
    this.unsent.set(address.key, turn);
    const changing = turn.then((ready) => {
      if (this.unsent.get(address.key) === turn) this.unsent.delete(address.key);
      return this.backend.change(address, ready);
    });
    this.delayed.add(changing);
    return changing.finally(() => this.delayed.delete(changing));
  }

  private invalidate(write: Write, messages: readonly Message[], apply: () => Promise<void>): Promise<WriteResult> {
    return this.tolerate(write, () => this.announce(messages, apply));
  }

  /** This process hears of it twice: at once, and when it is done, for what was read from the store in between. */
  private async announce(messages: readonly Message[], apply: () => Promise<void>): Promise<void> {
    for (const message of messages) this.log.record(message);
    try {
      await apply();
    } finally {
      for (const message of messages) this.onMessage(message);
    }
  }

  /** What an outage refuses is in the outbox. */
  private async tolerate(write: Write, apply: () => Promise<void>): Promise<WriteResult> {
    let result: WriteResult = 'queued';
    this.pending.add();
    try {
      await apply();
      result = 'done';
    } catch (error) {
      this.health.rethrowUnlessOutage(error);
      if (this.health.isClosed) {
        this.telemetry.warnOnce('An invalidation came after shutdown and is lost. Its entries last until their ttl.');
      }
    } finally {
      this.telemetry.invalidate(() => eventOf(write, result));
      this.pending.done();
    }
    return result;
  }
}

function keyMessage({ key }: Address): Message {
  return { kind: 'key', key };
}

function tagMessage(tag: string): Message {
  return { kind: 'tag', tag };
}

/** Waits for every part, so that each is either done or queued, and then rejects if any was refused. */
async function allEnded(parts: readonly Promise<void>[]): Promise<void> {
  const refused = (await Promise.allSettled(parts)).find((part) => part.status === 'rejected');
  if (refused) throw refused.reason;
}
