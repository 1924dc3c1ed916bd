import { CacheUnavailableError } from '../../errors.js';
import { type Address, keyInTag, type KeyRange, keyTagOf } from '../../policy/address.js';
import type { Backend, Change, Claim, ClaimRequest, ClearProgress, TagState } from '../../protocol/backend.js';
import type { Entry, NewEntry } from '../../protocol/entry.js';
import { type LockOutcome, type Message, outdatesEntry } from '../../protocol/message.js';
import { park, PARKED_FROM } from '../../protocol/parked.js';
import type { PermitGrant, PermitRequest } from '../../protocol/permits.js';
import { systemClock } from '../../support/clock.js';
import { nonce } from '../../support/nonce.js';
import { WaitGroup } from '../../support/wait-group.js';
import { StoreBoard } from './board.js';
import { Channel } from './channel.js';
import { clear } from './clear.js';
import { TIMEOUTS_UNTIL_OVERDUE } from './deadlines.js';
import { Layout, type Place } from './layout.js';
import { ASK_WITHIN, holdPermits } from './permits.js';
import type { CacheRecord } from './record.js';
import { Records, type Step } from './records.js';
import * as steps from './steps.js';
import { StoreConnection, type StoreSettings } from './store-connection.js';
import { TagRecords } from './tag-records.js';

/** A lock whose end no message will announce is asked about after this long, or up to twice that. */
const POLL_INTERVAL = 50;
/** The new guard of a key's versions lasts this long, unless the entry that is written under it extends that. */
const NEW_GUARD_TTL = 600_000;
/** A `set` or `add` that has met no other write gets this much longer, for it may be queued among thousands. */
const LONGEST_QUEUE = 30_000;

/** The settings that only a simulation replaces. */
export const SYSTEM: Pick<StoreSettings, 'clock' | 'wallTime' | 'defer' | 'random'> = {
  clock: systemClock,
  wallTime: () => Date.now(),
  defer: (run) => void setImmediate(run),
  random: () => Math.random(),
};

/** The lock-and-fence protocol over any `CacheStore`. A key's entry, lock and fence are one record, changed as one. */
export class GenericBackend implements Backend {
  readonly connection: StoreConnection;
  readonly layout: Layout;
  readonly records: Records;
  readonly board: StoreBoard | undefined;
  private readonly tags: TagRecords;
  private readonly channel: Channel;
  private readonly opening: Promise<void>;
  private readonly listeners: ((message: Message) => void)[] = [];
  private readonly pending = new WaitGroup();
  /** By key or tag, the last change that is under way. A read that was asked for after it waits for it. */
  private readonly changing = { key: new Map<string, Promise<unknown>>(), tag: new Map<string, Promise<unknown>>() };

  constructor(private readonly settings: StoreSettings) {
    const { store, namespace, clock } = settings;
    const publish = (message: Message): void => this.listeners.forEach((listener) => listener(message));
    const layout = (this.layout = new Layout(namespace, store.list !== undefined));
    const connection = (this.connection = new StoreConnection(settings, () => layout.probe(), {
      onHealth: () => publish({ kind: 'health' }),
      onConnect: () => this.channel.listen(),
      read: () => this.board?.look(),
      onHeartbeat: () => this.channel.onHeartbeat(),
    }));
    this.records = new Records(connection);
    this.tags = new TagRecords(this.records, layout, clock, connection.serverClock, store.now !== undefined);
    this.channel = new Channel(layout.channel, connection, settings, publish);
    if (!connection.isInProcess) this.board = new StoreBoard(store, this.records, layout, this.channel, publish);
    this.opening = connection.open();
    // A module that is never initialised doesn't ask, and learns of it as an outage.
    this.opening.catch(() => {});
  }

  get outageReason(): string | undefined {
    return this.connection.outageReason;
  }

  get timeout(): number {
    return this.settings.timeout;
  }

  onMessage(listener: (message: Message) => void): void {
    this.listeners.push(listener);
  }

  read(address: Address, known?: Entry): Promise<Entry | undefined> {
    const place = this.layout.key(address);
    const read = (): Promise<Entry | undefined> =>
      known ? this.confirm(place, known) : this.records.read(place, this.localEntryOf);
    return this.changing.key.get(address.key)?.then(read) ?? read();
  }

