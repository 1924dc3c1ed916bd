/**
 * Every set-up that is measured: a file in libraries/, and the options that its `open` gets beside `url`, `namespace`,
 * `ttl` (milliseconds) and `load(key)`. `open` resolves to `{ read(key), remove(key), close() }`. Those in
 * cold-runs.mjs also have `clear()` and `invalidateTag(tag)`.
 *
 * - `local`: keep an in-process tier in front of Redis.
 * - `forgetful`: keep so few entries in the process that each is new to it whenever it is read.
 * - `shared`: hand every caller the same object.
 * - `tagged`: give each entry the tags of `tagsOf`.
 * - `pipelined`: `false` turns ioredis's auto-pipelining off, which can be the faster way to make misses.
 * - `guarded`: turn on all that the library has against expiry and a silent Redis. Where that costs a peer speed, it is
 *   off in the speed tables.
 */
export const contenders = {
  stampede: { label: 'nestjs-stampede', library: 'stampede', local: true },
  'stampede-immutable': { label: 'nestjs-stampede, `immutable`', library: 'stampede', local: true, shared: true },
  'stampede-decorator': { label: 'nestjs-stampede, `@Cached`', library: 'stampede', local: true, decorated: true },
  'stampede-tagged': { label: 'nestjs-stampede, 3 tags', library: 'stampede', local: true, tagged: true },
  'stampede-first': { label: 'nestjs-stampede, first read', library: 'stampede', forgetful: true },
  'stampede-redis': { label: 'nestjs-stampede, `local: false`', library: 'stampede' },
  'stampede-redis-tagged': { label: 'nestjs-stampede, `local: false`, 3 tags', library: 'stampede', tagged: true },
  'cache-manager': { label: 'cache-manager', library: 'cache-manager', local: true, shared: true },
  'cache-manager-redis': { label: 'cache-manager, Redis alone', library: 'cache-manager' },
  bentocache: { label: 'BentoCache', library: 'bentocache', local: true },
  'bentocache-shared': { label: 'BentoCache, `serialize: false`', library: 'bentocache', local: true, shared: true },
  'bentocache-tagged': { label: 'BentoCache, 3 tags', library: 'bentocache', local: true, tagged: true },
  'bentocache-redis': { label: 'BentoCache, Redis alone', library: 'bentocache' },
  'bentocache-redis-tagged': { label: 'BentoCache, Redis alone, 3 tags', library: 'bentocache', tagged: true },
  dedupe: { label: 'async-cache-dedupe', library: 'async-cache-dedupe' },
  'dedupe-plain': { label: 'async-cache-dedupe, no pipelining', library: 'async-cache-dedupe', pipelined: false },
  'dedupe-tagged': { label: 'async-cache-dedupe, 3 tags', library: 'async-cache-dedupe', tagged: true },
  'stampede-postgres': { label: 'nestjs-stampede on PostgreSQL', library: 'stampede', local: true },
  'stampede-postgres-remote': { label: 'nestjs-stampede on PostgreSQL, `local: false`', library: 'stampede' },
  'keyv-postgres': { label: 'cache-manager, @keyv/postgres', library: 'keyv-postgres' },
  'bentocache-postgres': { label: 'BentoCache, Knex', library: 'bentocache-postgres' },
  'lru-floor': { label: 'floor: lru-cache', library: 'lru-floor', local: true, shared: true },
  'redis-floor': { label: 'floor: ioredis', library: 'redis-floor' },
};

/** Each library as it is usually run. */
export const LIBRARIES = ['stampede', 'cache-manager', 'bentocache', 'dedupe'];

export const labelOf = (id) => contenders[id].label;
