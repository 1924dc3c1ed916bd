import type { Redis, RedisOptions } from 'ioredis';
import { setTimeout as pause } from 'node:timers/promises';
import { CacheUnavailableError } from '../../../errors.js';
import { CheckSchedule } from './check-schedule.js';
import { Connection } from './connection.js';
import { isReplyError, reasonOf } from './reasons.js';
import { type Namespace, RestartGuard } from './restart-guard.js';
import type { Script } from './script.js';
import { ServerClock } from '../../../support/server-clock.js';
import { asTexts } from './replies.js';

export type Argument = string | number;
type Scripted = Record<string, (...args: (Argument | readonly Argument[])[]) => Promise<unknown[]>>;
type Head = string | [time: string, unsent: [channel: string, payload: string][]];

/** What all servers of one backend have in common. */
export interface ServerSettings {
  readonly timeout: number;
  readonly channel: string;
  /** Names this process in its messages. */
  readonly sender: string;
  /** Tries, on each key that it is given, the commands that the other scripts need. */
  readonly probe: Script;
  /** What to delete after a restart. A server that holds only locks has none. */
  readonly namespace?: Namespace;
  onChange(): void;
  /** Another server has taken the place of a master, which last answered at this time. */
  onFailover(lastSeenAt: number): void;
}

/** A Cluster's way of saying "not here" or "not together", which is no outage. */
export class Redirect {
  constructor(
    readonly kind: 'MOVED' | 'ASK' | 'TRYAGAIN' | 'CROSSSLOT',
    readonly address: string,
  ) {}
}

/** A full server has room whenever an entry expires, so it counts as full until it has refused nothing for this long. */
const FULL_FOR = 2000;
const REPLICA = 'a replica';
/** A Cluster gives these only to a user who may run the command. */
const NOT_HERE = /^(MOVED|ASK|CLUSTERDOWN) /;
const REDIRECT = /^(?:ERR )?(MOVED|ASK|TRYAGAIN|CROSSSLOT) (?:\d+ (\S+))?/;

/** One Redis server: runs commands and scripts, keeps its time, and knows whether it is refusing them. */
export class Server {
  readonly clock = new ServerClock();
  readonly connection: Connection;
  /** Its id in a Cluster: processes may know one node by different addresses. */
  nodeId = '';
  /** Stands until a probe beside the refused key succeeds. Commands still go: a full server can read and delete. */
  private refusal: { readonly reason: string; readonly key: string | undefined; readonly until: number } | undefined;
  /** When the last script that was sent with a deadline can no longer take effect. */
  private lastDeadline = 0;
  /** The address and the run that the last connection reached, or `REPLICA` if that has since been found to be one. */
  private master: string | undefined;
  private readonly restarts: RestartGuard | undefined;
  private readonly checks = new CheckSchedule();
  /** A check that commands wait for, since their deadlines need the server's time. */
  private awaitedCheck: Promise<void> | undefined;

  constructor(
    readonly options: RedisOptions,
    label: string,
    private readonly settings: ServerSettings,
    private readonly isClusterNode = false,
  ) {
    this.restarts = settings.namespace && new RestartGuard(settings.namespace, `Redis at ${label}`, isClusterNode);
    this.connection = new Connection(settings.timeout, {
      locate: () => ({ options, label: `Redis at ${label}` }),
      greet: (client) => this.greet(client),
      beat: () => this.beat(),
      onChange: () => {
        if (this.connection.isUp && this.refusal) void this.probe();
        settings.onChange();
      },
    });
    this.connection.open();
  }

  get outageReason(): string | undefined {
    return this.refusal?.reason ?? this.connection.outageReason;
  }

  /** Rejects with a `Redirect` or a `CacheUnavailableError`. `key` is one of those that the command touches. */
  async send<T>(command: (client: Redis) => Promise<T>, key?: string, bytes?: number): Promise<T> {
    this.checkIfDue();
    if (this.awaitedCheck) await this.awaitedCheck;
    try {
      return await this.connection.send(command, bytes);
    } catch (error) {
      throw isReplyError(error) ? this.refused(error, key) : error;
    }
  }

  /** Asks the server, and says whether it has become a replica, so that another is about to take its place. */
  async isDemoted(): Promise<boolean> {
    await this.check();
    return this.master === REPLICA;
  }

  /** Gives each item's result. `deadline` is by this process's clock. */
  async evaluate(
    client: Redis,
    { command, lua, hasDeadline, invalidates }: Script,
    keys: readonly string[],
    args: readonly Argument[],
    deadline = 0,
  ): Promise<unknown[]> {
    const { channel, sender } = this.settings;
    if (hasDeadline) this.lastDeadline = Math.max(this.lastDeadline, deadline);
    if (invalidates) this.checks.onInvalidation();
    const last = hasDeadline ? [Math.floor(this.clock.earliestOnServer(deadline))] : [];
    if (!(command in client)) client.defineCommand(command, { lua });
    const sentAt = performance.now();
    const replies = await (client as unknown as Scripted)[`${command}Buffer`]!(
      keys.length,
      keys,
      channel,
      sender,
      args,
      last,
    ).catch((error: Error) => {
      // ioredis tries again once, perhaps by the digest again, which a second flush defeats.
      if (!error.message.startsWith('NOSCRIPT')) throw error;
      return client.eval(lua, keys.length, ...keys, channel, sender, ...args, ...last) as Promise<unknown[]>;
    });
    const head = asTexts(replies.shift()) as Head;
    this.clock.sample(Number(typeof head === 'string' ? head : head[0]) / 1000, sentAt, performance.now());
    // A channel that the user may not publish on fails no script: the subscription reports that.
    if (typeof head !== 'string') await Promise.allSettled(head[1].map((message) => client.publish(...message)));
    return replies;
  }

