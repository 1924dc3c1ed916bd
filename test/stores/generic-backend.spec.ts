// What the generic backend does about its store. The protocol itself is in test/contract and the simulation.
import type { CacheStore } from '../../lib/backends/generic/cache-store.js';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { addressOf, type KeyRange } from '../../lib/policy/address.js';
import { Client, newEntryOf, PLAIN, V1 } from '../contract/fixtures.js';
import { App } from '../unit/support/app.js';
import { STORE_TIMEOUT, StoreLine } from '../unit/support/store-line.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';
import { wrap } from './wrap.js';

let clock: VirtualClock;
let shared: MemoryStore;

beforeEach(() => {
  clock = new VirtualClock();
  shared = new MemoryStore(clock, { maxEntries: 10_000, maxBytes: 2 ** 26 });
});

async function connect(options?: ConstructorParameters<typeof StoreLine>[2], store: CacheStore = shared) {
  const line = new StoreLine(store, clock, options);
  const client = await run(new Client(line.store).open());
  line.calls.length = 0;
  return Object.assign(line, { client });
}
const run = <T>(promise: Promise<T>) => clock.run(promise);
const set = (line: StoreLine, text: string, address = PLAIN, fields = {}) =>
  line.store.change(address, { kind: 'set', newEntry: newEntryOf(text, fields) });
const keyed = (count: number, start = '') =>
  Array.from({ length: count }, (_, index) => addressOf(`${start}${index}`, undefined, undefined));
const evict = (part = '') => {
  for (const records of [shared['entries'], shared['others']]) {
    for (const key of [...records.keys()]) if (key.includes(part)) records.delete(key);
  }
};

describe('calls', () => {
  it("send one turn's reads together, each key once, and no more than four at a time", async () => {
    const a = await connect();
    const addresses = keyed(1300);
    a.delays = () => 1;
    const reading = Promise.all([...addresses, ...addresses].map((address) => a.store.read(address)));
    await clock.advance();
    expect(a.calls).toEqual(Array(4).fill('read 256'));
    await run(reading);
    expect(a.calls.slice(4)).toEqual(['read 256', 'read 20']);
  });

  it('take one read and two writes for a miss, and one write for a tag that many keep', async () => {
    const a = await connect();
    const app = new App(a.store, clock);
    // A process's first call also reads the fleet's modes.
    await run(app.read('first', () => 'value'));
    a.calls.length = 0;
    await run(app.read('k', () => 'value'));
    expect(a.calls.splice(0)).toEqual(['read 1', 'write 1', 'write 1']);

    await run(Promise.all(keyed(100).map(() => a.store.keepTag('t', 1000))));
    expect(a.calls.filter((call) => call.startsWith('write'))).toEqual(['write 1']);
  });

  it('let a read see a change that was asked for just before it', async () => {
    const a = await connect();
    void set(a, 'new', V1);
    void a.store.invalidateTag('t');
    expect(await run(Promise.all([a.client.text(V1), a.store.readTag('t')]))).toEqual(['new', expect.any(String)]);
  });

  it('G4: keep a claim that meets a clear under the guard of its versions', async () => {
    const a = await connect();
    await run(a.client.load(V1));
    await run(a.store.change(PLAIN, { kind: 'delete' }));
    a.delays = (leg) => (leg === 'read' ? 10 : 0);
    // Both queue behind this. The clear lists the key, and finds it out of its range.
    void a.store.renew(V1, 'nobody', 1);
    void a.store.clear({ scope: undefined, prefix: 'k"' });
    await clock.advance(5);
    expect(await run(a.client.claim(V1))).toMatchObject({ kind: 'granted' });
  });

  it('G4: delete a key that was missing when this process last looked', async () => {
    const [a, b] = [await connect(), await connect()];
    await run(a.client.text());
    await run(b.client.load());
    await run(a.store.change(PLAIN, { kind: 'delete' }));
    expect(await run(b.client.text())).toBeUndefined();
  });

  it('G4: bring back no deleted version by marking it stale', async () => {
    const a = await connect();
    await run(a.client.load(V1, 'old', { staleIfError: 1e6 }));
    await run(a.store.change(PLAIN, { kind: 'delete' }));
    await run(a.store.change(V1, { kind: 'markStale', newId: 'marked' }));
    expect(await run(a.client.text(V1))).toBeUndefined();
  });

  it.each(['', 'text', '1 {', '1 null', '2 {"owner":"k"}', '1 {"owner":"k","entry":{"id":"x"}}\nj1'])(
    'G6: take the damaged record %j for none, and replace it',
    async (value) => {
      const a = await connect();
      await shared.write([{ key: 'test:k:k', value, version: 'v', expected: undefined, ttl: 1e6 }]);
      expect(await run(a.client.text())).toBeUndefined();
      await run(a.client.load());
      expect(await run(a.client.text())).toBe('loaded');
    },
  );

  it('G7: give up on a store that refuses every write', async () => {
    const a = await connect({}, wrap(shared, { write: async (writes) => writes.map(() => false) }));
    await expect(run(a.client.claim())).rejects.toThrow('refused 100 writes of one record in a row');
  });

  it('clear a range by whole keys, though their names were shortened', async () => {
    const a = await connect();
    const start = 'é'.repeat(300);
    const addresses = [...keyed(1, `${start}a`), ...keyed(1, `${start}b`)];
    await run(Promise.all(addresses.map((address) => a.client.load(address))));
    await run(a.store.clear({ scope: undefined, prefix: `${start}a` }));
    expect(await run(Promise.all(addresses.map((address) => a.client.text(address))))).toEqual([undefined, 'loaded']);
  });

  it("clear no other namespace's records, whatever the store lists", async () => {
    const careless = wrap(shared, { list: () => shared.list('') });
    const [a, b] = [await connect({}, careless), await connect({ namespace: 'test:k' })];
    await run(b.client.load());
    await run(a.store.clear());
    expect(await run(b.client.text())).toBe('loaded');
  });
});

