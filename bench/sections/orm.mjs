import { readdirSync } from 'node:fs';
import { micros, ratio, table } from '../lib/format.mjs';
import { roundTripsOf, startCountingProxy } from '../lib/round-trips.mjs';
import { alternate, medianOf, ratioOf } from '../lib/rounds.mjs';
import { killWorkers, Worker } from '../lib/workers.mjs';

/*
 * Each file in orms/ is one ORM. It exports:
 *
 *   label              its name in the tables
 *   startDatabase()    starts a server that holds 100 rows, and resolves to { url, stop }
 *   open(url)          connects (a worker does so twice), and resolves to:
 *     integration(options)   its CacheIntegration
 *     findOne(), findAll()   a query for one entity, and for all 100
 *     findAllCached()        if the ORM has a query cache of its own, findAll through that
 *     write(), transaction() one write, and a transaction of several
 */
const ORMS = new URL('../orms/', import.meta.url);
const TURN_MS = 100;
const PAIRS_MS = 300;
const WARM_UP_MS = 1500;
const MAX_HIT_ROUNDS = 5;

export async function orm({ server, rounds }) {
  const files = readdirSync(ORMS).filter((file) => file.startsWith(process.env.BENCH_ORM ?? ''));
  const results = [];
  for (const file of files) results.push(await measure(new URL(file, ORMS).href, server, rounds));

  const hooks = results.map(({ label, rate, write, transaction }) => [
    label,
    ratio(rate),
    `${write}`,
    `${transaction}`,
  ]);
  const hits = results.map(({ label, many }) => [
    label,
    ...[many.findAll, many.findAllCached, many.hit].map((samples) => (samples ? micros(medianOf(samples, 'cpu')) : '')),
    ratio(ratioOf(many.hit, many.findAll, 'rate')),
  ]);
  const tables = [
    [['With autoInvalidate', 'Query rate, to that without', 'Round trips a write', 'A transaction'], ...hooks],
    [['100 entities, CPU a call', 'Query', "The ORM's own cache", 'Local hit', 'Hits to queries'], ...hits],
  ];
  return { blocks: { orm: tables.map(table).join('\n\n') } };
}

async function measure(file, server, rounds) {
  const { label, startDatabase } = await import(file);
  const database = await startDatabase();
  const proxy = await startCountingProxy(server);
  try {
    const worker = new Worker(label);
    const { hasOwnCache } = await worker.run('openOrm', { file, database: database.url, redis: proxy.url });
    const pairs = (_subject, warmUp) => worker.run('compareOrm', { ms: warmUp ? WARM_UP_MS : PAIRS_MS });
    const { [label]: one } = await alternate(label, [worker], rounds, pairs);
    const calls = ['findAll', 'hit', ...(hasOwnCache ? ['findAllCached'] : [])].map((id) => ({ id }));
    const turn = ({ id }) => worker.run('timeOrm', { call: id, ms: TURN_MS });
    const many = await alternate(label, calls, Math.min(rounds, MAX_HIT_ROUNDS), turn);
    const trips = (call) => roundTripsOf(proxy, () => worker.run('callOrm', { call }));
    return {
      label,
      rate: ratioOf(
        one.map(({ auto }) => auto),
        one.map(({ plain }) => plain),
        'rate',
      ),
      many,
      write: await trips('write'),
      transaction: await trips('transaction'),
    };
  } finally {
    await killWorkers();
    proxy.close();
    await database.stop();
  }
}
