import { Redis } from 'ioredis';
import { inflateSync } from 'node:zlib';
import { type CacheService, WaitTimeoutError } from '../../lib/index.js';
import { type RedisServer, startRedis } from '../../scripts/lib/redis-server.mjs';
import { boot } from '../e2e/app.js';
import { until } from '../support/gate.js';
import { portrait } from '../unit/values/helpers.js';
import { classes, samplesIn } from './samples.js';
import { ENTRIES } from './stored-entries.js';

/** Redis's keys and their text. */
type Records = Record<string, string>;

const CHANNEL = 'shop:notices';
const entries = samplesIn<Records>('entries.json');
const locks = samplesIn<Records>('locks.json');
const messages = samplesIn<string>('notices.json');

let server: RedisServer;
let redis: Redis;
let cache: CacheService;

beforeAll(async () => {
  server = await startRedis();
  redis = new Redis(server.url);
});
beforeEach(async () => {
  await redis.flushall();
  // Long times, so that only a sample can end a wait or a local copy.
  const times = { redisTimeout: '1h', lock: { lease: '1h' }, local: { maxLag: '1h' } };
  ({ cache } = await boot({
    redis: server.url,
    namespace: 'shop',
    classes,
    defaults: { ttl: '1h', jitter: 0 },
    ...times,
  }));
  await cache.get('connected');
});
afterAll(async () => {
  redis.disconnect();
  await server.stop();
});

async function records(): Promise<Records> {
  const keys = (await redis.keys('*')).filter((key) => key !== 'shop:run').sort();
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await redis.get(key)])));
}

/** Puts a sample in Redis as if it had just been written. */
async function plant(sample: Records): Promise<void> {
  const [seconds] = await redis.time();
  for (const [key, text] of Object.entries(sample)) {
    await redis.set(key, text.replace(/^(1 \w+) \d+ /, `$1 ${seconds}000 `), 'EX', 3600);
  }
}

/** Blanks what differs from one write to the next: an entry's time and load duration, and random tokens. */
function shapeOf(sample: Records): Records {
  const blank = (text: string) =>
    text
      .replace(/^1 \w+ \d{13} (\S+ \d+ \d+ \d+) \d+ /, '1 <id> <time> $1 <delta> ')
      .replace(/^.*/, (head) => head.replace(/[A-Za-z0-9]{12,}/g, '<token>'));
  return Object.fromEntries(Object.entries(sample).map(([key, text]) => [key, blank(text)]));
}

function expectSameShape(written: Records, sample: Records | undefined): void {
  if (!sample) throw new Error(`This case has no sample yet. Add: ${JSON.stringify(written)}`);
  expect(shapeOf(written)).toEqual(shapeOf(sample));
}

describe('entries', () => {
  it('has a case for every sample', () => expect(Object.keys(ENTRIES)).toEqual(Object.keys(entries)));

  describe.each(Object.entries(ENTRIES))('%s', (name, { key, value, policy, isMarkedStale }) => {
    it('is still read', async () => {
      await plant(entries[name]!);
      const served: string[] = [];
      cache.events$.subscribe(({ type }) => served.push(type));

      expect(portrait(await cache.getOrSet<unknown>(key, () => 'loaded', policy))).toEqual(portrait(value));
      expect(served).toContain(isMarkedStale ? 'stale' : 'hit');
      await cache.idle();
    });

    it('is still written the same', async () => {
      await cache.getOrSet(key, () => value, policy);
      if (isMarkedStale) await cache.markStale(key);

      expectSameShape(await records(), entries[name]);
    });
  });

  it.each([
    ['plain', () => cache.delete('product:1')],
    ['versioned', () => cache.delete('product:1')],
    ['tagged', () => cache.invalidateTags(['}odd tag'])],
    ['scoped, versioned and tagged', () => cache.clear()],
  ])('G4: the sample "%s" is still invalidated', async (name, invalidate) => {
    const { key, policy } = ENTRIES[name]!;
    await plant(entries[name]!);
    await invalidate();

    expect(await cache.getOrSet(key, () => 'loaded', policy)).toBe('loaded');
  });
});

describe('a compressed entry', () => {
  const value = Array.from({ length: 20 }, () => ({ name: 'Thé 🙂', at: new Date(0) }));
  const { sample } = samplesIn<Records>('compressed.json');
  /** Another zlib may give other bytes for the same text. */
  const inflated = (records: Records) =>
    Object.fromEntries(
      Object.entries(records).map(([key, text]) => [
        key,
        text.replace(/(?<=\nz\d+ ).*/, (data) => inflateSync(Buffer.from(data, 'base64')).toString()),
      ]),
    );

  it('is still read', async () => {
    await plant(sample!);

    expect(portrait(await cache.get('product:1'))).toEqual(portrait(value));
  });

  it('is still written the same', async () => {
    const writer = await boot({
      redis: server.url,
      namespace: 'shop',
      redisTimeout: '1h',
      compression: { minBytes: 1 },
    });
    await writer.cache.getOrSet('product:1', () => value, { ttl: '1h', jitter: 0 });

    expectSameShape(inflated(await records()), inflated(sample!));
  });
});