describe('an outage', () => {
  it('G6: starts when a call gets no answer, refuses the next at once, and ends by itself', async () => {
    const a = await connect();
    a.cut();
    const begunAt = clock.now();
    await expect(run(a.client.text())).rejects.toThrow(/the test store: no answer within 1\d\d ms/);
    expect(clock.now() - begunAt).toBeLessThanOrEqual(1.2 * STORE_TIMEOUT);
    await expect(a.client.text()).rejects.toMatchObject({ code: 'CACHE_UNAVAILABLE' });

    await clock.advance(20_000);
    a.mend();
    await clock.advance(500);
    expect([a.store.outageReason, a.calls]).toEqual([undefined, expect.arrayContaining(['open'])]);
  });

  it('G6: starts when one call hangs while others are answered', async () => {
    const a = await connect();
    a.delays = () => Infinity;
    const hanging = a.client.text().catch(() => clock.now());
    await clock.advance();
    a.delays = () => 5;
    const begunAt = clock.now();
    while (!a.store.outageReason) await run(a.client.text(V1).catch(() => {}));
    expect((await hanging) as number).toBeGreaterThanOrEqual(begunAt + 2 * STORE_TIMEOUT);
  });

  it('does not start because the event loop stalled', async () => {
    const a = await connect();
    a.cut();
    const reading = a.client.text();
    await clock.advance();
    clock.stall(50 * STORE_TIMEOUT);
    await clock.advance(1);
    a.mend();
    await run(reading);
    expect(a.store.outageReason).toBeUndefined();
  });

  it.each<['now'[]]>([[[]], [['now']]])('is noticed by an idle process, on a store without %j', async (without) => {
    const a = await connect({ without });
    a.cut();
    await clock.advance(1000 + 2 * STORE_TIMEOUT);
    expect(a.store.outageReason).toMatch('no answer');
  });

  it('lasts while the store refuses writes', async () => {
    const a = await connect();
    a.setFull(true);
    await run(a.client.claim()).catch(() => {});
    await clock.advance(5000);
    expect([a.store.outageReason, a.client.messages]).toEqual(['the test store: it is full', [{ kind: 'health' }]]);
  });

  it('G6: holds up neither the boot nor the shutdown, and G7: leaves no timer', async () => {
    const a = new StoreLine(shared, clock);
    a.cut();
    await run(a.store.opened());
    expect([clock.now(), a.store.outageReason]).toEqual([2 * STORE_TIMEOUT, expect.stringMatching('no answer')]);
    await run(a.store.close());
    await clock.advance(STORE_TIMEOUT);
    expect([a.calls.at(-1), clock.timers]).toEqual(['close', 0]);
  });

  it('ends though connecting takes longer than the timeout', async () => {
    const a = new StoreLine(shared, clock);
    a.delays = (leg) => (leg === 'read' ? 10 * STORE_TIMEOUT : 0);
    await clock.advance(11 * STORE_TIMEOUT);
    expect(a.store.outageReason).toBeUndefined();
  });
});

