import { randomBytes } from 'node:crypto';
import type { Backend, Change, Claim, ClaimRequest, ClearProgress, TagState } from '../../protocol/backend.js';
import { type NewEntry, type Entry, lifetimeOf } from '../../protocol/entry.js';
import { type LockOutcome, type Message, outdatesEntry } from '../../protocol/message.js';
import type { PermitGrant, PermitRequest } from '../../protocol/permits.js';
import { timeOf, timeOfMark } from '../../protocol/tag-version.js';
import { nonce } from '../../support/nonce.js';
import { CacheUnavailableError } from '../../errors.js';
import { type Address, keyInTag, type KeyRange } from '../../policy/address.js';
import { TAG_MEMORY } from '../../policy/policy.js';
import { Batcher, MGET, type Parse } from './transport/batcher.js';
import { RedisBoard } from './protocol/board.js';
import { clear } from './protocol/clear.js';
import { ClusterServers } from './transport/cluster.js';
import { CrowdedSlots } from './protocol/crowded-slots.js';
import { bodyOf, Layout, parseEntry } from './protocol/layout.js';
import { HolderWatch } from './protocol/holder-watch.js';
import { keepAlive } from './transport/keep-alive.js';
import { holdPermits } from './protocol/permit-script.js';
import { Presence } from './protocol/presence.js';
import { Quorum } from './protocol/quorum.js';
import { asTexts } from './transport/replies.js';
import * as scripts from './protocol/scripts.js';
import type { ServerSettings } from './transport/server.js';
import { Subscription } from './protocol/subscription.js';
import type { RedisTarget } from './transport/target.js';
import { SingleServer, type Topology } from './transport/topology.js';

/** A lock whose end no message will announce is asked about after this long, or up to twice that. */
const POLL_INTERVAL = 50;

interface RedisBackendOptions {
  readonly target: RedisTarget;
  readonly quorum: readonly RedisTarget[];
  readonly namespace: string;
  readonly timeout: number;
  readonly warnOnce?: (message: string) => void;
}

/** The backend that a fleet shares. Each operation is one step of a script in `scripts.ts`. */
export class RedisBackend implements Backend {
  /** These three also serve the command line, which looks at records that the engine never asks about. */
  readonly layout: Layout;
  readonly topology: Topology;
  readonly batcher: Batcher;
  readonly timeout: number;
  readonly board: RedisBoard;
  private readonly subscription: Subscription;
  private readonly presence: Presence;
  private readonly holders: HolderWatch;
  private readonly quorum: Quorum | undefined;
  private readonly crowdedSlots: CrowdedSlots | undefined;
  private readonly listeners: ((message: Message) => void)[] = [];
  private readonly failoverListeners: ((lastSeenAt: number) => void)[] = [];

  constructor({ target, quorum, namespace, timeout, warnOnce }: RedisBackendOptions) {
    Quorum.check(quorum);
    this.timeout = timeout;
    const publish = (message: Message): void => this.listeners.forEach((listener) => listener(message));
    const layout = (this.layout = new Layout(target, namespace));
    const sender = randomBytes(8).toString('hex');
    const settings: ServerSettings = {
      timeout,
      channel: layout.channel,
      sender,
      probe: scripts.probe,
      namespace: {
        pattern: layout.pattern(),
        runKey: layout.run,
        onEmptied: (server) =>
          warnOnce?.(`${server} has restarted, perhaps from older data, so the cache's records there were deleted.`),
      },
      onChange: () => {
        // A holder that has lost the main server may still hold its quorum, so there only the lease may end a lock.
        if (!this.quorum) this.presence.check();
        this.holders.onConnectionChange();
        publish({ kind: 'health' });
      },
      onFailover: (lastSeenAt) => this.failoverListeners.forEach((listener) => listener(lastSeenAt)),
    };
    this.topology = target.cluster ? new ClusterServers(target, settings) : new SingleServer(target, settings);
    this.batcher = new Batcher(this.topology, timeout);
    this.board = new RedisBoard(this.batcher, layout);
    this.subscription = new Subscription(this.topology, target.label, layout.channelOf(sender), settings, publish);
    this.presence = new Presence(this.topology, this.batcher, layout, this.subscription, sender);
    this.holders = new HolderWatch(this.topology, this.batcher, layout, publish);
    this.onMessage((message) => message.kind === 'ended' && this.holders.forget(message.id));
    this.crowdedSlots = target.cluster && warnOnce && new CrowdedSlots(warnOnce);
    this.quorum =
      quorum.length > 0 ? new Quorum(quorum, { ...settings, namespace: undefined, onFailover() {} }) : undefined;
  }

