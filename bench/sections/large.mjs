import { labelOf } from '../contenders.mjs';
import { bytes, millis, table } from '../lib/format.mjs';
import { alternate, medians } from '../lib/rounds.mjs';
import { startWorkers } from '../lib/workers.mjs';

const WITH_LOCAL_TIER = ['stampede', 'stampede-immutable', 'cache-manager', 'bentocache'];
const REDIS_ALONE = ['stampede-redis', 'cache-manager-redis', 'bentocache-redis', 'dedupe'];
const SIZES = [
  { bytes: 100_000, count: 20 },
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
    const rows = workers.map(({ id }) => {
      const { miss, missStall, firstHit, hit, hitStall } = medians(samples[id]);
      const tier = WITH_LOCAL_TIER.includes(id) ? 'local' : 'Redis';
      return [labelOf(id), ...[miss, missStall, firstHit, hit, hitStall].map(millis), tier];
    });
    tables.push([[title, 'Miss', 'Longest stall', 'First hit', 'Later hit', 'Longest stall', 'Hit from'], ...rows]);
  }
  return { blocks: { large: tables.map(table).join('\n\n') } };
}
