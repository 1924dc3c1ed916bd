// What the section `cold` can run. The command line checks its options against this, so it imports no package.

/** By the name that `--only` takes: a contender, and how its loads are arranged. */
export const COLD_RUNS = {
  stampede: { id: 'stampede', isOurs: true },
  names: { id: 'stampede', isOurs: true, names: 50, remark: 'fifty names' },
  nested: { id: 'stampede', isOurs: true, isNested: true, remark: 'nested' },
  unlimited: { id: 'stampede', policy: { maxConcurrentLoads: false }, remark: '`maxConcurrentLoads: false`' },
  'cache-manager': { id: 'cache-manager', hasNoTags: true, hasNoBus: true },
  bentocache: { id: 'bentocache' },
  dedupe: { id: 'dedupe' },
};

/** The ways to empty the cache, by the name that `--empty` takes. */
export const EMPTYINGS = {
  flush: 'Redis is flushed',
  restart: 'Redis restarts empty',
  clear: 'The cache is cleared',
  tag: 'A tag ends every entry',
  version: 'The version changes',
};
