import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { SET_UP, trafficOf } from '../blog/traffic.mjs';
import { count, table } from '../lib/format.mjs';
import { withPostgres } from '../lib/postgres.mjs';
import { sum } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { Worker } from '../lib/workers.mjs';

/* Each is a file of blog/. It exports `label`, and `open(url)`, which gives `integration(options)` and each operation. */
const ORMS = ['typeorm', 'prisma', 'drizzle'];
const CONTENDERS = { none: 'No cache', ttl: 'A ttl alone', table: 'By table', row: 'By row', hand: 'Tags by hand' };
const CLI = fileURLToPath(new URL('../../dist/esm/cli/main.js', import.meta.url));
const WARM_UP = 1000;
const COUNTED = 4000;
/** Operations in one task of a worker. */
const CHUNK = 500;
/** Of what the tags by hand save. */
const LEAST_SHARE = 0.9;

export function blog({ server }) {
  return withPostgres(async ({ url, sql }) => {
    const operations = trafficOf(WARM_UP + COUNTED);
    const columns = [];
    for (const orm of ORMS.filter((name) => name.startsWith(process.env.BENCH_ORM ?? ''))) {
      const runs = {};
      for (const contender of Object.keys(CONTENDERS)) {
        progress(`Blog: ${orm}, ${CONTENDERS[contender]}`);
        const name = `${orm}_${contender}`;
        await sql(`CREATE DATABASE ${name}`);
        const database = url.replace(/\w+$/, name);
        runs[contender] = await play({ orm, contender, database, redis: server.url }, operations);
      }
      const judged = Object.entries(runs).map(([contender, run]) => [contender, judge(run, runs.none)]);
      columns.push({ label: runs.none.label, ...Object.fromEntries(judged) });
    }
    return { blocks: blocksOf(columns), faults: columns.flatMap(faultsOf) };
  });
}

/** In a process and a database of its own. */
async function play(setUp, operations) {
  const client = new pg.Client(setUp.database);
  await client.connect();
  await client.query(SET_UP).finally(() => client.end());
  if (setUp.contender === 'row') execFileSync(process.execPath, [CLI, 'follow', '--database', setUp.database]);

  const worker = new Worker(setUp.contender);
  const label = await worker.run('openBlog', setUp);
  const steps = [];
  for (let first = 0; first < operations.length; first += CHUNK) {
    steps.push(...(await worker.run('playBlog', { operations: operations.slice(first, first + CHUNK) })));
  }
  await worker.kill();
  return { label, steps: steps.slice(WARM_UP) };
}

/** The run with no cache has each read's right answer, and the queries that each operation takes. */
function judge({ steps }, { steps: uncached }) {
  const reads = steps.map((step, index) => ({ ...step, right: uncached[index] })).filter(({ isWrite }) => !isWrite);
  const queriesOf = (some) => sum(some.map(({ right }) => right.queries));
  const loaded = reads.filter(({ isLoaded }) => isLoaded);
  const loads = Object.fromEntries(reads.map(({ name }) => [name, 0]));
  for (const { name } of loaded) loads[name]++;
  return {
    queries: queriesOf(loaded),
    saved: 1 - queriesOf(loaded) / queriesOf(reads),
    old: reads.filter(({ answer, right }) => answer !== right.answer).length,
    loads,
  };
}

function blocksOf(columns) {
  const rows = (cellsOf) => Object.entries(CONTENDERS).map(([contender, label]) => [label, ...cellsOf(contender)]);
  const outcome = ({ saved, old }) => `${Math.round(100 * saved)}% saved, ${count(old)} old`;
  const names = Object.keys(columns[0].none.loads).sort();
  const details = columns.map((column) =>
    table([
      [column.label, 'Queries', ...names.map((name) => `Loads of ${name}`)],
      ...rows((contender) =>
        [column[contender].queries, ...names.map((name) => column[contender].loads[name])].map(count),
      ),
    ]),
  );
  const head = ['Queries and answers', ...columns.map(({ label }) => label)];
  return {
    blog: table([head, ...rows((contender) => columns.map((column) => outcome(column[contender])))]),
    'blog-loads': details.join('\n\n'),
  };
}

function faultsOf({ label, ...runs }) {
  const faults = ['table', 'row', 'hand']
    .filter((contender) => runs[contender].old > 0)
    .map((contender) => `${label}, ${CONTENDERS[contender]}: ${runs[contender].old} answers were old.`);
  const share = runs.row.saved / runs.hand.saved;
  if (!(share >= LEAST_SHARE))
    faults.push(`${label}: by row saved only ${share.toFixed(2)} of what the tags by hand did.`);
  return faults;
}
