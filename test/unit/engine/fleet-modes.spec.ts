// Engines on a store of the least and the most that a CacheStore may have, over a network that the test controls.
import type { CacheStore } from '../../../lib/backends/generic/cache-store.js';
import { MemoryStore } from '../../../lib/backends/generic/memory-store.js';
import type { EngineSettings } from '../../../lib/engine/common/settings.js';
import type { CacheMode } from '../../../lib/policy/cache-policy.js';
import { ORDERS } from '../../../lib/protocol/board.js';
import { standing } from '../../../lib/protocol/orders.js';
import { App, MAX_LAG, type Options, SIZES } from '../support/app.js';
import { type Part, StoreLine } from '../support/store-line.js';
import { VirtualClock } from '../support/virtual-clock.js';

type Replica = App & { line: StoreLine };

/** Shorter than the time in which a heartbeat notices a change. */
const SHORT_LAG = { local: { ...SIZES, maxLag: 200 } };
let clock: VirtualClock;
let memory: MemoryStore;
/** A flush leaves subscriptions alone. */
let channels: MemoryStore;
let replicas: Replica[];
const flush = () => (memory = new MemoryStore(clock, SIZES));

beforeEach(() => {
  clock = new VirtualClock();
  replicas = [];
  channels = flush();
});

afterEach(async () => {
  await clock.run(Promise.all(replicas.map(({ engine }) => engine.close())));
  await clock.advance(1000);
  expect(clock.timers).toBe(0);
});

