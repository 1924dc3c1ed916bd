import { bytes, count, figure, millis, table } from '../lib/format.mjs';
import { redisInfo } from '../lib/redis-usage.mjs';
import { alternate, medians } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { startWorker } from '../lib/workers.mjs';

const MAX_ROUNDS = 3;
const BURSTS = [
  { id: '30,000 cold keys at once', kind: 'keys', count: 30_000 },
  { id: 'The same, when all their loads end together', kind: 'keysAtOneTime', count: 30_000 },
  { id: 'A batch of 10,000', kind: 'batch', count: 10_000 },
  { id: 'A `delete` of 100,000', kind: 'delete', count: 100_000 },
];
const MAX_BYTES = 16e6;
/** `count` is more than fit. */
const FILLS = [
  { id: 'Objects of 1 KB', kind: 'objects', count: 6000 },
  { id: 'The same, `immutable`', kind: 'objects', count: 6000, immutable: true },
  { id: 'Lists of 50 rows with dates', kind: 'rows', count: 1000 },
  { id: 'Strings of 3 KB', kind: 'strings', count: 4000 },
  { id: 'Numbers', kind: 'tiny', count: 35_000 },
];

export async function bursts({ server, admin, rounds }) {
  const worker = await startWorker('stampede', { url: server.url });
  const samples = await alternate('Bursts', BURSTS, Math.min(rounds, MAX_ROUNDS), async (burst) => {
    await admin.flushall();
    return worker.run('stallOf', burst);
  });
  const results = BURSTS.map(({ id }) => ({ id, ...medians(samples[id]) }));

  progress('Counting the commands of a batch');
  // With a long lease, for the number of renewals depends on the machine's speed.
  await worker.run('open', { id: 'stampede', url: server.url, settings: { lock: { lease: '1m' } } });
  const commands = [];
  for (const tags of [0, 10]) {
    const before = await commandsOf(admin);
    await worker.run('taggedBatch', { count: 10_000, tags });
    commands.push((await commandsOf(admin)) - before);
  }
  const [untagged, tagged] = commands;
  const rows = results.map(({ id, calls, stall, total }) => [id, ...[calls, stall, total].map(millis)]);
  const tables = [
    [['Burst', 'Making the calls', 'Longest stall after that', 'In all'], ...rows],
    [
      ['A batch of 10,000 ids', 'Commands'],
      ['With no tags', count(untagged)],
      ['Sharing ten tags', count(tagged)],
    ],
  ];
  return { blocks: { bursts: tables.map(table).join('\n\n') } };
}

/** Those inside scripts count too. */
const commandsOf = async (admin) => Number((await redisInfo(admin)).total_commands_processed);

export async function heap({ server }) {
  const rows = [];
  for (const fill of FILLS) {
    progress(`Heap: ${fill.id}`);
    const settings = { local: { maxBytes: MAX_BYTES, maxEntries: 50_000 } };
    const worker = await startWorker('stampede', { url: server.url, settings });
    const { heap } = await worker.run('heapWhenFull', fill);
    await worker.kill();
    rows.push([fill.id, bytes(heap), `${figure(heap / MAX_BYTES)}×`]);
  }
  return {
    blocks: { heap: table([[`A full local tier of ${bytes(MAX_BYTES)}`, 'Heap', 'Against `maxBytes`'], ...rows]) },
  };
}
