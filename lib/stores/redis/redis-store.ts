import { randomBytes } from 'node:crypto';
import {
  type CacheStore,
  type Change,
  type Claim,
  type ClaimRequest,
  type Draft,
  type Ending,
  type Entry,
  lifetimeOf,
  type Notice,
  outdatesEntry,
  type TagState,
} from '../../engine/store.js';
import type { Address } from '../../policy/address.js';
import { Batcher, MGET, type Parse } from './batcher.js';
import { clear } from './clear.js';
import { ClusterServers } from './cluster.js';
import { bodyOf, Layout, parseEntry } from './layout.js';
import type { Connection } from './connection.js';
import { Quorum } from './quorum.js';
import * as scripts from './scripts.js';
import type { ServerSettings } from './server.js';
import { subscribe } from './subscription.js';
import type { RedisTarget } from './target.js';
import { SingleServer, type Topology } from './topology.js';

/** A lock that no notice will tell of is asked about after this long, or up to twice that. */
const POLL_INTERVAL = 50;

interface RedisStoreOptions {
  readonly target: RedisTarget;
  readonly quorum: readonly RedisTarget[];
  readonly namespace: string;
  readonly timeout: number;
}

/** The store that a fleet shares. Each operation is one step of a script in `scripts.ts`. */
export class RedisStore implements CacheStore {
  private readonly layout: Layout;
  private readonly topology: Topology;
  private readonly batcher: Batcher;
  private readonly subscription: Connection;
  private readonly quorum: Quorum | undefined;
  private readonly listeners: ((notice: Notice) => void)[] = [];

  constructor({ target, quorum, namespace, timeout }: RedisStoreOptions) {
    Quorum.check(quorum);
    const tell = (notice: Notice): void => this.listeners.forEach((listener) => listener(notice));
    this.layout = new Layout(target, namespace);
    const settings: ServerSettings = {
      timeout,
      channel: this.layout.channel,
      sender: randomBytes(8).toString('hex'),
      onChange: () => tell({ kind: 'health' }),
    };
    this.topology = target.cluster ? new ClusterServers(target, settings) : new SingleServer(target, settings);
    this.batcher = new Batcher(this.topology);
    this.subscription = subscribe(this.topology, target.label, settings, tell);
    this.quorum = quorum.length > 0 ? new Quorum(quorum, settings) : undefined;
  }

  get trouble(): string | undefined {
    return this.topology.trouble ?? this.subscription.trouble ?? this.quorum?.trouble;
  }

  listen(listener: (notice: Notice) => void): void {
    this.listeners.push(listener);
  }

  read(address: Address): Promise<Entry | undefined> {
    const reading = this.batcher.run(MGET, [this.layout.entry(address)], [], parseEntry);
    if (!address.version) return reading;
    return Promise.all([reading, this.batcher.run(MGET, [this.layout.fence(address)], [], asText)]).then(
      ([entry, fence]) => (entry?.fence === fence ? entry : undefined),
    );
  }

  readTag(tag: string): Promise<string | undefined> {
    return this.batcher.run(MGET, [this.layout.tag(tag)], [], asText);
  }

  stamp(tag: string, keepFor: number): Promise<TagState> {
    return this.batcher.run(scripts.stamp, [this.layout.tag(tag)], [keepFor], asTagState);
  }

  claim(address: Address, request: ClaimRequest): Promise<Claim> {
    const { token, replaces, lease, keepFor, force } = request;
    const args = [token, replaces, lease, keepFor, Number(force)];
    const claiming = this.batcher.run(scripts.claim, this.layout.records(address), args, this.asClaim);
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
    return this.batcher.run(scripts.renew, [this.layout.lock(address)], [token, lease], asNothing);
  }

  commit(address: Address, token: string, fence: string, draft: Draft): Promise<boolean> {
    this.quorum?.release(token);
    const args = [address.id, token, fence, draft.id, lifetimeOf(draft), bodyOf(draft)];
    return this.batcher.run(scripts.commit, this.layout.records(address), args, Boolean);
  }

  release(address: Address, token: string, fence: string, ending: Ending): Promise<void> {
    this.quorum?.release(token);
    return this.unlock(address, token, outdatesEntry(ending) ? fence : '', ending);
  }

  add(address: Address, replaces: string, draft: Draft): Promise<boolean> {
    const args = [address.id, replaces, draft.id, lifetimeOf(draft), bodyOf(draft)];
    return this.batcher.run(scripts.add, [this.layout.entry(address), this.layout.fence(address)], args, Boolean);
  }

  change(address: Address, change: Change): Promise<void> {
    const { key, version } = address;
    const { layout } = this;
    const plainEntry = layout.entry({ key, version: '' });
    const otherFence = layout.fence({ key, version: version ? '' : 'any' });
    const written =
      change.kind === 'set'
        ? [change.draft.id, lifetimeOf(change.draft), bodyOf(change.draft)]
        : [change.kind === 'markStale' ? change.newId : '', 0, ''];
    const keys = [layout.entry(address), layout.fence(address), plainEntry, otherFence] as const;
    return this.batcher.run(scripts.change, keys, [key, change.kind, ...written], asNothing);
  }

  invalidateTag(tag: string): Promise<void> {
    return this.batcher.run(scripts.invalidateTag, [this.layout.tag(tag)], [tag], asNothing);
  }

  clear(): Promise<void> {
    return clear(this.topology, this.batcher, this.layout);
  }

  async opened(): Promise<void> {
    await Promise.all([this.topology.opened, this.quorum?.opened()]);
    if (this.topology.trouble === undefined) await this.subscription.opened;
  }

  async close(): Promise<void> {
    this.subscription.close();
    await Promise.all([this.batcher.drain(), this.quorum?.close()]);
    this.topology.close();
  }

  private unlock(address: Address, token: string, outdatedFence: string, ending: Ending | ''): Promise<void> {
    const args = [address.id, token, outdatedFence, ending];
    return this.batcher.run(scripts.release, this.layout.records(address), args, asNothing);
  }

  private readonly asClaim: Parse<Claim> = (reply, clock) => {
    if (typeof reply === 'number') {
      // One more millisecond, for Redis keeps a key through the last of its own.
      return { kind: 'busy', retryIn: this.subscription.isUp ? reply + 1 : Math.min(reply + 1, pollInterval()) };
    }
    const entry = parseEntry(reply, clock);
    return entry ? { kind: 'entry', entry } : { kind: 'granted', fence: String(reply) };
  };
}

const asNothing: Parse<void> = () => undefined;
const asText: Parse<string | undefined> = (reply) => (typeof reply === 'string' ? reply : undefined);
const asTagState: Parse<TagState> = (reply, clock) => {
  const version = String(reply);
  const micros = parseInt(version, 10);
  return { version, invalidatedAt: micros > 0 ? clock.latestLocal(micros / 1000) : -Infinity };
};

function pollInterval(): number {
  return POLL_INTERVAL * (1 + Math.random());
}
