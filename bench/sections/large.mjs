import { labelOf } from '../contenders.mjs';
import { bytes, millis, table } from '../lib/format.mjs';
import { alternate, median } from '../lib/rounds.mjs';
import { startWorkers } from '../lib/workers.mjs';

const WITH_LOCAL_TIER = ['stampede', 'stampede-immutable', 'cache-manager', 'bentocache'];
const REDIS_ALONE = ['stampede-redis', 'cache-manager-redis', 'bentocache-redis', 'dedupe'];
const SIZES = [
  { bytes: 100_000, count: 30 },
  { bytes: 5_000_000, count: 2 },
];
const MAX_ROUNDS = 3;

export async function large({ server, rounds }) {
  const workers = await startWorkers([...WITH_LOCAL_TIER, ...REDIS_ALONE], { url: server.url });
  const tables = [];
  for (const size of SIZES) {
    const title = `${bytes(size.bytes)} value`;
    const turn = (worker) => worker.run('largeValues', size);
    const samples = await alternate(title, workers, Math.min(rounds, MAX_ROUNDS), turn);
    const cells = (id, kind) =>
      ['ms', 'stall'].map((field) => millis(median(samples[id].map((sample) => sample[kind][field]))));
    const tier = (id) => (WITH_LOCAL_TIER.includes(id) ? 'local' : 'Redis');
    tables.push([
      [title, 'Miss', 'Longest stall', 'Hit', 'Longest stall', 'Hit from'],
      ...workers.map(({ id }) => [labelOf(id), ...cells(id, 'miss'), ...cells(id, 'hit'), tier(id)]),
    ]);
  }
  return { blocks: { large: tables.map(table).join('\n\n') } };
}
