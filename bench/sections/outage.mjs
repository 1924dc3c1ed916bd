import { setTimeout as sleep } from 'node:timers/promises';
import { now } from '../../scripts/lib/clock.mjs';
import { count, millis, table } from '../lib/format.mjs';
import { largest } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { onAll, startWorkers } from '../lib/workers.mjs';

const PROCESSES = 4;
const TRAFFIC = { everyMs: 20, loadMs: 100 };
const BEFORE_MS = 500;
const AFTER_MS = 2000;
// They differ, so that Redis returns at different points of the pause between reconnections.
const FAULT_LENGTHS_MS = [5000, 5130, 5260];

const faults = [
  { name: 'Killed', begin: (server) => server.kill(), end: (server) => server.restart() },
  { name: 'Frozen with its sockets open', begin: (server) => server.freeze(), end: (server) => server.thaw() },
];

export async function outage({ server, admin }) {
  // It is not needed here, and would report each fault.
  admin.disconnect();
  const workers = await startWorkers(Array(PROCESSES).fill('stampede'), { url: server.url });
  const rows = [['Redis, for about 5 s', 'Errors', 'Slowest call', 'Sharing is back after']];
  for (const fault of faults) {
    progress(`Outage: ${fault.name}`);
    const runs = [];
    for (const faultMs of FAULT_LENGTHS_MS) runs.push(await sufferFault(server, workers, fault, faultMs));
    const calls = runs.flatMap((run) => run.calls);
    rows.push([
      fault.name,
      `${count(calls.filter((call) => call.failed).length)} of ${count(calls.length)}`,
      millis(largest(calls, 'latency')),
      millis(largest(runs, 'recovery')),
    ]);
  }
  return { blocks: { outage: table(rows) } };
}

async function sufferFault(server, workers, { name, begin, end }, faultMs) {
  const traffic = onAll(workers, 'steadyThroughOutage', { ...TRAFFIC, ms: BEFORE_MS + faultMs + AFTER_MS });
  await sleep(BEFORE_MS);
  await begin(server);
  await sleep(faultMs);
  await end(server);
  const endedAt = now();
  const results = await traffic;

  const burst = await onAll(workers, 'burst', { keys: [`after:${endedAt}`], loadMs: TRAFFIC.loadMs });
  const isShared = burst.flatMap(({ loadEnds }) => loadEnds).length === 1;
  if (!isShared || results.some(({ recoveredAt }) => !recoveredAt)) throw new Error(`${name}: sharing did not resume.`);
  return {
    calls: results.flatMap(({ calls }) => calls),
    recovery: largest(results, 'recoveredAt') - endedAt,
  };
}
