import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import { tagsOfRead, tagsOfWrite } from '../blog/tags.mjs';

/** Longer than a run, and with no early refresh, so that only an invalidation makes a second load. */
const POLICY = { ttl: '1h', beta: 0 };

let app;
let cache;
let isByHand;
let queries = 0;

export async function openBlog({ orm, contender, database, redis }) {
  const { label, open } = await import(`../blog/${orm}.mjs`);
  app = await open(database);
  isByHand = contender === 'hand';
  if (contender === 'none') countQueries();
  else cache = await startCache(redis, `${orm}-${contender}`, contender === 'table' || contender === 'row');
  return label;
}

/** The ORMs take `pg` from the project, and the benchmarks may have a copy of their own. */
function countQueries() {
  const copies = [import.meta.url, new URL('../../', import.meta.url)].map((from) => createRequire(from)('pg'));
  for (const { prototype } of new Set(copies.map(({ Client }) => Client))) {
    const { query } = prototype;
    prototype.query = function (...args) {
      queries++;
      return query.apply(this, args);
    };
  }
}

async function startCache(redis, namespace, autoInvalidate) {
  await import('reflect-metadata');
  const { NestFactory } = await import('@nestjs/core');
  const { CacheService, StampedeModule } = await import('../../dist/esm/index.js');
  const integrations = [app.integration({ autoInvalidate })];
  // A busy machine must not look like an outage.
  const imports = [StampedeModule.forRoot({ redis, namespace, integrations, redisTimeout: '30s' })];
  const root = { module: class AppModule {}, imports };
  return (await NestFactory.createApplicationContext(root, { logger: ['error', 'warn'] })).get(CacheService);
}

/** One at a time, so that each read has one right answer. */
export async function playBlog({ operations }) {
  const steps = [];
  for (const { name, argument, isWrite } of operations) {
    queries = 0;
    steps.push({ name, isWrite, ...(await (isWrite ? write : read)(name, argument)), queries });
  }
  return steps;
}

async function read(name, argument) {
  let isLoaded = false;
  const load = async () => ((isLoaded = true), app[name](argument));
  const policy = isByHand ? { ...POLICY, resultTags: (value) => tagsOfRead[name](argument, value) } : POLICY;
  const value = await (cache ? cache.getOrSet(`${name}:${argument}`, load, policy) : load());
  return { isLoaded, answer: createHash('sha256').update(JSON.stringify(value)).digest('base64') };
}

async function write(name, argument) {
  await app[name](argument);
  const tags = isByHand ? tagsOfWrite[name](argument) : [];
  if (tags.length > 0) await cache.invalidateTags(tags);
}