  isLocked(address: Address): Promise<boolean> {
    return this.records.read(this.layout.key(address), ({ lock }) => lock !== undefined);
  }

  readTag(tag: string): Promise<string | undefined> {
    const key = keyInTag(tag);
    const changing = key === undefined ? this.changing.tag.get(tag) : this.changing.key.get(key);
    return changing?.then(() => this.tags.read(tag)) ?? this.tags.read(tag);
  }

  markedAt(tag: string, held: string): Promise<number | undefined> {
    return this.tags.markedAt(tag, held);
  }

  keepTag(tag: string, keepFor: number): Promise<TagState> {
    return this.tags.keep(tag, keepFor);
  }

  async claim(address: Address, request: ClaimRequest): Promise<Claim> {
    const claim = await this.update(address, (record) => steps.claim(record, request));
    if (claim.kind === 'entry') return { kind: 'entry', entry: this.localEntryOf(claim)! };
    if (claim.kind === 'granted' || this.channel.isListening) return claim;
    return { kind: 'busy', retryIn: Math.min(claim.retryIn, this.pollInterval()) };
  }

  renew(address: Address, token: string, lease: number): Promise<void> {
    return this.update(address, (record) => steps.renew(record, token, lease));
  }

  async commit(address: Address, token: string, fence: string, newEntry: NewEntry): Promise<boolean> {
    const outcome = await this.update(address, (record) => steps.commit(record, token, fence, newEntry));
    if (outcome) void this.channel.send({ kind: 'ended', id: address.id, outcome });
    return outcome === 'stored';
  }

  async release(address: Address, token: string, fence: string, outcome: LockOutcome): Promise<void> {
    const outdatedFence = outdatesEntry(outcome) ? fence : undefined;
    if (await this.update(address, (record) => steps.release(record, token, outdatedFence))) {
      void this.channel.send({ kind: 'ended', id: address.id, outcome });
    }
  }

  async holdPermits(name: string, request: PermitRequest): Promise<PermitGrant> {
    const { granted, due } = await holdPermits(this, name, request, this.connection.now());
    for (const id of due) void this.channel.send({ kind: 'ended', id, outcome: 'abandoned' });
    const mustPoll = granted < request.wanted && !this.channel.isListening;
    return { granted, retryIn: mustPoll ? this.pollInterval() : ASK_WITHIN };
  }

  async add(address: Address, replaces: string, newEntry: NewEntry): Promise<boolean> {
    const isLate = this.deadline();
    const isAdded = await this.update(address, (record) => steps.add(record, replaces, newEntry, isLate(record)));
    if (isAdded === 'late') throw new CacheUnavailableError(`the value did not reach ${this.connection.name} in time`);
    if (isAdded) void this.channel.send({ kind: 'ended', id: address.id, outcome: 'stored' });
    return isAdded;
  }

  change(address: Address, change: Change): Promise<void> {
    const { key, version } = address;
    const changing =
      version && change.kind !== 'delete' ? this.changeVersion(address, change) : this.changePlain(key, change);
    // The key's tag goes last: 1. it goes; 2. a load takes its next version, and reads the old entry; 3. that goes.
    return this.announce(
      { kind: 'key', key },
      changing.then(() => this.tags.end(keyTagOf(key))),
    );
  }

  rotateFence({ key }: Address, keepFor: number): Promise<string> {
    const fence = nonce();
    return this.update({ key, version: '' }, (record) => (record.setToken(fence, keepFor), fence));
  }

  invalidateTag(tag: string): Promise<void> {
    return this.announce({ kind: 'tag', tag }, this.tags.advance(tag, false));
  }

  markTagStale(tag: string): Promise<void> {
    return this.announce({ kind: 'tag', tag }, this.tags.advance(tag, true));
  }

  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<void> {
    const { settings, connection, records, layout } = this;
    return this.announce({ kind: 'all', range }, clear(settings.store, connection, records, layout, range, onProgress));
  }

