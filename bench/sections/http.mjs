import autocannon from 'autocannon';
import { figure, ratio, table } from '../lib/format.mjs';
import { build } from '../lib/build.mjs';
import { alternate, medianOf, ratioOf } from '../lib/rounds.mjs';
import { progress } from '../lib/terminal.mjs';
import { Worker } from '../lib/workers.mjs';

const CONNECTIONS = 64;
const WARM_UP_REQUESTS = 5000;
const TURN_REQUESTS = 2500;
const MAX_ROUNDS = 5;
const BASELINE = 'interceptor';

const servers = [
  { id: 'site', label: 'The sample app: `@Cached` data, rendered for each request' },
  { id: 'cached', label: '`@Cached` on the handler', handler: 'cached', local: true },
  { id: 'interceptor', label: '`CacheInterceptor`', handler: 'interceptor', local: true },
  { id: 'cached-redis', label: '`@Cached` on the handler, `local: false`', handler: 'cached', local: false },
  { id: 'interceptor-redis', label: '`CacheInterceptor`, Redis alone', handler: 'interceptor', local: false },
  { id: 'variable', label: 'floor: the page in a variable', handler: 'variable' },
];

export async function http({ server, rounds }) {
  build('build:app', 'sample-app', 'dist/sample-app/main.js');
  progress('HTTP: starting the database');
  const { prepareDatabase } = await import('../../dist/sample-app/database/prepare-database.js');
  const database = await prepareDatabase(undefined);
  try {
    const samples = await measure({ url: server.url, databaseUrl: database.url }, Math.min(rounds, MAX_ROUNDS));
    const rows = servers.map(({ id, label }) => [
      label,
      figure(medianOf(samples[id], 'perSecond')),
      id === BASELINE ? '1×' : ratio(ratioOf(samples[id], samples[BASELINE], 'perSecond')),
    ]);
    return { blocks: { http: table([['Home page', 'Requests a second', 'Against `CacheInterceptor`'], ...rows]) } };
  } finally {
    await database.stop();
  }
}

async function measure(settings, rounds) {
  progress('HTTP: starting the servers');
  const start = async (options) => ({
    id: options.id,
    url: await new Worker(options.id).run('serve', { ...options, ...settings }),
  });
  const started = await Promise.all(servers.map(start));
  const pages = [];
  for (const { url } of started) pages.push(await (await fetch(url)).text());
  if (new Set(pages).size !== 1) throw new Error('The servers gave different home pages.');
  return alternate('HTTP', started, rounds, ({ url }, warmUp) =>
    request(url, warmUp ? WARM_UP_REQUESTS : TURN_REQUESTS, pages[0]),
  );
}

async function request(url, amount, expectBody) {
  const start = performance.now();
  let end;
  // autocannon notices that it is done only when it next takes a sample.
  const run = autocannon({ url, amount, expectBody, connections: CONNECTIONS, sampleInt: 50 });
  run.on('response', () => (end = performance.now()));
  const { errors, mismatches, non2xx } = await run;
  if (errors + mismatches + non2xx > 0) throw new Error(`${url} gave errors or wrong pages.`);
  return { perSecond: amount / ((end - start) / 1000) };
}
