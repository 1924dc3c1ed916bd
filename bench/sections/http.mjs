import autocannon from 'autocannon';
import { figure, table } from '../lib/format.mjs';
import { alternate, medianOf } from '../lib/rounds.mjs';
import { killWorkers, Worker } from '../lib/workers.mjs';
import { productOf } from '../worker/product.mjs';

const CONNECTIONS = 64;
const WARM_UP_REQUESTS = 5000;
const TURN_REQUESTS = 2500;

const LARGE = 100_000;
const SIZES = [1000, LARGE];
const JSON_SERVERS = [
  { handler: 'bytes', label: 'Ready bytes' },
  { handler: 'response', label: '`@CachedResponse`' },
  { handler: 'response', id: 'inside', hasInterceptor: true, label: 'The same, inside an interceptor' },
  { handler: 'interceptor', label: '`CacheInterceptor`' },
];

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

/** Whole responses, by the server's CPU time: the load generator shares the machine. */
export async function responses({ server, rounds }) {
  const rows = [];
  for (const platform of ['Express', 'Fastify']) {
    const start = async ({ handler, hasInterceptor, id = handler }) => {
      const options = { id: `${platform}-${id}`, platform, handler, hasInterceptor, sizes: SIZES, url: server.url };
      return { id, url: await new Worker(options.id).run('serve', options) };
    };
    const started = await Promise.all(JSON_SERVERS.map(start));
    for (const size of SIZES) {
      const title = `${platform}, ${size / 1000} KB`;
      const body = JSON.stringify(productOf('kettle', size));
      const samples = await alternate(title, started, rounds, async ({ url }, warmUp) => {
        const amount = (warmUp ? WARM_UP_REQUESTS : TURN_REQUESTS) * (size === LARGE ? 0.4 : 1);
        const cpu = async () => Number(await (await fetch(`${url}/cpu`)).text());
        const before = await cpu();
        await request(`${url}/${size}`, amount, body);
        return { micros: ((await cpu()) - before) / amount };
      });
      const times = JSON_SERVERS.map(({ handler, id = handler }) => figure(medianOf(samples[id], 'micros')));
      rows.push([title, ...times]);
    }
    await killWorkers();
  }
  const head = ['CPU µs a request', ...JSON_SERVERS.map(({ label }) => label)];
  return { blocks: { responses: table([head, ...rows]) } };
}
