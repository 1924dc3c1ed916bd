// Runs in each process: reads an origin through a cache that verifies every hit, and writes to it rightly.
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { STOCK_TTL, STOCKS, stocksIn } from './workload.mjs';

/** A key that is written much more often than this would have each difference explained by the next write. */
const WRITES_PER_TICK = 0.025;
/** How long after its write an invalidation may be called. */
const LONGEST_PAUSE_MS = 600;
const POLICY = { ttl: STOCK_TTL, staleWhileRevalidate: 1000 };

export class VerifiedTraffic {
  #cache;
  #recording;
  #random;
  #directory;

  /** The origin is a `directory` that all processes share. A stock is the length of its file. */
  constructor(app, recording, random, directory) {
    recording.watch(app, { isVerified: true });
    this.#cache = app.cache;
    this.#recording = recording;
    this.#random = random;
    this.#directory = directory;
    app.cache.events$.subscribe(
      ({ type, key }) => type === 'mismatch' && recording.add({ type, key, isVerified: true }),
    );
  }

  /** A call that fails is left to end the process, which the checks report. */
  call() {
    const { chance, pick } = this.#random;
    const stock = pick(STOCKS);
    if (chance(WRITES_PER_TICK)) void this.#write(stock);
    else if (chance(0.6)) void this.#readOne(stock);
    else if (chance(0.5)) void this.#readMany([stock, pick(STOCKS), pick(STOCKS)]);
    else this.#readShelf(stock.replace('stock', 'shelf'));
  }

  /** As its process ends. */
  report() {
    const count = Object.values(this.#cache.stats().names).reduce((sum, { verified }) => sum + verified, 0);
    this.#recording.add({ type: 'verified', count });
  }

  #readOne(stock) {
    const load = async ({ purpose }) => {
      const value = await this.#select(stock);
      if (purpose === 'verify' && value.count !== (await reading).count) this.#recording.add({ type: 'difference' });
      return value;
    };
    const reading = this.#cache.getOrSet(stock, load, { ...POLICY, tags: [stock] });
    return reading;
  }

  #readMany(stocks) {
    const load = async (ids) => new Map(await Promise.all(ids.map(async (id) => [id, await this.#select(id)])));
    return this.#cache.getOrSetMany(stocks, load, { ...POLICY, key: String, tags: (stock) => [stock] });
  }

  #readShelf(shelf) {
    void this.#cache.getOrSet(shelf, () => Promise.all(stocksIn(shelf).map((stock) => this.#readOne(stock))), POLICY);
  }

  async #select(stock) {
    const count = statSync(join(this.#directory, stock), { throwIfNoEntry: false })?.size ?? 0;
    await sleep(this.#random.between(0, 8));
    return { count };
  }

  /** It takes place in no method that the cache knows of, and is recorded from before the origin changes. */
  async #write(stock) {
    const operation = this.#random.pick(['delete', 'markStale', 'invalidateTags', 'markTagsStale']);
    const call = { type: 'invalidation', isVerified: true, operation, keys: [stock] };
    const outcome = await this.#recording.attempt(call, async () => {
      appendFileSync(join(this.#directory, stock), '.');
      await sleep(this.#random.between(0, LONGEST_PAUSE_MS));
      return this.#cache[operation](operation.includes('Tags') ? [stock] : stock);
    });
    this.#recording.add({ ...call, ...outcome });
  }
}