describe('G4: a write that is held up', () => {
  it.each([1, 2])("stores nothing after a delete whose tombstone was evicted, as its set's write %d", async (nth) => {
    const [a, b] = [await connect(), await connect()];
    let writes = 0;
    a.delays = (leg) => (leg === 'write' && ++writes === nth ? 1000 : 0);
    await run(set(a, 'late')).catch(() => {});
    await run(b.store.change(PLAIN, { kind: 'delete' }));
    evict();
    await clock.advance(1000);
    expect(await run(b.client.text())).toBeUndefined();
  });

  it.each([PLAIN, V1])('is not tried again once its deadline has passed: %j', async (address) => {
    const [a, b] = [await connect(), await connect()];
    await run(set(b, 'old', address));
    a.delays = (leg) => (leg === 'write' ? 50 : 0);
    const [setting, adding] = [set(a, 'late', address), a.store.add(keyed(1)[0]!, '', newEntryOf('late'))];
    await clock.advance(10);
    await run(Promise.all([b.store.change(PLAIN, { kind: 'delete' }), b.client.claim(keyed(1)[0])]));
    a.delays = () => 0;
    clock.stall(3 * STORE_TIMEOUT);
    await expect(run(adding)).rejects.toThrow('did not reach the test store in time');
    await run(setting);
    expect(await run(b.client.text(address))).toBeUndefined();
  });

  it.each([
    [5000, PLAIN, 'late'],
    [31_000, PLAIN, undefined],
    [31_000, V1, undefined],
  ])('meets no other write while its process is frozen for %d ms: %j gives %s', async (time, address, text) => {
    const [a, b] = [await connect(), await connect()];
    a.delays = (leg) => (leg === 'read' ? 50 : 0);
    const setting = set(a, 'late', address);
    await clock.advance(10);
    await run(b.store.change(PLAIN, { kind: 'delete' }));
    clock.stall(time);
    await run(setting);
    expect(await run(b.client.text(address))).toBe(text);
  });

  it('stores no version when a delete overtakes it between its guard and its entry', async () => {
    const [a, b] = [await connect(), await connect()];
    a.delays = () => 5;
    const setting = set(a, 'late', V1);
    await clock.advance(16);
    await run(b.store.change(PLAIN, { kind: 'delete' }));
    await run(setting);
    expect(await run(b.client.text(V1))).toBeUndefined();
  });

  it.each<['list'[], KeyRange?]>([
    [[], undefined],
    [[], { scope: undefined, prefix: 'k' }],
    [['list'], undefined],
  ])(
    'stores no version when a clear follows the check of its fence, on a store without %j, of %j',
    async (without, range) => {
      const [a, b] = [await connect({ without }), await connect({ without })];
      const fence = await run(a.store.rotateFence(V1, 1e5));
      a.delays = (leg) => (leg === 'read' && a.calls.filter((call) => call === 'write 1').length === 2 ? 20 : 0);
      a.calls.length = 0;
      const putting = a.store.change(V1, { kind: 'set', newEntry: newEntryOf('older'), fence });
      await clock.advance(10);
      await run(b.store.clear(range));
      await run(putting);
      expect(await run(b.client.text(V1))).toBeUndefined();
    },
  );

  it("does not put a version's older value in the place of a later one", async () => {
    const [a, b] = [await connect(), await connect()];
    const put = async (line: StoreLine, text: string, fence: string) =>
      line.store.change(V1, { kind: 'set', newEntry: newEntryOf(text), fence });
    const fence = await run(a.store.rotateFence(V1, 1e5));
    // The first write is that of the guard.
    let writes = 0;
    a.delays = (leg) => (leg === 'write' && ++writes === 1 ? 50 : 0);
    const putting = put(a, 'older', fence);
    await clock.advance(10);
    await run(put(b, 'later', await run(b.store.rotateFence(V1, 1e5))));
    await run(putting);
    expect(await run(b.client.text(V1))).not.toBe('older');
  });
});

