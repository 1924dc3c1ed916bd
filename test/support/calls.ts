import { until } from './gate.js';
import type { Origin } from './origin.js';
import type { Outcome, Replica } from './replica.js';

const ROUND_TRIPS = 6;

/** How many calls ended in each way: `{ v1: 98, LOAD_TIMEOUT: 2 }`. */
export function tally(outcomes: Pick<Outcome, 'value' | 'error'>[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { value, error } of outcomes) {
    const end = error ? (error.code ?? error.message) : String(value);
    counts[end] = (counts[end] ?? 0) + 1;
  }
  return counts;
}

/**
 * Takes each replica through a few round trips to Redis. By then its earlier calls have gone as far as they can, to a
 * load or a wait, and it has heard what was published earlier, however slow the machine is.
 */
export async function catchUp(...replicas: Replica[]): Promise<void> {
  const travel = async ({ cache }: any, trips: number) => {
    for (let trip = 0; trip < trips; trip++) await cache.get('never stored', { scope: false });
  };
  await Promise.all(replicas.map((replica) => replica.run(travel, ROUND_TRIPS)));
}

/** Ends the loads of a held origin in waves until `calls` settles. The number of waves is its wait, in load times. */
export async function countLoadTimes(origin: Origin, replicas: Replica[], calls: Promise<unknown>): Promise<number> {
  let isSettled = false;
  void Promise.allSettled([calls]).then(() => (isSettled = true));
  for (let waves = 0, ended = 0; ; waves++) {
    await until(() => isSettled || origin.loads.length > ended);
    if (isSettled) return waves;
    await catchUp(...replicas);
    ended = origin.loads.length;
    for (const load of origin.loads) load.finish();
  }
}

/** Calls `getOrSet` again and again for `duration` ms. `startedAt` is by `Date.now()`. */
export function traffic(replica: Replica, duration: number, ...args: [key: string, loader: unknown, policy?: unknown]) {
  return replica.run(
    async ({ cache, sleep }, duration, args) => {
      const calls: { startedAt: number; value: any }[] = [];
      for (const end = Date.now() + duration; Date.now() < end; await sleep(2)) {
        calls.push({ startedAt: Date.now(), value: await cache.getOrSet(...args) });
      }
      return calls;
    },
    duration,
    args,
  );
}