  get outageReason(): string | undefined {
    return this.topology.outageReason ?? this.subscription.connection.outageReason ?? this.quorum?.outageReason;
  }

  onMessage(listener: (message: Message) => void): void {
    this.listeners.push(listener);
  }

  onFailover(listener: (lastSeenAt: number) => void): void {
    this.failoverListeners.push(listener);
  }

  confirmPrimary(): Promise<boolean> {
    return this.topology.confirmMasters().finally(keepAlive());
  }

  read(address: Address, known?: Entry): Promise<Entry | undefined> {
    if (known) {
      const keys = [this.layout.entry(address), this.layout.fence(address)] as const;
      return this.batcher.runForBytes(scripts.confirm, keys, [known.id], (reply, clock) =>
        reply === 1 ? known : parseEntry(reply, clock),
      );
    }
    const reading = this.batcher.runForBytes(MGET, [this.layout.entry(address)], [], parseEntry);
    if (!address.version) return reading;
    return Promise.all([reading, this.batcher.run(MGET, [this.layout.fence(address)], [], asText)]).then(
      ([entry, fence]) => (entry?.fence === fence ? entry : undefined),
    );
  }

  isLocked(address: Address): Promise<boolean> {
    return this.batcher.run(MGET, [this.layout.lock(address)], [], Boolean);
  }

  readTag(tag: string): Promise<string | undefined> {
    return this.batcher.run(MGET, [this.layout.tag(tag)], [], asText);
  }

  markedAt(tag: string, held: string): Promise<number | undefined> {
    return this.batcher.run(MGET, [this.layout.tag(tag)], [], (reply, clock) => {
      const micros = timeOfMark(held, asText(reply, clock));
      return micros === undefined ? undefined : clock.earliestLocal(micros / 1000);
    });
  }

  keepTag(tag: string, keepFor: number): Promise<TagState> {
    const script = keyInTag(tag) === undefined ? scripts.keepTag : scripts.keepFence;
    return this.batcher.run(script, [this.layout.tag(tag)], [keepFor], asTagState);
  }

  claim(address: Address, request: ClaimRequest): Promise<Claim> {
    const { token, replaces, lease, keepFor, force } = request;
    const { holder } = this.presence;
    const records = this.layout.records(address);
    const { hasOwnChannel } = this.subscription;
    const args = [[token, holder, lease, keepFor, +force, +hasOwnChannel, replaces].join(' ')];
    const claiming = this.batcher.runForBytes(scripts.claim, records, args, (reply, clock) => {
      if (Array.isArray(reply)) return this.busy(address, lease, asTexts(reply) as [number, string]);
      const claim = asClaim(reply, clock);
      if (claim.kind === 'granted') this.presence.hold(token, records[1], lease, holder);
      return claim;
    });
    const { quorum } = this;
    if (!quorum || force) return claiming;
    return claiming.then(async (claim) => {
      if (claim.kind !== 'granted' || (await quorum.acquire(this.layout.quorumLock(address), token, lease)))
        return claim;
      // The main server has lost the lock of a load that is still running. No load has ended, so nobody is told.
      await this.unlock(address, token, '', '');
      return { kind: 'busy', retryIn: pollInterval() };
    });
  }

  renew(address: Address, token: string, lease: number): Promise<void> {
    this.quorum?.renew(token, lease);
    return this.presence.renew(token, this.layout.lock(address), lease);
  }

  commit(address: Address, token: string, fence: string, newEntry: NewEntry): Promise<boolean> {
    this.quorum?.release(token);
    this.presence.forget(token);
    this.crowdedSlots?.count(address.key);
    const args = [[token, fence, newEntry.id, lifetimeOf(newEntry), address.id].join(' '), bodyOf(newEntry)];
    return this.batcher.run(scripts.commit, this.layout.records(address), args, Boolean);
  }

  release(address: Address, token: string, fence: string, outcome: LockOutcome): Promise<void> {
    this.quorum?.release(token);
    return this.unlock(address, token, outdatesEntry(outcome) ? fence : '', outcome);
  }

