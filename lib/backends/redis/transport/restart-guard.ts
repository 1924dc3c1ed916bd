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

/** Where a master's run is recorded, and how many slots it has. */
interface Place {
  readonly key: string;
  readonly slots: number;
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
    const places = (hasSlots && (await this.placesOfMasters(client))) || [{ key: this.namespace.runKey, slots: 0 }];
    const own = await findOwn(client, places);
    this.ownKey = own?.key;
    // It has no slot to keep a record in, but may be given some while this connection lasts.
    if (!own) return (this.known ??= await runs.beginUnrecorded(client, info, address))?.id;
    const { key, slots } = own;
    // A promoted replica has its master's slots. Any other record has come from another master, with a slot.
    const stored = own.stored?.slots === slots || own.stored?.address === address ? own.stored : undefined;
    const isCurrent = (run: runs.Run): Promise<boolean> => runs.isCurrent(run, client, key, info);
    const seen = [this.known, stored].filter((run) => run !== undefined);
    const areCurrent = await Promise.all(seen.map(isCurrent));
    const current = seen.filter((_, index) => areCurrent[index]);
    const earlier = seen.filter((run) => !current.includes(run));

    const wasJudged = current.some(({ isJudged }) => isJudged);
    if (!wasJudged && earlier.some((run) => !runs.isPromotedFrom(run, info, address))) {
      await this.empty(client, hasSlots, async () => {
        const latest = (await findOwn(client, [own]))?.stored;
        return latest !== undefined && latest.isJudged && isCurrent(latest);
      });
    }
    const id = runs.runIdOf(info) ?? current[0]?.id ?? nonce();
    const run = { id, history: runs.historyOf(info), address, slots, isJudged: wasJudged || earlier.length > 0 };
    const isRecorded =
      stored &&
      current.includes(stored) &&
      stored.isJudged === run.isJudged &&
      stored.slots === slots &&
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

  /** One for each master, in one of its own slots. */
  private async placesOfMasters(client: Redis): Promise<Place[] | undefined> {
    const { runKey } = this.namespace;
    const ranges = await client.cluster('SLOTS').catch((error: unknown) => {
      if (this.isClusterNode) throw error;
      return runs.orIfRefused(error, undefined);
    });
    if (!ranges) return undefined;
    const owners: string[] = [];
    const counts = new Map<string, number>();
    for (const [first, last, master] of ranges) {
      const owner = String(master?.[2]);
      for (let slot = first; slot <= last; slot++) owners[slot] = owner;
      counts.set(owner, (counts.get(owner) ?? 0) + last - first + 1);
    }
    const places: Place[] = [];
    // The numbers below 110,000 reach every slot.
    for (let tag = 0; counts.size > 0 && tag < 110_000; tag++) {
      const owner = owners[slotOf(String(tag))] ?? '';
      const slots = counts.get(owner);
      if (slots) places.push({ key: `${runKey}:{${tag}}`, slots });
      counts.delete(owner);
    }
    return places;
  }
}

/** The place that the server answers for, or would if its slot weren't being moved. Rejects while a Cluster is down. */
async function findOwn(client: Redis, places: Place[]): Promise<(Place & { stored?: runs.Run }) | undefined> {
  const found = places.map((place) =>
    client.mget(place.key).then(
      ([record]) => ({ ...place, stored: runs.parseRun(record) }),
      (error: Error) => (redirectIn(error) === 'ASK' ? place : undefined),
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
