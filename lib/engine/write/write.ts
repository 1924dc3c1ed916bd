import { CacheUnavailableError } from '../../errors.js';
import { type Address, isInRange, keptAddress, type KeyRange } from '../../policy/address.js';
import type { Backend, ClearProgress } from '../../protocol/backend.js';
import { entryOf, type NewEntry, type TagVersion } from '../../protocol/entry.js';
import type { Message } from '../../protocol/message.js';
import { nonce } from '../../support/nonce.js';
import { WaitGroup } from '../../support/wait-group.js';
import type { Snapshot } from '../../values/encoding/snapshot.js';
import type { Health } from '../common/health.js';
import { CachedEntry } from '../common/cached-entry.js';
import type { InvalidationLog, Timestamp } from '../common/invalidation-log.js';
import type { LocalTier } from '../lookup/local-tier.js';
import type { Lookups } from '../lookup/lookup.js';
import type { EntryFactory } from '../common/new-entry.js';
import type { CacheRequest } from '../common/request.js';
import { type Tags, tagsFor } from '../common/tags.js';
import type { Telemetry } from '../common/telemetry.js';
import { eventOf, type Write } from './write-event.js';
import type { WriteOrder } from './write-order.js';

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
  /** One for each long list of keys that is under way. It sends the list's change of a key ahead of its slice. */
  private readonly longLists = new Set<(key: string) => void>();

  constructor(
    private readonly backend: Backend,
    private readonly entries: EntryFactory,
    private readonly tags: Tags,
    private readonly lookups: Lookups,
    private readonly local: LocalTier,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly telemetry: Telemetry,
    private readonly order: WriteOrder,
    /** Tells this process of its own invalidation, once that has ended. */
    private readonly onMessage: (message: Message) => void,
  ) {}

  delete(addresses: readonly Address[]): Promise<WriteResult> {
    return this.changeEach('delete', addresses.map(keptAddress));
  }

  markStale(addresses: Address | readonly Address[]): Promise<WriteResult> {
    return this.changeEach('markStale', [addresses].flat().map(keptAddress));
  }

  invalidateTags(tags: readonly string[]): Promise<WriteResult> {
    const memoryOf = this.tags.memoriesOf(tags);
    return this.invalidate({ operation: 'invalidateTags', tags }, tags.map(tagMessage), () =>
      allEnded(tags.map((tag) => this.order.changeTag(tag, () => this.backend.invalidateTag(tag, memoryOf(tag))))),
    );
  }

  markTagsStale(tags: readonly string[]): Promise<WriteResult> {
    return this.invalidate({ operation: 'markTagsStale', tags }, tags.map(tagMessage), () =>
      allEnded(tags.map((tag) => this.order.changeTag(tag, () => this.backend.markTagStale(tag)))),
    );
  }

  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<WriteResult> {
    const covers = (key: string): boolean => !range || isInRange(key, range);
    return this.invalidate({ operation: 'clear', range }, [{ kind: 'all', range }], () =>
      this.order.clear(covers, () => this.backend.clear(range, onProgress)),
    );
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
    const address = keptAddress(request.address);
    const ready = Promise.resolve(this.prepare(address, created.entry));
    // Its turn may come after it has failed.
    ready.catch(() => {});
    const earlier = this.order.beforeLooking(address.key);
    const isAdded = await this.order.keys.run(address.key, 'add', async () => {
      if (earlier) await earlier;
      const found = await this.order.noteLook(this.lookups.read(request, address));
      if (found.entry?.isFresh(this.log.timestamp().time) && !found.entry.isNotFound) return false;
      const newEntry = await ready;
      return newEntry !== undefined && this.backend.add(address, found.id, newEntry);
    });
    this.local.drop(address.id);
    if (isAdded) this.telemetry.invalidate(() => eventOf({ operation: 'set', addresses: [address] }, 'done'));
    return isAdded;
  }

  private changeEach(kind: 'delete' | 'markStale', addresses: readonly Address[]): Promise<WriteResult> {
    const send = (address: Address): Promise<void> =>
      kind === 'delete'
        ? this.order.keys.run(address.key, 'replace', () => this.backend.change(address, { kind }))
        : this.order.keys.run(address.key, kind, () => this.backend.change(address, { kind, newId: nonce() }));
    const sentAhead = new Map<string, Promise<void>>();
    let byKey: Map<string, Address> | undefined;
    const sendAhead = (key: string): void => {
      const address = (byKey ??= new Map(addresses.map((each) => [each.key, each]))).get(key);
      if (address && !sentAhead.has(key))
        sentAhead
          .set(key, send(address))
          .get(key)!
          .catch(() => {});
    };
    return this.tolerate({ operation: kind, addresses }, async () => {
      if (addresses.length > KEYS_PER_SLICE) this.longLists.add(sendAhead);
      const slices: Promise<void>[] = [];
      for (let start = 0; start < addresses.length; start += KEYS_PER_SLICE) {
        const slice = addresses.slice(start, start + KEYS_PER_SLICE);
        const changing = this.announce(slice.map(keyMessage), () =>
          allEnded(slice.map((address) => sentAhead.get(address.key) ?? send(address))),
        );
        slices.push(changing);
        await changing.catch(() => {});
      }
      this.longLists.delete(sendAhead);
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
    const address = keptAddress(request.address);
    let isLatest = false;
    const result = await this.invalidate(
      { operation: 'set', addresses: [address] },
      [keyMessage(address)],
      async () => {
        const calledSeq = this.log.next();
        try {
          await this.replace(address, entry, precondition);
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
      this.local.update(
        address,
        new CachedEntry(address, entryOf(entry, asked.time), snapshot, asked, false),
        asked.seq,
      );
    }
    return result;
  }

  /** A write that is superseded would have removed the fence, so a `set` that needs it deletes. */
  private replace(address: Address, entry: NewEntry, precondition?: Precondition): Promise<void> {
    const fence = precondition?.fence;
    const prepared = this.prepare(address, entry, precondition);
    const ready = prepared instanceof Promise ? prepared.catch(() => undefined) : prepared;
    return this.order.keys.run(address.key, 'replace', async (hasSuperseded) => {
      const newEntry = ready instanceof Promise ? await ready : ready;
      const isStored = newEntry && !(hasSuperseded && fence !== undefined);
      return this.backend.change(address, isStored ? { kind: 'set', newEntry, fence } : { kind: 'delete' });
    });
  }

  /** The entry as the store is to have it, after the writes that were called before; `undefined` if it is overtaken. */
  private prepare(
    { key }: Address,
    entry: NewEntry,
    precondition?: Precondition,
  ): NewEntry | Promise<NewEntry | undefined> {
    for (const sendAhead of this.longLists) sendAhead(key);
    const { tagVersions = [], begun } = precondition ?? {};
    const tags = entry.tagVersions.map(([tag]) => tag);
    const earlier = this.order.beforeStoring(key, tags);
    if (tags.length === 0) return earlier?.then(() => this.entries.packed(entry)) ?? this.entries.packed(entry);
    const read = (): Promise<NewEntry | undefined> => this.tags.reread(entry, tagVersions, begun);
    const reading = earlier?.then(read) ?? read();
    this.order.noteRead(tags, reading);
    return reading.then((tagged) => tagged && this.entries.packed(tagged));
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