  async holdPermits(name: string, { owner, held, wanted, limit, lease }: PermitRequest): Promise<PermitGrant> {
    const args = [owner, held, wanted, limit, lease];
    const granted = await this.batcher.run(holdPermits, [this.layout.permits(name)], args, Number);
    return granted === wanted || this.subscription.connection.isUp ? { granted } : { granted, retryIn: pollInterval() };
  }

  add(address: Address, replaces: string, newEntry: NewEntry): Promise<boolean> {
    const args = [address.id, replaces, newEntry.id, lifetimeOf(newEntry), bodyOf(newEntry)];
    return this.batcher.run(scripts.add, this.layout.records(address), args, asAdded);
  }

  change(address: Address, change: Change): Promise<void> {
    const { key, version } = address;
    const { layout } = this;
    const plainEntry = layout.entry({ key, version: '' });
    const otherFence = layout.fence({ key, version: version ? '' : 'any' });
    const written =
      change.kind === 'set'
        ? [change.fence ?? '', change.newEntry.id, lifetimeOf(change.newEntry), bodyOf(change.newEntry)]
        : ['', change.kind === 'markStale' ? change.newId : '', 0, ''];
    const keys = [layout.entry(address), layout.fence(address), plainEntry, otherFence] as const;
    return this.batcher.run(scripts.change, keys, [key, change.kind, ...written], asNothing);
  }

  announceReplaced(address: Address): Promise<void> {
    return this.batcher.run(scripts.announce, [this.layout.entry(address)], ['stored', address.id], asNothing);
  }

  rotateFence({ key }: Address, keepFor: number): Promise<string> {
    return this.batcher.run(scripts.rotateFence, [this.layout.fence({ key, version: '' })], [nonce(), keepFor], String);
  }

  markTagStale(tag: string): Promise<void> {
    return this.batcher.run(scripts.markTagStale, [this.layout.tag(tag)], [tag], asNothing);
  }

  invalidateTag(tag: string, memory = TAG_MEMORY): Promise<void> {
    return this.batcher.run(scripts.invalidateTag, [this.layout.tag(tag)], [tag, memory], asNothing);
  }

  clear(range?: KeyRange, onProgress?: ClearProgress): Promise<void> {
    return clear(this.topology, this.batcher, this.layout, range, onProgress).finally(keepAlive());
  }

  async opened(): Promise<void> {
    const letExit = keepAlive();
    await Promise.all([this.topology.opened, this.quorum?.opened()]);
    if (this.topology.outageReason === undefined) await this.subscription.connection.opened;
    await this.presence.checked;
    letExit();
  }

  async close(): Promise<void> {
    this.subscription.connection.close();
    this.holders.close();
    await Promise.all([this.batcher.drain(), this.quorum?.close()]);
    this.topology.close();
  }

  private unlock(address: Address, token: string, outdatedFence: string, outcome: LockOutcome | ''): Promise<void> {
    this.presence.forget(token);
    const args = [address.id, token, outdatedFence, outcome];
    return this.batcher.run(scripts.release, this.layout.records(address), args, asNothing);
  }

  private busy(address: Address, lease: number, [remaining, owner]: [number, string]): Claim {
    this.holders.watch(address, owner, remaining, lease);
    // One more millisecond, for Redis keeps a key through the last of its own.
    const retryIn = Math.min(remaining + 1, this.subscription.connection.isUp ? Infinity : pollInterval());
    return { kind: 'busy', retryIn };
  }
}

const asClaim: Parse<Claim> = (reply, clock) => {
  const entry = parseEntry(reply, clock);
  if (entry) return { kind: 'entry', entry };
  const fence = String(reply);
  return fence[0] === '+' ? { kind: 'granted', fence: fence.slice(1), isReplacing: true } : { kind: 'granted', fence };
};
const asNothing: Parse<void> = () => undefined;
const asText: Parse<string | undefined> = (reply) => (typeof reply === 'string' ? reply : undefined);
const asAdded: Parse<boolean> = (reply) => {
  if (reply === -1) throw new CacheUnavailableError('the value did not reach Redis within "redisTimeout"');
  return reply === 1;
};
const asTagState: Parse<TagState> = (reply, clock) => {
  const version = String(reply);
  const micros = timeOf(version);
  return { version, invalidatedAt: micros > 0 ? clock.latestLocal(micros / 1000) : -Infinity };
};

function pollInterval(): number {
  return POLL_INTERVAL * (1 + Math.random());
}
