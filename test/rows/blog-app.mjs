// The replica's side of blog.spec.ts: the benchmark's blog, on one of its ORMs.
import { randomUUID } from 'node:crypto';
import pg from 'pg';

export async function openBlog(scope, orm, url) {
  const blog = await (await import(`../../bench/blog/${orm}.mjs`)).open(url);
  const pool = new pg.Pool({ connectionString: url, max: 1 }).on('error', () => {});

  /** Runs `load` through the cache, and says whether that was a hit. Its value must be the database's either way. */
  async function isHit(key, load) {
    let isLoaded = false;
    const text = async () => JSON.stringify(await load());
    const cached = await scope.cache.getOrSet(key, () => ((isLoaded = true), text()), { ttl: '1h', local: false });
    scope.assert.equal(cached, await text());
    return !isLoaded;
  }

  scope.blog = {
    write: (sql) => pool.query(sql).then(() => {}),
    isHit: (name, argument) => isHit(`${name} ${argument}`, () => blog[name](argument)),
    isQueryHit: (sql, values) => isHit(`${sql} ${values}`, async () => (await pool.query(sql, values)).rows),
    tagsOf: (sql, values) =>
      scope.cache.getOrSet(randomUUID(), async (load) => (await pool.query(sql, values), load.preview().tags), {
        ttl: '1h',
      }),
  };
  return { integrations: [blog.integration({ autoInvalidate: true })] };
}
