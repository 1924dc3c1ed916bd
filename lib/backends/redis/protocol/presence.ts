import type { Batcher } from '../transport/batcher.js';
import type { Server } from '../transport/server.js';
import { addressOfServer } from '../transport/target.js';
import type { Topology } from '../transport/topology.js';
import type { Layout } from './layout.js';
import { renew } from './lock-scripts.js';
import type { Subscription } from './subscription.js';

/** In a lock's owner: "P", the sender, and on a Cluster the start of the id of the node that it subscribes on. */
const HOLDER = /P([a-z\d]{16})([a-z\d]*)/;
const NODE_ID_LENGTH = 8;

/** A process that holds a lock, and the server on which it is subscribed to its own channel. */
export interface Holder {
  readonly sender: string;
  readonly server: Server;
}

/**
 * Names this process in its locks, for as long as Redis counts it among the subscribers of its own channel. The system
 * closes the sockets of a process that dies, but not of one that stalls, so the count tells waiters which it is.
 */
export class Presence {
  /** What follows the token in a lock; empty while waiters could take this process for dead. */
  holder = '';
  /** Resolves once `holder` is up to date. */
  checked: Promise<void> | undefined;
  /** By token. */
  private readonly held = new Map<string, { readonly lockKey: string; readonly lease: number }>();

  constructor(
    private readonly topology: Topology,
    private readonly batcher: Batcher,
    private readonly layout: Layout,
    private readonly subscription: Subscription,
    private readonly sender: string,
  ) {}

  /** Notes a lock that was granted to a claim which named `holder`. */
  hold(token: string, lockKey: string, lease: number, holder: string): void {
    this.held.set(token, { lockKey, lease });
    if (holder !== this.holder) this.renew(token, lockKey, lease).catch(() => {});
  }

  async renew(token: string, lockKey: string, lease: number): Promise<void> {
    await this.batcher.run(renew, [lockKey], [token, this.holder, lease], Boolean);
  }

  forget(token: string): void {
    this.held.delete(token);
  }

  /**
   * For when a connection has come or gone. Being subscribed is not enough: an ACL or a proxy may keep the count from
   * waiters, and after a failover the subscription may have stayed with the old master.
   */
  check(): void {
    this.rename('');
    this.checked = undefined;
    const address = addressOfServer(this.subscription.place);
    const server = this.topology.masters().find(({ options }) => addressOfServer(options) === address);
    if (!server || !this.subscription.hasOwnChannel) return;
    const checked = countSubscribers(server, [this.layout.channelOf(this.sender)]).then(([count]) => {
      if (count && this.checked === checked) this.rename(`P${this.sender}${shortIdOf(server)}`);
    });
    this.checked = checked;
  }

  /** Even if the name stays, for the last attempt may have met an outage. */
  private rename(holder: string): void {
    this.holder = holder;
    for (const [token, { lockKey, lease }] of this.held) this.renew(token, lockKey, lease).catch(() => {});
  }
}

/** The holder that a lock's owner names, if its server is one that this process can ask. */
export function holderOf(owner: string, topology: Topology): Holder | undefined {
  const [, sender, nodeId] = HOLDER.exec(owner) ?? [];
  const server = topology.masters().find((master) => shortIdOf(master) === nodeId);
  return sender && server ? { sender, server } : undefined;
}

/** Gives no counts if the server doesn't. A refusal is no outage, so it goes past the server's own `send`. */
export async function countSubscribers({ connection }: Server, channels: readonly string[]): Promise<number[]> {
  const reply = await connection.send((client) => client.pubsub('NUMSUB', ...channels)).catch(() => []);
  return reply.filter((_, index) => index % 2 === 1).map(Number);
}

function shortIdOf({ nodeId }: Server): string {
  return nodeId.slice(0, NODE_ID_LENGTH);
}