it.each([':k:', ':g:', ':c', ''])('G4: evicting the records %j brings back no entry and no load', async (part) => {
  const a = await connect({ without: ['list'] });
  for (const invalidate of [() => a.store.change(PLAIN, { kind: 'delete' }), () => a.store.clear()]) {
    const lease = await run(a.client.lease(V1, { replaces: await run(a.client.load(V1)) }));
    await run(invalidate());
    evict(part);
    expect([await run(lease.commit()), await run(a.client.text(V1))]).toEqual([false, undefined]);
  }
});

describe('messages', () => {
  const retryIn = async ({ client }: { client: Client }) => ((await run(client.claim())) as any).retryIn;

  it('G3: that stop arriving turn waiters to polling, with one warning, until they arrive again', async () => {
    const [a, b] = [await connect(), await connect()];
    await run(b.client.lease(PLAIN, { lease: 1e6, keepFor: 1e6 }));
    await clock.advance(60_000);
    expect([await retryIn(a), a.warnings]).toEqual([expect.closeTo(940_000, -1), []]);

    a.isDeaf = true;
    await clock.advance(6000);
    expect(await retryIn(a)).toBe(50);
    await clock.advance(120_000);
    expect([a.warnings, a.store.outageReason]).toEqual([[expect.stringMatching("don't arrive")], undefined]);

    a.isDeaf = false;
    await clock.advance(32_000);
    expect(await retryIn(a)).toBeGreaterThan(50);
    expect(a.client.messages.at(-1)).toEqual({ kind: 'all' });
  });

  it('G4: that were missed while the subscription was lost drop every copy', async () => {
    const a = await connect();
    a.onLost();
    await clock.advance(200);
    expect(a.client.messages).toEqual([{ kind: 'health' }, { kind: 'all' }]);
  });

  it('stay under 7,500 bytes each, and a key that is too long for one stands for all', async () => {
    const sizes: number[] = [];
    const publish = (channel: string, text: string) => (
      sizes.push(Buffer.byteLength(text)),
      shared.publish(channel, text)
    );
    const [a, b] = [await connect({}, wrap(shared, { publish })), await connect()];
    const addresses = [...keyed(20, '€'.repeat(1000)), addressOf('\0'.repeat(1024), 'é'.repeat(1024), undefined)];
    await run(Promise.all(addresses.map((address) => a.store.change(address, { kind: 'delete' }))));
    await clock.advance();
    expect(Math.max(...sizes)).toBeLessThan(7500);
    expect(b.client.messages).toEqual([
      ...addresses.slice(0, -1).map(({ key }) => ({ kind: 'key', key })),
      { kind: 'all' },
    ]);
  });
});

describe('G4: without a clock, on a host whose own is a minute', () => {
  it.each([-60_000, 60_000])(
    'off by %d ms, a late tag is not vouched for until its version has been seen',
    async (skew) => {
      const [a, b] = [await connect({ without: ['now'] }), await connect({ without: ['now'], skew })];
      const begunAt = clock.now();
      await clock.advance(1);
      await run(b.store.invalidateTag('t'));
      const { invalidatedAt } = await run(a.store.keepTag('t', 1000));
      await clock.advance(1);
      expect(invalidatedAt).toBeGreaterThan(begunAt);
      expect((await run(a.store.keepTag('t', 1000))).invalidatedAt).toBeLessThan(clock.now());
    },
  );

  it('behind, an entry that was marked stale is not fresh', async () => {
    const [a, b] = [await connect({ without: ['now'] }), await connect({ without: ['now'], skew: -60_000 })];
    await run(set(a, 'old', PLAIN, { staleIfError: 1e6 }));
    await clock.advance(10);
    await run(a.store.change(PLAIN, { kind: 'markStale', newId: 'marked' }));
    const { storedAt, ttl } = (await run(b.store.read(PLAIN)))!;
    expect(storedAt + ttl).toBeLessThanOrEqual(clock.now());
  });
});
