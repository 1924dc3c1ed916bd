// npm run test:rows -- --operations 1000000 --seed 1 --like 'FULL JOIN'
import { parseArgs } from 'node:util';
import { startPostgres } from '../../scripts/lib/postgres-server.mjs';
import { outsider, runHistory } from './history.mjs';
import { PRELUDE } from './schemas.mjs';

/** Each seed has a schema of its own, and this many operations. */
const PER_SEED = 2500;
/** The least share of reads that must be hits although a table of theirs was just written. By table, none would be. */
const MIN_BY_ROW = 0.1;

const option = (value) => ({ type: 'string', default: value });
const { values } = parseArgs({ options: { operations: option('1000000'), seed: option('1'), like: option('') } });
const like = new RegExp(values.like);
const [operations, first] = ['operations', 'seed'].map((name) => {
  const value = values[name];
  if (/^[1-9]\d{0,8}$/.test(value)) return Number(value);
  console.error(`--${name} is "${value}". Give a whole number from 1.`);
  process.exit(2);
});

// Tables that were never analysed look large enough to compile their queries.
const server = await startPostgres({ settings: { synchronous_commit: 'off', autovacuum: 'off', jit: 'off' } });
const urlOf = (database) => server.url.replace(/postgres$/, database);
const template = await outsider(urlOf('template1'));
await template.query(PRELUDE);
await template.end();
const admin = await outsider(server.url);

const counts = { operations: 0, queries: 0, reads: 0, hits: 0, hitsByRow: 0, appWrites: 0, outsideWrites: 0 };
const last = first + Math.ceil(operations / PER_SEED) - 1;
const start = performance.now();
let failure;
for (let seed = first; seed <= last && !failure; seed++) {
  await admin.query(`CREATE DATABASE seed_${seed}`);
  const old = await runHistory(urlOf(`seed_${seed}`), { seed, operations: PER_SEED, like }, counts);
  await admin.query(`DROP DATABASE seed_${seed}`);
  if (old) console.log(old);
  if (old) failure = `an old answer. To repeat it, add: --seed ${seed} --operations ${PER_SEED}`;
  if (seed % 40 === 0) console.log(`Seed ${seed}: ${counts.operations} operations`);
}
await admin.end();
await server.stop();

if (counts.hitsByRow < MIN_BY_ROW * counts.reads) failure ??= 'too few hits by row';
console.log(`From seed ${first}, in ${Math.round((performance.now() - start) / 1000)} s:`, counts);
console.log(failure ? `FAILED ${failure}` : 'PASSED');
process.exitCode = failure ? 1 : 0;
