import { bytes, count, millis, ratio, table } from '../lib/format.mjs';
import { alternate, medianOf, ratioOf } from '../lib/rounds.mjs';
import { startWorker } from '../lib/workers.mjs';

const FACTOR = 10;
const MAX_ROUNDS = 5;

const dimensions = [
  { workload: 'callers', name: 'callers', work: 'Callers at once on one missing key', n: 2000 },
  { workload: 'keys', name: 'keys', work: 'Missing keys at once', n: 1000 },
  { workload: 'tags', name: 'tags', work: 'Tags on each of 50 entries: miss, hit, invalidate', n: 20 },
  { workload: 'batch', name: 'batch size', work: 'Missing ids in one `getOrSetMany`', n: 1000 },
  { workload: 'bytes', name: 'value size', work: 'Bytes in one value: miss, Redis hit', n: 500_000 },
];

export async function scaling({ server, admin, rounds }) {
  const rows = [['Work', 'Size', 'Time', 'Growth', 'Memory', 'Growth']];
  for (const { workload, name, work, n } of dimensions) {
    const worker = await startWorker('stampede', { url: server.url });
    const sizes = [
      { id: 'small', n, repeats: FACTOR },
      { id: 'large', n: n * FACTOR, repeats: 1 },
    ];
    const { small, large } = await alternate(`Scaling, ${name}`, sizes, Math.min(rounds, MAX_ROUNDS), async (size) => {
      await admin.flushall();
      const time = await worker.run('scalingTime', { workload, ...size });
      await admin.flushall();
      return { time, memory: await worker.run('scalingMemory', { workload, ...size }) };
    });
    await worker.kill();

    const both = (field, format) => `${format(medianOf(small, field))} → ${format(medianOf(large, field))}`;
    const cells = (field, format) => [both(field, format), ratio(ratioOf(large, small, field))];
    rows.push([work, `${count(n)} → ${count(n * FACTOR)}`, ...cells('time', millis), ...cells('memory', bytes)]);
  }
  return { blocks: { scaling: table(rows) } };
}
