// A replica's side: an app on bare `pg`, each of whose queries is cached under its own text.
import { postgresIntegration } from 'nestjs-stampede/postgres';
import pg from 'pg';

let pool;

/** Gives the options for `boot`. */
export async function optionsFor(url, options) {
  await pool?.end();
  pool = new pg.Pool({ connectionString: url, max: 3, allowExitOnIdle: true }).on('error', () => {});
  pool.on('connect', (client) => client.on('error', () => {}));
  return { defaults: { ttl: '1h' }, integrations: [postgresIntegration(url, { autoInvalidate: true })], ...options };
}

export async function query(text, values) {
  return (await pool.query(text, values)).rows;
}

export async function read(cache, text) {
  let isHit = true;
  const rows = await cache.getOrSet(text, () => ((isHit = false), query(text)));
  return { rows, isHit };
}

/** Dies as the server says that it has committed, before anything else hears of it. */
export async function writeAndDie(text) {
  const client = await pool.connect();
  client.connection.prependListener('readyForQuery', () => process.kill(process.pid, 'SIGKILL'));
  await client.query(text);
}

/** Until the app closes, so that loads race with the writes. */
export function keepReading(scope, texts) {
  const { app, cache } = scope;
  const timer = setInterval(() => {
    if (scope.app !== app) return clearInterval(timer);
    for (let count = 0; count < 5; count++)
      read(cache, texts[Math.floor(Math.random() * texts.length)]).catch(() => {});
  }, 10);
}
