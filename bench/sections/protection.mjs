import { setTimeout as sleep } from 'node:timers/promises';
import { labelOf, LIBRARIES } from '../contenders.mjs';
import { count, figure, millis, table } from '../lib/format.mjs';
import { alternate, largest, medianOf, sum } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { onAll, startWorkers } from '../lib/workers.mjs';

const PROCESSES = 4;
const BURST = { callers: 10_000, loadMs: 500 };
const HOT = { ttl: 1000, ms: 6000, everyMs: 10 };
const LOAD_MS = 100;
const RACED_KEYS = 25;
const FREEZE_MS = 3000;
const MAX_ROUNDS = 5;

export async function protection({ server, rounds }) {
  const options = { url: server.url, guarded: true };
  progress(`Protection: starting ${PROCESSES} processes for each library`);
  const fleets = [];
  for (const id of LIBRARIES) fleets.push({ id, workers: await startWorkers(Array(PROCESSES).fill(id), options) });

  // These scenarios mostly wait, so the libraries go through each one side by side.
  async function together(title, scenario) {
    progress(title);
    return Object.fromEntries(await Promise.all(fleets.map(async (fleet) => [fleet.id, await scenario(fleet)])));
  }

  let bursts = 0;
  const cold = await alternate('Cold burst', fleets, Math.min(rounds, MAX_ROUNDS), (fleet) =>
    coldBurst(fleet, bursts++),
  );
  const raced = await together('A delete races a load', racedDelete);
  await together('Shortening the ttl', (fleet) => reopen(fleet, { ...options, ttl: HOT.ttl }));
  const hot = await together('A hot key', hotKey);
  const [frozen] = await Promise.all([together('Redis is frozen', trafficThroughFreeze), freeze(server)]);
  await together('Reconnecting', (fleet) => reopen(fleet, options));
  const killed = await together('The loading process is killed', killedHolder);

  const row = (title, cell) => [title, ...LIBRARIES.map(cell)];
  const share = (part, whole) => `${count(part)} of ${count(whole)}`;
  const coldLoads = (id) => medianOf(cold[id], 'loads');
  const burstTitle = `Cold burst of ${count(BURST.callers)}`;
  const rows = [
    row(`On ${PROCESSES} processes`, labelOf),
    row(`${burstTitle}: loads`, (id) => count(coldLoads(id))),
    row(`${burstTitle}: last answer after the load`, (id) => millis(medianOf(cold[id], 'lag'))),
    row('Hot key: loads per ttl', (id) => figure(hot[id].loadsPerTtl)),
    row('Hot key: callers who waited for a load', (id) => share(hot[id].waited, hot[id].calls)),
    row('Hot key: callers given an expired value', (id) => share(hot[id].expired, hot[id].calls)),
    row('Delete during a load: old values read after it', (id) => share(raced[id], RACED_KEYS * PROCESSES)),
    row(`Redis frozen for ${FREEZE_MS / 1000} s: errors`, (id) => share(frozen[id].errors, frozen[id].calls)),
    row(`Redis frozen for ${FREEZE_MS / 1000} s: slowest call`, (id) => millis(frozen[id].slowest)),
    row('Loading process killed: the others wait', (id) => millis(killed[id])),
  ];
  return { blocks: { protection: table(rows) } };
}

/** Gives each process a new cache, which has been used once and remembers no outage. */
async function reopen(fleet, options) {
  await onAll(fleet.workers, 'open', { id: fleet.id, ...options });
  await onAll(fleet.workers, 'burst', { keys: ['first'], loadMs: LOAD_MS });
}

async function coldBurst(fleet, number) {
  const options = { keys: [`cold:${number}`], callers: BURST.callers / PROCESSES, loadMs: BURST.loadMs };
  const results = await onAll(fleet.workers, 'burst', options);
  const loadEnds = results.flatMap((result) => result.loadEnds);
  return { loads: loadEnds.length, lag: largest(results, 'answeredAt') - Math.min(...loadEnds) };
}

/** One process reads revision 1 from the origin. Before it can store that, another makes revision 2 and deletes. */
async function racedDelete(fleet) {
  const [loader, writer] = fleet.workers;
  const keys = Array.from({ length: RACED_KEYS }, (_, index) => `raced:${index}`);
  await loader.run('beginLoads', { keys, revision: 1 });
  await writer.run('remove', { keys });
  await loader.run('finishLoads', { revision: 2 });
  // Time for any message between the processes to arrive.
  await sleep(200);
  const results = await onAll(fleet.workers, 'burst', { keys, loadMs: 0, revision: 2 });
  return sum(results.map((result) => result.stale));
}

async function killedHolder(fleet) {
  const keys = ['orphaned'];
  const holder = fleet.workers.pop();
  await holder.run('beginLoads', { keys });
  await holder.kill();
  const results = await onAll(fleet.workers, 'burst', { keys, loadMs: LOAD_MS });
  return Math.max(...results.map(({ startedAt, answeredAt }) => answeredAt - startedAt));
}

async function hotKey(fleet) {
  await onAll(fleet.workers, 'burst', { keys: ['hot'], loadMs: LOAD_MS });
  const results = await onAll(fleet.workers, 'steady', {
    key: 'hot',
    everyMs: HOT.everyMs,
    ms: HOT.ms,
    loadMs: LOAD_MS,
  });
  const calls = results.flatMap((result) => result.calls);
  if (calls.some((call) => call.failed)) throw new Error(`${fleet.id} failed a call on the hot key.`);
  return {
    calls: calls.length,
    loadsPerTtl: sum(results.map((result) => result.loads)) / (HOT.ms / HOT.ttl),
    // A slow call alone may be the machine's doing: this one also got a value that didn't exist when it began.
    waited: calls.filter(({ age, latency }) => age < 0 && latency > LOAD_MS / 4).length,
    // Lifetimes start when a value is stored, which is a little after its load.
    expired: calls.filter(({ age }) => age > HOT.ttl + LOAD_MS / 4).length,
  };
}

async function freeze(server) {
  await sleep(500);
  server.freeze();
  await sleep(FREEZE_MS);
  server.thaw();
}

async function trafficThroughFreeze(fleet) {
  const results = await onAll(fleet.workers, 'steady', { everyMs: 50, ms: FREEZE_MS + 1000, loadMs: LOAD_MS });
  const calls = results.flatMap((result) => result.calls);
  return {
    calls: calls.length,
    errors: calls.filter((call) => call.failed).length,
    slowest: largest(calls, 'latency'),
  };
}
