import slotOf from 'cluster-key-slot';
import type { RedisOptions } from 'ioredis';
import { AsyncResource } from 'node:async_hooks';
import { setTimeout as pause } from 'node:timers/promises';
import { CacheUnavailableError } from '../../../errors.js';
import { reasonOf } from './reasons.js';
import { Server, type ServerSettings } from './server.js';
import { addressOfServer, type RedisTarget } from './target.js';
import type { Topology } from './topology.js';

const SLOT_COUNT = 16_384;
/** How often the map is read again while it is in doubt. */
const MAP_INTERVAL = 200;
/** And otherwise, since an idle process meets no redirect when a node leaves. */
const IDLE_MAP_INTERVAL = 5000;

type SlotRange = [first: number, last: number, ...nodes: [host: string | null, port: number, ...rest: unknown[]][]];
type SlotMap = { server: Server; ranges: SlotRange[] };

/**
 * The masters of a Cluster, each on a connection of its own. ioredis's Cluster client hides which node is silent, and
 * an outage is to be judged node by node.
 */
export class ClusterServers implements Topology {
  readonly hasSlots = true;
  readonly opened: Promise<unknown>;
  private readonly servers = new Map<string, Server>();
  private slots: (Server | undefined)[] = [];
  private owners = new Set<Server>();
  private readonly failedOver = new WeakSet<Server>();
  /** Why some slots have no master in the map. */
  private gap: string | undefined;
  private firstMap: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly idleTimer = setInterval(() => this.readMapSoon(), IDLE_MAP_INTERVAL).unref();
  /** A request may be the first to meet a node or its outage, but timers that last are no part of that request. */
  private readonly context = new AsyncResource('StampedeCluster');
  private seeds: readonly RedisOptions[] = [];
  private turn = 0;
  private isClosed = false;

  constructor(
    private readonly target: RedisTarget,
    private readonly settings: ServerSettings,
  ) {
    if (!target.cluster?.resolveSeeds) this.useSeeds(target.cluster?.seeds ?? []);
    this.firstMap = this.readMap().then(() => {
      this.firstMap = undefined;
      if (this.outageReason !== undefined) this.readMapSoon();
    });
    this.opened = this.firstMap.then(() => Promise.all(this.masters().map(({ connection }) => connection.opened)));
  }

  get outageReason(): string | undefined {
    return this.gap ?? this.masters().find((server) => server.outageReason !== undefined)?.outageReason;
  }

  async discover(): Promise<void> {
    await this.firstMap;
    if (!(await this.readMap()))
      throw new CacheUnavailableError(this.outageReason ?? 'the map of its slots could not be read');
  }

  /** A planned failover holds writes back until the replica has them all, so there is none to wait for. */
  async confirmMasters(): Promise<boolean> {
    await this.discover().catch(() => {});
    return true;
  }

  masters(): Server[] {
    return [...this.owners];
  }

  serverFor(key: string): Server | Promise<Server> {
    if (this.firstMap) return this.firstMap.then(() => this.serverFor(key));
    const server = this.slots[slotOf(key)];
    if (!server) throw new CacheUnavailableError(this.gap ?? 'no master is known for the slot');
    return server;
  }

  async follow(address: string, from: Server, key?: string): Promise<Server> {
    const colon = address.lastIndexOf(':');
    const named = (): Server => this.serverAt(address.slice(0, colon), Number(address.slice(colon + 1)), from);
    if (key === undefined) return named();
    // Only the map tells a master that was added from a replica that was promoted.
    if (!this.owners.has(named()))
      await askForMap(from).then(
        (map) => this.adopt(map),
        () => {},
      );
    // The command would be ahead of what is to be repeated on the new master.
    if (this.failedOver.has(from)) throw new CacheUnavailableError("another server has taken its master's place");
    const server = named();
    this.slots[slotOf(key)] = server;
    this.owners.add(server);
    this.readMapSoon();
    return server;
  }

  locate(attempt: number): RedisOptions {
    const known = this.mastersUp();
    const choices = known.length > 0 ? known.map(({ options }) => options) : this.seeds;
    return choices[attempt % choices.length] ?? this.target.options;
  }

  hasLost(options: RedisOptions): boolean {
    const known = this.mastersUp();
    return (
      known.length > 0 && !this.masters().some((master) => addressOfServer(master.options) === addressOfServer(options))
    );
  }