  async opened(): Promise<void> {
    try {
      await this.opening;
    } catch (error) {
      // Nest closes nothing when a boot fails.
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    await this.pending.wait();
    await this.channel.close();
    await this.connection.close();
  }

  private pollInterval(): number {
    return POLL_INTERVAL * (1 + this.settings.random());
  }

  private async confirm(place: Place, known: Entry): Promise<Entry | undefined> {
    const head = await this.records.read(place, this.localEntryOf, true);
    if (head?.id === known.id) return known;
    // No value has an empty text, so that shows that the store has left it out.
    return head?.text === '' ? this.records.read(place, this.localEntryOf) : head;
  }

  private changePlain(key: string, change: Change): Promise<unknown> {
    const isLate = this.deadline();
    return Promise.all([
      this.update({ key, version: '' }, (record) => {
        const isOvertaken = change.kind === 'set' && (change.fence ?? record.token) !== record.token;
        steps.apply(record, isOvertaken || isLate(record) ? undefined : change, record.entry);
      }),
      this.records.update(this.layout.versions(key), (guard) => guard.replace(undefined)),
    ]);
  }

  /**
   * Gives the key's versions a new guard, and writes the entry under that one or not at all, so any later change ends it.
   * A fence is checked after that: 1. the fence holds; 2. a later write takes it, and stores; 3. this one replaces the guard.
   */
  private async changeVersion(address: Address, change: Exclude<Change, { kind: 'delete' }>): Promise<void> {
    const { key } = address;
    const isLate = this.deadline();
    const fence = change.kind === 'set' ? change.fence : undefined;
    const guardToken = nonce();
    const rotating = this.records.update(this.layout.versions(key), (guard) => {
      const { token } = guard;
      guard.setToken(isLate(guard) ? nonce() : guardToken, NEW_GUARD_TTL);
      return token;
    });
    if (fence !== undefined) await rotating;
    const [oldGuardToken, { plainFence, generation }] = await Promise.all([
      rotating,
      this.update({ key, version: '' }, (record, { tokens }) => {
        const { token } = record;
        record.replace(undefined);
        return { plainFence: token, generation: tokens[0] };
      }),
    ]);
    if ((fence ?? plainFence) !== plainFence) return;
    await this.update(address, (record, { tokens, stored }) => {
      if (tokens.at(-1) !== guardToken || isLate(record)) return;
      // A clear since the fence was checked.
      if (fence !== undefined && generation !== undefined && tokens[0] !== generation) return;
      const wasValid = stored.under === tokens.with(-1, oldGuardToken).join(' ');
      steps.apply(record, change, wasValid ? stored.entry : undefined);
    });
  }

  /**
   * 1. a `set` is held up; 2. another process changes the key, and is told that this is done; 3. the `set` finds another
   * version, and tries again. If it had not yet read the record, or there was none to delete, it can't tell.
   */
  private deadline(): (record: CacheRecord) => boolean {
    const { clock, timeout } = this.settings;
    const deadline = clock.now() + TIMEOUTS_UNTIL_OVERDUE * timeout;
    return ({ isContested }) => clock.now() > deadline + (isContested ? 0 : LONGEST_QUEUE);
  }

  private async update<T>(address: Pick<Address, 'key' | 'version'>, step: Step<T>): Promise<T> {
    this.pending.add();
    try {
      return await this.records.update(this.layout.key(address), step);
    } finally {
      this.pending.done();
    }
  }

  private async announce(message: Message, changing: Promise<unknown>): Promise<void> {
    const name = message.kind === 'key' ? message.key : message.kind === 'tag' ? message.tag : undefined;
    const latest = message.kind === 'key' ? this.changing.key : this.changing.tag;
    const ended = changing.catch(() => {});
    if (name !== undefined) latest.set(name, ended);
    this.pending.add();
    try {
      await changing;
      // As on Redis, the message is out before the caller hears that it is done, and may end or tell another process.
      await this.channel.send(message);
    } finally {
      if (name !== undefined && latest.get(name) === ended) latest.delete(name);
      this.pending.done();
    }
  }

  private readonly localEntryOf = ({ entry }: { entry: Entry | undefined }): Entry | undefined => {
    const { serverClock, isInProcess } = this.connection;
    const local =
      entry && steps.localEntryOf(entry, serverClock.earliestLocal(entry.storedAt), this.settings.clock.now());
    return !local || isInProcess || local.text.length < PARKED_FROM ? local : park(local, Buffer.from(local.text));
  };
}
