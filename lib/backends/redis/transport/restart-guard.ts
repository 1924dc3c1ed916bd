import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import { nonce } from '../../../support/nonce.js';
import { scan } from './scan.js';
import * as runs from './server-run.js';

const ELSEWHERE = /^(?:ERR )?(MOVED|ASK) /;

/** A namespace, as far as a restart concerns it. */
export interface Namespace {
  /** Matches its records. */
  readonly pattern: string;
  /** Names the record of a server's run, which the pattern must not match. */
  readonly runKey: string;
  /** Told when this process has deleted records that a restart brought back. */
  onEmptied(server: string): void;
}

/**
 * A server that restarts from its disk may bring back what was deleted since, and nobody can know what that was. So a
 * namespace's data names the run of the server that holds it, and is deleted before any other run is used, unless that
 * is a promoted replica. Each process remembers the run as well, since the record may have been evicted.
 */
export class RestartGuard {
  /** A key that the server answered for when it was last admitted. */
  ownKey: string | undefined;
  private known: runs.Run | undefined;

  constructor(
    private readonly namespace: Namespace,
    private readonly label: string,
    private readonly isClusterNode: boolean,
  ) {}

  /** Resolves once the server's records may be trusted, to an id that stays the same for as long as the server runs. */
  async admit(client: Redis, address: string): Promise<string | undefined> {
    const info = await runs.readInfo(client);
    const hasSlots = this.isClusterNode || info.cluster_enabled === '1';
    // One that takes writes shows in no other way. A Cluster's replicas redirect reads.
    if (info.role === 'slave' && !hasSlots) throw new Error('it is a replica, so give the address of its master');
    const own = await findOwn(client, hasSlots ? await this.keysOfMasters(client) : [this.namespace.runKey]);
    this.ownKey = own?.key;
    // It has no slot to keep a record in, but may be given some while this connection lasts.
    if (!own) return (this.known ??= await runs.beginUnrecorded(client, info, address))?.id;
    const { key, stored } = own;
    const isCurrent = (run: runs.Run): Promise<boolean> => runs.isCurrent(run, client, key, info);
    const seen = [this.known, stored].filter((run) => run !== undefined);
    const areCurrent = await Promise.all(seen.map(isCurrent));
    const current = seen.filter((_, index) => areCurrent[index]);
    const earlier = seen.filter((run) => !current.includes(run));

    const wasJudged = current.some(({ isJudged }) => isJudged);
    if (!wasJudged && earlier.some((run) => !runs.isPromotedFrom(run, info, address))) {
      await this.empty(client, hasSlots, async () => {
        const latest = (await findOwn(client, [key]))?.stored;
        return latest !== undefined && latest.isJudged && isCurrent(latest);
      });
    }
    const id = runs.runIdOf(info) ?? current[0]?.id ?? nonce();
    const run = { id, history: runs.historyOf(info), address, isJudged: wasJudged || earlier.length > 0 };
    const isRecorded =
      stored &&
      current.includes(stored) &&
      stored.isJudged === run.isJudged &&
      ['-', stored.history].includes(run.history);
    if (!isRecorded) await runs.writeRun(client, key, run);
    this.known = run;
    return id;
  }

  /** All processes set about it, since any may die. The first to finish stops the rest, which would delete new entries. */
  private async empty(client: Redis, hasSlots: boolean, isDone: () => Promise<boolean>): Promise<void> {
    let hasDeleted = false;
    for await (const { keys } of scan((command) => command(client), this.namespace.pattern)) {
      if (await isDone()) break;
      await Promise.all(keys.map((key) => unlink(client, key, hasSlots)));
      hasDeleted ||= keys.length > 0;
    }
    if (hasDeleted) this.namespace.onEmptied(this.label);
  }

  /**
   * A key for each master, in one of its own slots. The name has their number too, so that a promoted replica finds its
   * master's record, but a master that was given some of another's slots doesn't.
   */
  private async keysOfMasters(client: Redis): Promise<string[]> {
    const { runKey } = this.namespace;
    const ranges = await client.cluster('SLOTS').catch((error: unknown) => {
      if (this.isClusterNode) throw error;
      return runs.orIfRefused(error, undefined);
    });
    if (!ranges) return [runKey];
    const owners: string[] = [];
    const counts = new Map<string, number>();
    for (const [first, last, master] of ranges) {
      const owner = String(master?.[2]);
      for (let slot = first; slot <= last; slot++) owners[slot] = owner;
      counts.set(owner, (counts.get(owner) ?? 0) + last - first + 1);
    }
    const keys: string[] = [];
    // The numbers below 110,000 reach every slot.
    for (let tag = 0; counts.size > 0 && tag < 110_000; tag++) {
      const owner = owners[slotOf(String(tag))] ?? '';
      if (counts.has(owner)) keys.push(`${runKey}:{${tag}}${counts.get(owner)}`);
      counts.delete(owner);
    }
    return keys;
  }
}

/** The key that the server answers for, or would if its slot weren't being moved. Rejects while a Cluster is down. */
async function findOwn(client: Redis, keys: string[]): Promise<{ key: string; stored?: runs.Run } | undefined> {
  const found = keys.map((key) =>
    client.mget(key).then(
      ([record]) => ({ key, stored: runs.parseRun(record) }),
      (error: Error) => (redirectIn(error) === 'ASK' ? { key } : undefined),
    ),
  );
  return (await Promise.all(found)).find((own) => own !== undefined);
}

/** One at a time, since keys may lie in different slots. ASKING reaches those of a slot that is coming to this server. */
async function unlink(client: Redis, key: string, hasSlots: boolean): Promise<void> {
  if (hasSlots) client.asking().catch(() => {});
  await client.unlink(key).catch(redirectIn);
}

/** Throws any other error. */
function redirectIn(error: Error): string {
  const kind = ELSEWHERE.exec(error.message)?.[1];
  if (!kind) throw error;
  return kind;
}
