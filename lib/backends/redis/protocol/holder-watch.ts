import { AsyncResource } from 'node:async_hooks';
import type { Address } from '../../../policy/address.js';
import type { Message } from '../../../protocol/message.js';
import type { Batcher } from '../transport/batcher.js';
import type { Server } from '../transport/server.js';
import type { Topology } from '../transport/topology.js';
import type { Layout } from './layout.js';
import { freeDead } from './lock-scripts.js';
import { countSubscribers, type Holder, holderOf } from './presence.js';

const LOOK_INTERVAL = 100;

interface BusyLock extends Holder {
  readonly address: Address;
  readonly owner: string;
  readonly endsAt: number;
  /** When its holder was last known to be subscribed. */
  presentAt: number;
  wasAbsent: boolean;
}

/** Asks whether the holders of the locks that this process waits for are still there, and frees those of the dead. */
export class HolderWatch {
  /** By their addresses' ids. */
  private readonly locks = new Map<string, BusyLock>();
  private changedAt = -Infinity;
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(
    private readonly topology: Topology,
    private readonly batcher: Batcher,
    private readonly layout: Layout,
    private readonly onMessage: (message: Message) => void,
  ) {}

  /** Watches a lock that was found busy, until the `remaining` part of its `lease` is over. */
  watch(address: Address, owner: string, remaining: number, lease: number): void {
    const holder = holderOf(owner, this.topology);
    if (!holder) return this.forget(address.id);
    const now = performance.now();
    const known = this.locks.get(address.id);
    const wasAbsent = known?.owner === owner && known.wasAbsent;
    const renewedAt = now - Math.max(lease - remaining, 0);
    this.locks.set(address.id, { ...holder, address, owner, endsAt: now + remaining, presentAt: renewedAt, wasAbsent });
    if (!this.timer) this.lookLater();
  }

  forget(id: string): void {
    this.locks.delete(id);
  }

  onConnectionChange(): void {
    this.changedAt = performance.now();
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
  }

  /** Bound, since the looks may outlast the request that began them. */
  private readonly lookLater: () => void = AsyncResource.bind(() => {
    const isDue = this.locks.size > 0 && !this.isClosed;
    this.timer = isDue ? setTimeout(() => void this.look().then(this.lookLater), LOOK_INTERVAL).unref() : undefined;
  });

  private async look(): Promise<void> {
    const now = performance.now();
    const byServer = new Map<Server, BusyLock[]>();
    for (const [id, lock] of this.locks) {
      if (lock.endsAt <= now) this.forget(id);
      else if (byServer.has(lock.server)) byServer.get(lock.server)!.push(lock);
      else byServer.set(lock.server, [lock]);
    }
    await Promise.all(Array.from(byServer, ([server, locks]) => this.ask(server, locks, now)));
  }

  private async ask(server: Server, locks: readonly BusyLock[], askedAt: number): Promise<void> {
    const senders = [...new Set(locks.map(({ sender }) => sender))];
    const channels = senders.map((sender) => this.layout.channelOf(sender));
    const counts = new Map((await countSubscribers(server, channels)).map((count, index) => [senders[index], count]));
    for (const lock of locks) {
      const count = counts.get(lock.sender);
      if (count) lock.presentAt = askedAt;
      // 1. Redis restarts or fails over; 2. this process is back first; 3. the holder, alive, has yet to subscribe.
      const isAbsent = count === 0 && lock.presentAt > this.changedAt;
      // Twice, so that a holder that has lost only its subscription has time to take its name out of the lock.
      if (isAbsent && lock.wasAbsent) this.free(lock).catch(() => {});
      lock.wasAbsent = isAbsent;
    }
  }

  private async free({ address, owner }: BusyLock): Promise<void> {
    const { id } = address;
    if (this.locks.get(id)?.owner === owner) this.forget(id);
    if (await this.batcher.run(freeDead, [this.layout.lock(address)], [id, owner], Boolean))
      this.onMessage({ kind: 'ended', id, outcome: 'abandoned' });
  }
}