describe.each([
  ['plain', {}],
  ['versioned', { version: 2 }],
])('the lock and fence of a %s load', (name, policy) => {
  it('G1: are still respected', async () => {
    await plant(locks[name]!);

    await expect(cache.getOrSet('product:1', () => 1, { ...policy, wait: 0 })).rejects.toThrow(WaitTimeoutError);
  });

  it('are still written the same, with an empty list of waiters', async () => {
    const during = Object.entries(await cache.getOrSet('product:1', records, policy));

    expectSameShape(Object.fromEntries(during.map(([key, text]) => [key, text.replace(' - ', ' ')])), locks[name]);
  });
});

describe('what later releases added', () => {
  const added = samplesIn<Records>('large-fleets.json');
  const blank = (text: string) => text.replace(/[a-z\d]{16,}/g, '<id>');
  const blanked = (sample: Records) => Object.entries(sample).map(([key, text]) => [key, blank(text)]);
  const LOCK = 'shop:{product:1}:l';

  it('a lock that names its holder and a waiter is still written the same', async () => {
    const { cache: holder } = await boot({ redis: server.url, namespace: 'shop' });
    const lock = await holder.getOrSet('product:1', async () => {
      await cache.getOrSet('product:1', () => 1, { wait: 0 }).catch(() => {});
      return { [LOCK]: (await redis.get(LOCK))! };
    });

    expect(blanked(lock)).toEqual(blanked({ [LOCK]: added.lock![LOCK]! }));
  });

  it("G3: that lock's waiters are still told on their own channels, and a new one is listed", async () => {
    const subscriber = redis.duplicate();
    const message = new Promise<string>((resolve) => subscriber.on('message', (_channel, text) => resolve(text)));
    const [, waiter] = / -(\w+)- /.exec(added.lock![LOCK]!)!;
    await subscriber.subscribe(`${CHANNEL}:${waiter}`);
    await plant(added.lock!);

    // Nobody is subscribed to its holder's channel.
    expect(await cache.getOrSet('product:1', () => 'loaded')).toBe('loaded');

    expect(blank(await message.finally(() => subscriber.disconnect()))).toBe('<id>["abandoned","product:1"]');
  });

  it('G4: a message that names its place in a log still drops the copy that it names, and no other', async () => {
    for (const key of ['product:1', 'bystander']) await cache.getOrSet(key, () => 'kept');
    await redis.flushall();

    await redis.publish(CHANNEL, added.log!.next!);

    await until(async () => (await cache.get('product:1')) === undefined);
    expect(await cache.get('bystander')).toBe('kept');
  });
});

describe('messages', () => {
  const tagged = ENTRIES.tagged!;
  const failRefresh = () => cache.refresh('product:1', () => Promise.reject(new Error())).catch(() => {});

  it.each([
    ['stored', () => cache.add('product:1', 1)],
    ['failed', () => plant(entries.plain!).then(failRefresh)],
    ['delete', () => cache.delete('product:1')],
    ['invalidateTags', () => cache.invalidateTags(['products'])],
    ['clear', () => cache.clear()],
    ['partial clear', () => cache.clear({ scope: 'acme', prefix: 'product:' })],
  ])('"%s" is still sent the same', async (name, act) => {
    const subscriber = redis.duplicate();
    const message = new Promise<string>((resolve) => subscriber.on('message', (_channel, text) => resolve(text)));
    await subscriber.subscribe(CHANNEL);
    await act();
    const withoutSender = (text = '') => text.replace(/^\w+\[/, '<sender>[');

    expect(withoutSender(await message.finally(() => subscriber.disconnect()))).toBe(withoutSender(messages[name]));
  });

  // A message that can't be read drops every copy, so the bystander's shows that this one was understood.
  it.each([
    ['delete', 'kept'],
    ['invalidateTags', 'kept'],
    ['clear', undefined],
  ])('G4: "%s" still drops the local copies that it names', async (name, bystander) => {
    await cache.getOrSet(tagged.key, () => tagged.value, tagged.policy);
    await cache.getOrSet('bystander', () => 'kept');
    await redis.flushall();
    expect(await cache.get(tagged.key)).toEqual(tagged.value);

    await redis.publish(CHANNEL, messages[name]!);

    await until(async () => (await cache.get(tagged.key)) === undefined);
    expect(await cache.get('bystander')).toBe(bystander);
  });

  it.each([
    [messages['partial clear']!, 'kept'],
    ['0a6e57925959557b["all","{\\"prefix\\":7}"]', undefined],
    ['0a6e57925959557b["all","no range"]', undefined],
  ])('G4: %s drops the copies of its range, or all if that is unreadable', async (message, bystander) => {
    for (const scope of ['acme', 'other']) await cache.getOrSet('product:1', () => 'kept', { scope });
    await redis.flushall();

    await redis.publish(CHANNEL, message);

    await until(async () => (await cache.get('product:1', { scope: 'acme' })) === undefined);
    expect(await cache.get('product:1', { scope: 'other' })).toBe(bystander);
  });

  it.each([
    ['stored', entries.plain!, ENTRIES.plain!.value],
    ['failed', {}, 'loaded'],
  ])('G3: "%s" still wakes a waiter', async (name, left, value) => {
    await plant(locks.plain!);
    await redis.config('RESETSTAT');
    const waiter = cache.getOrSet<unknown>('product:1', () => 'loaded');
    // A claim asks for the lease of a lock that it finds taken.
    await until(async () => (await redis.info('commandstats')).includes('cmdstat_pttl'));

    await redis.flushall();
    await plant(left);
    await redis.publish(CHANNEL, messages[name]!);

    expect(await waiter).toEqual(value);
  });
});
