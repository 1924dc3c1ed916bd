import { type App, LEASE } from '../support/app.js';
import { app, clock, newReplica, origin, startRead, times, watch } from '../support/rig.js';

const capped = (maxFleetLoads: number, timeout = 60_000) => ({ name: 'db', maxFleetLoads, timeout });

function replicas(count: number) {
  return times(count, () => {
    const replica = newReplica();
    replica.connection.delays = () => 1;
    return replica;
  });
}

describe('maxFleetLoads', () => {
  it('holds the loads of all processes to the cap, and loads each key once', async () => {
    origin.takes = 400;
    const reads = replicas(4).flatMap((replica, r) =>
      times(30, (id) => replica.read(`k${(id + 7 * r) % 40}`, origin.load, capped(3))),
    );

    await clock.run(Promise.all(reads));

    expect([origin.mostAtOnce, origin.loads]).toEqual([3, 40]);
    expect(clock.now()).toBeLessThan(15 * 400);
  });

  it('gives a process with one load its turn, beside one with many', async () => {
    const [busy, quiet] = replicas(2);
    origin.takes = 100;
    for (let id = 0; id < 50; id++) startRead(capped(2), busy, `k${id}`);
    await clock.advance(50);

    const outcome = startRead(capped(2), quiet, 'one');
    await clock.advance(200);

    expect(outcome.value).toBeDefined();
  });

  it('keeps a permit through a load of many leases, and through a clear', async () => {
    const [a, b] = replicas(2);
    origin.takes = 5 * LEASE;
    startRead(capped(1), a, 'first');
    await clock.advance(100);
    await clock.run(app.engine.writer.clear());

    await clock.run(b!.read('second', origin.load, capped(1)));

    expect(origin.mostAtOnce).toBe(1);
  });

  it('G7: fails a load that has waited for its timeout, in both queues together, and frees its lock', async () => {
    const [a, b] = replicas(2);
    origin.takes = 5000;
    startRead(capped(1), a, 'slow');
    await clock.advance(100);
    const outcomes = [startRead(capped(1, 600), b, 'x'), startRead(capped(1, 1000), b, 'y')];

    await clock.advance(1100);

    const error = { code: 'LOAD_TIMEOUT', message: expect.stringContaining('maxFleetLoads') };
    expect(outcomes).toMatchObject([
      { at: 702, error },
      { at: 1104, error },
    ]);
    expect([origin.loads, b!.connection.locks.size]).toEqual([1, 0]);
  });

  it('gives a batch one permit, and asks for none on a hit', async () => {
    const [a, b] = replicas(2);
    origin.takes = 400;
    await clock.run(
      Promise.all([
        a!.readMany(['1', '2'], origin.loadMany, capped(1)),
        b!.readMany(['3', '4'], origin.loadMany, capped(1)),
      ]),
    );
    await clock.advance(100);
    const asked = a!.connection.count('holdPermits');

    await clock.run(a!.read('3', origin.load, capped(1)));

    expect([origin.mostAtOnce, origin.batches]).toEqual([
      1,
      [
        ['1', '2'],
        ['3', '4'],
      ],
    ]);
    expect(a!.connection.count('holdPermits')).toBe(asked);
  });

  it('counts the loads of callers who may not share a result', async () => {
    origin.takes = 100;
    const loader = (context: any) => (context.keepPrivate(), origin.load(context));

    await clock.run(
      Promise.all(replicas(3).flatMap((replica, r) => times(3, () => replica.read(`k${r}`, loader, capped(1))))),
    );

    expect([origin.mostAtOnce, origin.loads]).toEqual([1, 9]);
  });

  it('G6: holds in each process during an outage, and for the fleet again after it', async () => {
    const fleet = replicas(2);
    const burst = (round: string) =>
      clock.run(
        Promise.all(
          fleet.flatMap((replica, r) => times(6, (id) => replica.read(`${round}${r}${id}`, origin.load, capped(2)))),
        ),
      );
    origin.takes = 100;
    for (const { connection } of fleet) connection.fail();

    await burst('during');
    expect(origin.mostAtOnce).toBe(4);

    for (const { connection } of fleet) connection.mend();
    origin.mostAtOnce = 0;
    await burst('after');
    expect(origin.mostAtOnce).toBe(2);
  });

  it('gives its permits back on closing', async () => {
    const [a, b] = replicas(2);
    origin.takes = 10_000;
    startRead(capped(1), a, 'first');
    await clock.advance(100);
    startRead(capped(1), b, 'second');
    await clock.advance(100);

    await clock.run(a!.engine.close());
    await clock.advance(20);

    expect(origin.loads).toBe(2);
  });
});

describe('G7: nested loads under one maxFleetLoads', () => {
  const page = (replica: App, key: string, products: string[], cap: number) =>
    replica.read(
      key,
      () => clock.sleep(100).then(() => Promise.all(products.map((id) => replica.read(id, origin.load, capped(cap))))),
      capped(cap),
    );

  it('go ahead, when pages in several processes hold every permit', async () => {
    origin.takes = 50;

    await clock.run(
      Promise.all(replicas(2).map((replica, r) => page(replica, `page${r}`, [`a${r}`, `b${r}`, `c${r}`], 2))),
    );

    expect([origin.mostAtOnce, origin.loads]).toEqual([2, 6]);
  });

  it('give up their permit to a load that was already waiting for one', async () => {
    const [a, b] = replicas(2);
    const outcomes = [
      watch(page(a!, 'page a', ['product'], 2)),
      watch(b!.read('slow', () => clock.sleep(5000), capped(2))),
    ];
    await clock.advance(50);
    outcomes.push(startRead(capped(2), a, 'product'));

    await clock.advance(100);

    expect(outcomes).toMatchObject([{ value: ['v1'] }, {}, { value: 'v1' }]);
  });

  it('take the value of a process that waited for their permit', async () => {
    const [a, b] = replicas(2);
    const outcomes = [watch(page(a!, 'page', ['product'], 1))];
    await clock.advance(50);
    outcomes.push(startRead(capped(1), b, 'product'));

    await clock.advance(500);

    expect(outcomes).toMatchObject([{ value: ['v1'] }, { value: 'v1' }]);
    expect(origin.loads).toBe(1);
  });
});
