import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';

const fleet = useFleet(2);

it.each([
  ['context.scope alone', false],
  ["the docs' set-up", true],
])('G10: a job on nestjs-cls that loops over tenants leaves each its own data, with %s', async (_name, isIsolated) => {
  await fleet.each((replica) => replica.extend(new URL('../support/replica/tenants.mjs', import.meta.url)));
  const [worker, reader] = await fleet.boot(
    ({ scope, aroundRefresh }, isIsolated) => ({ context: isIsolated ? { scope, aroundRefresh } : { scope } }),
    isIsolated,
  );

  await worker.run(async ({ cache, cls, scope }) => {
    const policy = { staleWhileRevalidate: '1h' };
    for (const name of ['a', 'b']) {
      await cache.set('orders', `old ${name}`, { ...policy, scope: name });
      await cache.markStale('orders', { scope: name });
    }
    await cls.run(async () => {
      for (const name of ['a', 'b']) {
        cls.set('tenantId', name);
        await cache.getOrSet('orders', () => `new ${scope()}`, policy);
      }
    });
    await cache.idle();
  });

  const fresh = await Promise.all(['a', 'b'].map((scope) => reader.cache.get('orders', { scope })));
  // Without the hook the job waits for each renewal. With it, a's refresh is dropped, for the job has moved on.
  expect(fresh).toEqual([isIsolated ? undefined : 'new a', 'new b']);
});

describe("G10: in the docs' set-up, a job that sets each tenant and its database in turn gets that tenant's rows", () => {
  /** Runs the job in every process until `isOver`, and gives its calls. */
  async function runJobs(ignore: string[] | undefined, isOver: (refreshes: number, rounds: number) => boolean) {
    const databases = { a: new Origin('a'), b: new Origin('b'), c: new Origin('c') };
    await fleet.each((replica) => replica.extend(new URL('../support/replica/tenants.mjs', import.meta.url)));
    await fleet.boot(({ tenantsApp }, ...args) => tenantsApp(...args), databases, ignore);
    const job = ({ app, cls, events, sleep }: any, isOver: any) =>
      cls.run(async () => {
        const calls = [];
        const refreshes = () => events.filter(({ type }: any) => type === 'refresh').length;
        // It moves to the next tenant at once, as a refresh is queued, and rests only between rounds.
        for (let rounds = 0; !isOver(refreshes(), rounds); rounds++, await sleep(5)) {
          for (const tenant of rounds % 2 ? 'abc' : 'cab') {
            cls.set('tenantId', tenant);
            cls.set('database', tenant);
            calls.push({ tenant, rows: await app.get('orders').list() });
          }
        }
        return calls;
      });
    const calls = (await fleet.each((replica) => replica.run(job, isOver))).flat();
    const warnings = await fleet.each(async (replica) =>
      (await replica.logs()).filter(({ level }) => level === 'warn'),
    );
    return {
      calls: calls.length,
      wrong: calls.filter(({ tenant, rows }) => rows !== tenant),
      loads: Object.values(databases).flatMap(({ loads }) => loads).length,
      warnings: warnings.flat().map(({ text }) => text),
    };
  }

  it('uncached, with a warning that says what to write', async () => {
    const { calls, wrong, loads, warnings } = await runJobs(undefined, (_, rounds) => rounds === 10);

    expect(wrong).toEqual([]);
    expect(loads).toBe(calls);
    expect(warnings).toEqual(Array(2).fill(expect.stringContaining('ignore: ["database"]')));
  });

  it("cached with ignore: ['database'], also as its entries are renewed", async () => {
    const { calls, wrong, loads } = await runJobs(['database'], (refreshes, rounds) => refreshes >= 3 && rounds >= 10);

    expect(wrong).toEqual([]);
    expect(loads).toBeLessThan(calls / 2);
  });
});
