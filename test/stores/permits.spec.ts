// How the generic backend moves a name's permits from record to record. What it grants is in test/contract.
import { GenericBackend } from '../../lib/backends/generic/generic-backend.js';
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';

let clock: VirtualClock;
let writesByKey: Map<string, number>;
let shared: MemoryStore;

beforeEach(() => {
  clock = new VirtualClock();
  writesByKey = new Map();
  shared = new MemoryStore(clock, { maxEntries: 10_000, maxBytes: 2 ** 26 });
});

/** A process that goes by its own clock. Gives its way to ask for two permits. */
async function connect(owner: string, ahead = 0) {
  const backend = new GenericBackend({
    store: {
      read: (keys) => shared.read(keys),
      write(writes) {
        for (const { key } of writes) writesByKey.set(key, (writesByKey.get(key) ?? 0) + 1);
        return shared.write(writes);
      },
      close() {},
    },
    clock: { now: () => clock.now() + ahead },
    namespace: '',
    timeout: Infinity,
    defer: (run) => void Promise.resolve().then(run),
    wallTime: () => clock.now(),
    random: () => 0,
    logger: { warn() {} },
  });
  await backend.opened();
  return (held: number, wanted: number) => backend.holdPermits('db', { owner, held, wanted, limit: 2, lease: 600_000 });
}

describe('permits', () => {
  it('are written to no record for more than five seconds', async () => {
    const hold = await connect('a');

    for (let load = 0; load < 600; load++) {
      await hold(0, 1);
      await hold(0, 0);
      await clock.advance(100);
    }

    // Those of five seconds, and the one that closes it.
    expect(Math.max(...writesByKey.values())).toBe(101);
  });

  it('stay with a process that asks again when it is told to', async () => {
    const [a, b] = [await connect('a'), await connect('b')];
    let { retryIn } = await a(0, 2);

    while (clock.now() < 60_000) {
      await clock.advance(retryIn);
      expect((await b(0, 1)).granted).toBe(0);
      ({ retryIn } = await a(2, 0));
    }
  });

  it('are not granted from a record that a process whose clock is ahead has left', async () => {
    const [behind, ahead] = [await connect('a'), await connect('b', 200)];

    for (let step = 0; step < 60; step++) {
      await behind(1, 0);
      expect([(await ahead(0, 1)).granted, (await behind(1, 1)).granted]).toEqual([1, 0]);
      await ahead(0, 0);
      await clock.advance(100);
    }
  });
});