  close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    clearInterval(this.idleTimer);
    for (const { connection } of this.servers.values()) connection.close();
  }

  private mastersUp(): Server[] {
    return this.masters().filter(({ connection }) => connection.isUp);
  }

  private useSeeds(seeds: readonly RedisOptions[]): void {
    this.seeds = seeds.map((seed) => ({ ...seed, credentials: this.target.options.credentials }));
  }

  /** An answer that comes late serves the next attempt. Gives the reason if there is none yet. */
  private resolveSeeds(): Promise<string | undefined> | undefined {
    const resolving = this.target.cluster?.resolveSeeds?.().then((seeds) => void this.useSeeds(seeds), reasonOf);
    return resolving && Promise.race([resolving, pause(this.settings.timeout, 'no answer', { ref: false })]);
  }

  /** Asks the nodes that are up, in turn; failing that, all of them and the startup nodes. Says whether one knew the map. */
  private async readMap(): Promise<boolean> {
    const up = [...this.servers.values()].filter(({ connection }) => connection.isUp);
    const next = up[this.turn++ % up.length];
    const before = this.outageReason;
    let asked: Server[] = [];
    let lookupFailure = undefined as string | undefined;
    const askAll = async (): Promise<SlotMap> => {
      lookupFailure = await this.resolveSeeds();
      asked = [...new Set([...this.seeds.map((options) => this.serverWith(options)), ...up])];
      return Promise.any(asked.map(askForMap));
    };
    try {
      this.adopt(await (next ? askForMap(next).catch(askAll) : askAll()));
      return true;
    } catch (error) {
      const [cause] = (error as AggregateError).errors as Error[];
      const lookup = lookupFailure && `${this.target.label}: its lookup failed: ${lookupFailure}`;
      if (this.owners.size === 0)
        this.gap = lookup ?? asked[0]?.outageReason ?? `${this.target.label}: ${reasonOf(cause)}`;
      return false;
    } finally {
      if (this.outageReason !== before) this.settings.onChange();
    }
  }

  private adopt({ ranges, server: from }: SlotMap): void {
    if (this.isClosed) return;
    const before = this.masters();
    const slots = new Array<Server | undefined>(SLOT_COUNT).fill(undefined);
    this.owners = new Set();
    for (const [first, last, master] of ranges) {
      if (!master) continue;
      const server = this.serverAt(master[0] ?? '', master[1], from);
      server.nodeId = String(master[2]);
      this.owners.add(server);
      slots.fill(server, first, last + 1);
    }
    this.slots = slots;
    this.gap = slots.includes(undefined) ? `${this.target.label}: some slots have no master` : undefined;
    for (const [address, server] of this.servers) {
      if (this.owners.has(server)) continue;
      this.servers.delete(address);
      void server.connection.retire();
    }
    const gone = before.filter((server) => !this.owners.has(server));
    if (gone.length === 0 || this.masters().every((server) => before.includes(server))) return;
    for (const server of gone) this.failedOver.add(server);
    this.settings.onFailover(Math.min(...gone.map(({ clock }) => clock.sampledAt)));
  }

  private readMapSoon(): void {
    if (this.timer || this.isClosed) return;
    const read = async (): Promise<void> => {
      const isRead = await this.readMap();
      this.timer = undefined;
      if (!isRead || this.outageReason !== undefined) this.readMapSoon();
    };
    this.timer = this.context.runInAsyncScope(() => setTimeout(() => void read(), MAP_INTERVAL).unref());
  }

  /** A node that names no host means its own. */
  private serverAt(host: string, port: number, from: Server): Server {
    const announced = { host: host || from.options.host, port };
    const natMap = this.target.cluster?.natMap;
    const name = addressOfServer(announced);
    const mapped = typeof natMap === 'function' ? natMap(name) : natMap?.[name];
    return this.serverWith({ ...this.target.options, ...announced, ...mapped });
  }

  private serverWith(options: RedisOptions): Server {
    const address = addressOfServer(options);
    const known = this.servers.get(address);
    if (known) return known;
    const onChange = (): void => {
      if (server.outageReason !== undefined) this.readMapSoon();
      this.settings.onChange();
    };
    const server = this.context.runInAsyncScope(
      () => new Server(options, address, { ...this.settings, onChange }, true),
    );
    this.servers.set(address, server);
    if (this.isClosed) server.connection.close();
    return server;
  }
}

async function askForMap(server: Server): Promise<SlotMap> {
  const ranges = await server.connection.send((client) => client.cluster('SLOTS'));
  // A node that was taken out of its Cluster still answers.
  if (ranges.length === 0) throw new Error('no slot has a master');
  return { server, ranges };
}