  /**
   * A new connection waits out the last deadline: 1. the network holds a `set` back; 2. its connection is given up, and
   * the key is deleted over the next; 3. the system, still resending for the closed socket, delivers the `set`.
   */
  private async greet(client: Redis): Promise<void> {
    const { peer = 'socket' } = this.connection;
    const remaining = this.lastDeadline - performance.now();
    if (remaining > 0) await pause(remaining, undefined, { ref: false });
    const lastSeenAt = this.clock.sampledAt;
    this.checks.onCheck();
    await this.rejectReplica(client);
    const [, , run] = await Promise.all([
      this.tryScript(client),
      this.readTime(client),
      this.restarts?.admit(client, peer),
    ]);
    const previous = this.master;
    this.master = `${peer} ${run}`;
    if (previous === undefined || previous === this.master) return;
    this.settings.onFailover(lastSeenAt);
    // Reads that have waited for this connection would be ahead of what is to be repeated on it.
    if (!this.connection.outage) throw new Error('another server has taken its place');
  }

  /**
   * A replica answers reads however far behind it is, and shows itself by refusing a write, here of a key that nobody
   * has. ROLE would need more than the ACL that users have granted. A Cluster's replicas redirect reads.
   */
  private async rejectReplica(client: Redis): Promise<void> {
    if (this.isClusterNode) return;
    await client.del(this.spareKey).catch((error: Error) => {
      if (!error.message.includes('READONLY')) return;
      this.master &&= REPLICA;
      // At once, so that no read that was sent behind this is answered.
      if (this.connection.isUp) this.refused(error, undefined);
      throw error;
    });
  }

  /**
   * With a key, for some servers refuse a script that has none. On a Cluster it is one of the node's own: a node whose writes
   * are paused still redirects at once, and would pass for well.
   */
  private async tryScript(client: Redis): Promise<void> {
    const key = (this.isClusterNode && this.restarts?.ownKey) || this.spareKey;
    await client.eval("return redis.call('TIME')", 1, key).catch((error: Error) => {
      if (!NOT_HERE.test(error.message)) throw error;
    });
  }

  private async readTime(client: Redis): Promise<void> {
    const sentAt = performance.now();
    const [seconds, micros] = await client.time();
    this.clock.sample(Number(seconds) * 1000 + Number(micros) / 1000, sentAt, performance.now());
  }

  private get spareKey(): string {
    return `${this.settings.channel} probe`;
  }

  /** Ahead of a command, on the same connection. */
  private checkIfDue(): void {
    const need = this.checks.beforeCommand();
    if (need === 'none' || !this.connection.isUp) return;
    const checking = this.check();
    if (need === 'awaited') this.awaitedCheck = checking.then(() => (this.awaitedCheck = undefined));
  }

  /** Learns whether the server is still a master, and its time. A failure shows as an outage. */
  private async check(): Promise<void> {
    this.checks.onCheck();
    await this.connection
      .send((client) => Promise.all([this.rejectReplica(client), this.readTime(client)]))
      .catch((error: unknown) => isReplyError(error) && this.refused(error, undefined));
  }

  /** An idle process sends only PING, since some services bill for every other command. */
  private beat(): Promise<unknown> {
    if (this.refusal) return this.probe();
    if (this.checks.isDueWhileIdle()) return this.check();
    return this.connection
      .send((client) => client.ping())
      .catch((error: unknown) => isReplyError(error) && this.refused(error, undefined));
  }

  private refused(error: Error, key: string | undefined): Redirect | CacheUnavailableError {
    const [, kind, address = ''] = REDIRECT.exec(error.message) ?? [];
    if (kind === 'CROSSSLOT' || (kind && this.isClusterNode)) return new Redirect(kind as Redirect['kind'], address);

    const cause = kind ? 'it is one node of a Cluster, so give the module an ioredis Cluster' : reasonOf(error);
    const wasRefusing = this.refusal !== undefined;
    const reason = `${this.connection.label}: ${cause}`;
    const until = performance.now() + (cause.includes('OOM ') ? FULL_FOR : 0);
    this.refusal = { reason, key: this.refusal?.key ?? key, until };
    // It has become a replica. A new connection asks the Sentinels, or DNS, where the master is now.
    if (error.message.includes('READONLY')) this.connection.drop(cause);
    if (!wasRefusing) this.settings.onChange();
    return new CacheUnavailableError(reason);
  }

  private async probe(): Promise<void> {
    const { refusal } = this;
    const key = refusal?.key;
    try {
      await this.send<unknown>((client) =>
        key === undefined ? this.tryScript(client) : this.evaluate(client, this.settings.probe, [`${key} probe`], []),
      );
    } catch (error) {
      if (!(error instanceof Redirect)) return;
    }
    if (!refusal || this.refusal !== refusal || performance.now() < refusal.until) return;
    this.refusal = undefined;
    this.settings.onChange();
  }
}