describe.each<[string, Part[]]>([
  ['a store that has every part', []],
  ['one that can only read and write', ['list', 'publish', 'now']],
])('on %s,', (_name, without) => {
  /** Its first call is the first that it asks of the store. */
  function start(settings?: Partial<EngineSettings>, skew = 0): Replica {
    const shared: CacheStore = {
      read: (keys) => memory.read(keys),
      write: (writes) => memory.write(writes),
      list: (prefix) => memory.list(prefix),
      publish: (...args) => channels.publish(...args),
      subscribe: (channel, onMessage) => channels.subscribe(channel, onMessage),
      close() {},
    };
    const line = new StoreLine(shared, clock, { without, skew });
    const replica = Object.assign(new App(line.store, clock, settings), { line });
    replica.engine.rollCall.report = () => ({ ...replica.engine.stats(), declared: [] });
    replicas.push(replica);
    return replica;
  }

  async function boot(...args: Parameters<typeof start>): Promise<Replica> {
    const replica = start(...args);
    await clock.run(replica.engine.opened());
    return replica;
  }

  const setMode = ({ engine }: Replica, mode: CacheMode | null, name?: string) =>
    clock.run(engine.fleetModes.set(mode, name));
  const fill = (replica: Replica) => clock.run(replica.set('k', 'cached', { ttl: '1h' }));
  const read = (replica: Replica, options?: Options) => clock.run(replica.read('k', () => 'loaded', options));

  it('the newest call wins, a lift too, whether it is for one name or all', async () => {
    const [a, b] = [await boot(), await boot()];
    await fill(a);
    const steps: [CacheMode | null, string | undefined, string][] = [
      ['off', 'x', 'loaded cached loaded'],
      ['off', undefined, 'loaded loaded loaded'],
      [null, 'x', 'cached loaded loaded'],
      ['off', 'y', 'cached loaded loaded'],
      ['on', undefined, 'cached cached cached'],
      ['off', 'y', 'cached loaded cached'],
      [null, undefined, 'cached cached loaded'],
    ];

    for (const [index, [mode, name, expected]] of steps.entries()) {
      await setMode(index % 2 ? a : b, mode, name);
      await clock.advance(MAX_LAG);
      for (const replica of [a, b]) {
        const policies: Options[] = [{ name: 'x' }, { name: 'y' }, { name: 'z', mode: 'off' }];
        const values = [];
        for (const policy of policies) values.push(await read(replica, policy));
        expect([index, values.join(' ')]).toEqual([index, expected]);
      }
    }
  });

  it("a call wins over an earlier one whatever its host's clock says, and a process's own keep their order", async () => {
    const [ahead, behind] = [await boot({}, 3_600_000), await boot()];
    await setMode(ahead, 'on');

    await clock.run(Promise.all((['shadow', 'on', 'off'] as const).map((mode) => behind.engine.fleetModes.set(mode))));

    await fill(behind);
    expect(await read(start())).toBe('loaded');
  });

  it.each(['busy', 'idle'])(
    'it is in force within maxLag on a replica that is %s and gets no message',
    async (state) => {
      const [a, deaf] = [await boot(), await boot(SHORT_LAG)];
      await fill(a);
      deaf.line.isDeaf = true;
      await clock.advance(90);
      // The copy is confirmed later than the mode, and so outlives it.
      expect(await read(deaf)).toBe('cached');

      await setMode(a, 'off');
      for (let waited = 0; waited < 110; waited += 10) {
        await clock.advance(10);
        if (state === 'busy') await read(deaf);
      }

      expect(await read(deaf)).toBe('loaded');
    },
  );

  it('a busy replica never waits for its mode', async () => {
    const a = await boot(SHORT_LAG);
    a.line.delays = () => 5;

    for (let step = 0; step < 100; step++) {
      await clock.advance(10);
      expect(a.engine.fleetModes.untilKnown(clock.now())).toBeUndefined();
    }
  });

  it("it holds from a new replica's first call, of a key or a batch, after a clear", async () => {
    const a = await boot();
    await setMode(a, 'off');
    await clock.run(a.clear());
    await fill(a);
    await clock.run(a.engine.close());

    expect(await read(start())).toBe('loaded');
    expect(await clock.run(start().readMany(['k'], () => new Map([['k', 'loaded']])))).toEqual(['loaded']);
  });

  it('an idle replica puts it back after a flush', async () => {
    const a = await boot();
    await setMode(a, 'off');

    flush();
    await clock.advance(2100);

    await fill(a);
    expect(await read(start())).toBe('loaded');
  });

  it('a replica that was cut off from a lift does not bring the old mode back, even after a flush', async () => {
    const [a, cutOff] = [await boot(), await boot()];
    await setMode(cutOff, 'off');
    cutOff.line.cut();
    await clock.advance(2000);
    await setMode(a, null);

    flush();
    cutOff.line.mend();
    await clock.advance(MAX_LAG);

    await fill(a);
    expect([await read(a), await read(cutOff), await read(start())]).toEqual(['cached', 'cached', 'cached']);
  });

  it('a mode that was set during its outage holds from the first call after it', async () => {
    const [a, b] = [await boot(), await boot({ local: { ...SIZES, maxLag: 3_600_000 } })];
    await fill(a);
    b.line.cut();
    await clock.advance(1500);
    await expect(setMode(b, 'shadow')).rejects.toMatchObject({ name: 'CacheUnavailableError' });
    b.line.isDeaf = true;
    await setMode(a, 'off');

    b.line.mend();
    while (b.engine.health().status !== 'up') await clock.advance(10);

    expect(await read(b)).toBe('loaded');
  });

  it('an idle replica asks the store once a second, with an override too', async () => {
    const a = await boot();
    await setMode(a, 'off');
    await clock.advance(2500);
    const legs: string[] = [];
    a.line.delays = (leg) => (legs.push(leg), 0);

    await clock.advance(10_000);

    expect(legs.filter((leg) => leg !== 'reply' && leg !== 'message')).toHaveLength(10);
  });

  it('a damaged note counts as none, and is replaced', async () => {
    const a = await boot();
    await fill(a);
    for (const text of ['{', 'null', '{"modes":1}', '{"modes":[null,{"mode":"of","at":1},{"mode":"off"}]}']) {
      await clock.run(a.store.board!.update(ORDERS, () => ({ text, keepFor: 1000 })));
      expect(await read(start())).toBe('cached');
    }

    await setMode(a, 'off');

    expect(await read(start())).toBe('loaded');
  });

  it('G7: the names that have a mode of their own are bounded, and a call for all makes room', async () => {
    const a = await boot();
    const setMany = async () => {
      for (let index = 0; index < 70; index++) await setMode(a, 'off', `${index}`.padEnd(1000));
    };

    await expect(setMany()).rejects.toThrow('too many names');
    await setMode(a, null);
    await setMode(a, 'off', 'one more');

    expect(a.engine.fleetModes.orders).toHaveLength(2);
  });

  it('a roll call gives one report for each other replica that is running, also beside another call', async () => {
    const [a, b, closed] = [await boot(), await boot(), await boot()];
    // With no chance in these engines, all try the same notes in turn.
    for (let count = 0; count < 3; count++) await boot();
    await clock.run(a.engine.rollCall.take());
    await clock.run(closed.engine.close());

    const reports = await clock.run(Promise.all([a.engine.rollCall.take(), b.engine.rollCall.take()]));

    expect(reports.map(({ length }) => length)).toEqual([4, 4]);
  });

  it('a roll call waits for a slow replica that it expects, but not for ever for one that is missing', async () => {
    const [a, , slow] = [await boot(), await boot(), await boot()];
    const { rollCall } = slow.engine;
    const onHeard = rollCall.onHeard.bind(rollCall);
    rollCall.onHeard = (...heard) => void clock.after(4000, () => onHeard(...heard));
    const take = async (expected?: number) => {
      const [since, reports] = [clock.now(), await clock.run(a.engine.rollCall.take(expected))];
      const took = clock.now() - since;
      await clock.advance(10_000);
      return [reports.length, took >= 8000];
    };

    expect([await take(), await take(2), await take(3)]).toEqual([
      [1, false],
      [2, false],
      [2, true],
    ]);
    rollCall.onHeard = onHeard;
    await clock.advance(4000);
  });

  it('G7: a report that is too large loses names, and says so', async () => {
    const [a, b] = [await boot(), await boot()];
    const declared = Array.from({ length: 2000 }, (_, index) => `${index}`.padEnd(1000));
    b.engine.rollCall.report = () => ({ ...b.engine.stats(), declared });

    const [report] = await clock.run(a.engine.rollCall.take());

    expect([report!.isPartial, report!.declared.length]).toEqual([true, 1000]);
  });
});

it('processes that merge the same calls in any order agree, also on two that have one time', () => {
  const calls = [
    { name: 'a', mode: 'off', at: 1 },
    { mode: 'shadow', at: 2 },
    { mode: null, at: 2 },
    { name: 'a', mode: 'on', at: 2 },
    { name: 'b', mode: null, at: 3 },
  ] as const;

  for (let split = 0; split < calls.length; split++) {
    const merged = standing([...standing(calls.slice(split).reverse()), ...standing(calls.slice(0, split))]);
    expect(merged).toEqual([calls[1], calls[4]]);
  }
});
