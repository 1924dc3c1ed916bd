import type { RedisOptions } from 'ioredis';
import type { Connection } from './connection.js';
import { askSentinels, watchSentinels } from './sentinels.js';
import { Server, type ServerSettings } from './server.js';
import type { RedisTarget } from './target.js';

const SWITCHED = 'the Sentinels have named another master';

/** Which server holds which key. */
export interface Topology {
  /** Why some keys have no working server. */
  readonly outageReason: string | undefined;
  /** Whether one command may touch only one slot. */
  readonly hasSlots: boolean;
  /** Resolves when it knows its servers and has tried them, or has failed to. */
  readonly opened: Promise<unknown>;
  /** Learns of servers that were added. Rejects with a `CacheUnavailableError`. */
  discover(): Promise<void>;
  /** Looks for a failover that has not been noticed yet, and gives `false` while one is under way. Never rejects. */
  confirmMasters(): Promise<boolean>;
  /** The servers that hold keys. */
  masters(): Server[];
  /** Throws a `CacheUnavailableError` if there is none. */
  serverFor(key: string): Server | Promise<Server>;
  /** The server that a redirect names. If `key` is given, its slot has moved there for good. */
  follow(address: string, from: Server, key?: string): Server | Promise<Server>;
  /** Where to subscribe. Every server gets every message. */
  locate(attempt: number): RedisOptions;
  /** Whether the server that `locate` gave, and that was reached at `peer`, is known to get no more messages. */
  hasLost(options: RedisOptions, peer: string | undefined): boolean;
  close(): void;
}

/** One server, or the master that Sentinels name. */
export class SingleServer implements Topology {
  readonly hasSlots = false;
  readonly opened: Promise<unknown>;
  private readonly server: Server;
  private readonly sentinels: Connection[];
  /** The master that the Sentinels named when they were last asked. */
  private named: string | undefined;

  constructor(
    { options, label }: RedisTarget,
    private readonly settings: ServerSettings,
  ) {
    this.server = new Server(options, label, settings);
    const { connection } = this.server;
    this.opened = connection.opened;
    this.sentinels = watchSentinels(options, settings.timeout, (address) => {
      if (connection.peer !== address) connection.drop(SWITCHED);
    });
  }

  get outageReason(): string | undefined {
    return this.server.outageReason;
  }

  discover(): Promise<void> {
    return Promise.resolve();
  }

  async confirmMasters(): Promise<boolean> {
    const { connection, options } = this.server;
    if (!options.sentinels) return !(await this.server.isDemoted());
    const addresses = await askSentinels(options, this.settings.timeout);
    if (addresses.some((address) => address === undefined || address !== addresses[0])) return false;
    const [address = connection.peer] = addresses;
    // Its message may be yet to come. Only once, for a name or a `natMap` never equals the address that was reached.
    if (address !== connection.peer && address !== this.named) connection.drop(SWITCHED, true);
    this.named = address;
    await connection.opened;
    return !(await this.server.isDemoted()) && connection.isUp;
  }

  masters(): Server[] {
    return [this.server];
  }

  serverFor(): Server {
    return this.server;
  }

  follow(): Server {
    return this.server;
  }

  locate(): RedisOptions {
    return this.server.options;
  }

  hasLost({ sentinels }: RedisOptions, peer: string | undefined): boolean {
    const { connection } = this.server;
    return Boolean(sentinels) && connection.isUp && connection.peer !== peer;
  }

  close(): void {
    for (const connection of [this.server.connection, ...this.sentinels]) connection.close();
  }
}
