import { LoadTimeoutError } from '../../../lib/errors.js';
import { app, clock, newApp, newReplica, origin, read, startRead, times, watch } from '../support/rig.js';

class Entity {}

describe('a load', () => {
  it('G1: is shared by every caller who comes while it runs', async () => {
    origin.takes = 100;
    const early = times(500, () => startRead());
    await clock.advance(99);
    const late = times(500, () => startRead());
    await clock.advance(1);
    expect([...early, ...late]).toEqual(times(1000, () => ({ value: 'v1', at: 100 })));
    expect(origin.loads).toBe(1);
  });

  it('G5: gives each caller a copy of its own, or with immutable one frozen value', async () => {
    const get = (immutable: boolean) => app.read('k', () => [3, 1, 2], { immutable });
    const [first, second] = await Promise.all([get(false).then((list) => list.sort()), get(false)]);
    expect([first, second, await get(false)]).toEqual([
      [1, 2, 3],
      [3, 1, 2],
      [3, 1, 2],
    ]);
    expect(await get(true)).toBe(await get(true));
    expect(Object.isFrozen(await get(true))).toBe(true);
  });

  const error = new Error('down');
  it.each<[string, () => unknown, unknown]>([
    ['throws at once', () => JSON.parse(''), expect.objectContaining({ name: 'SyntaxError' })],
    ['rejects', () => Promise.reject(error), error],
    ['rejects with undefined', () => Promise.reject(undefined), undefined],
    ['never settles', () => new Promise(() => {}), expect.any(LoadTimeoutError)],
  ])('that %s tells all of its callers, and frees its lock for the next', async (_how, loader, reason) => {
    const outcomes = await clock.run(Promise.allSettled(times(3, () => app.read('k', loader))));
    expect(outcomes).toEqual(times(3, () => ({ status: 'rejected', reason })));
    expect(await read({ wait: 0 }, newReplica())).toBe('v1');
  });

  it('of a value that is refused is run for each caller, side by side, with one warning', async () => {
    const loader = () => clock.sleep(100).then(() => new Entity());
    const callers = times(30, () => watch(app.read('k', loader)));
    await clock.advance(200);
    expect(new Set(callers.map(({ value }) => value)).size).toBe(30);
    expect(callers.every(({ value }) => value instanceof Entity)).toBe(true);
    expect(app.warnings).toEqual([expect.stringContaining('Entity')]);
  });

  it("of a value that is refused throws, with onUncacheable: 'throw'", async () => {
    const reading = newApp({ onUncacheable: 'throw' }).read('k', () => new Entity());
    await expect(reading).rejects.toMatchObject({ code: 'UNCACHEABLE_VALUE' });
  });

  it('of a value over maxValueBytes, counted in bytes, returns it and stores nothing', async () => {
    const small = newApp({ maxValueBytes: 100 });
    for (const letter of ['e', 'é']) expect(await small.read(letter, () => letter.repeat(60))).toHaveLength(60);
    expect(small.told('load', 'outcome')).toEqual(['stored', 'unstored']);
    expect(small.warnings).toEqual([expect.stringContaining('"maxValueBytes"')]);
  });

  it('is not started when "tags" throws, and the caller gets that error', async () => {
    await expect(read({ tags: () => [''] })).rejects.toMatchObject({ code: 'INVALID_KEY' });
    expect(await read()).toBe('v1');
  });
});

describe('G7: timeout', () => {
  it("aborts the signal with the callers' error, which names the method and the option", async () => {
    origin.takes = Infinity;
    const caller = startRead({ timeout: '1s', name: 'Products.find' });
    await clock.advance(999);
    expect(origin.signals[0]!.aborted).toBe(false);
    await clock.advance(1);
    expect(caller.error).toMatchObject({
      code: 'LOAD_TIMEOUT',
      message: expect.stringMatching(/^Products.find.*"timeout"/),
    });
    expect(origin.signals[0]!.reason).toBe(caller.error);
  });

  it('has aborted a signal that the loader first asks for afterwards', async () => {
    let isAborted;
    const loader = (context: { signal: AbortSignal }) =>
      clock.sleep(20).then(() => (isAborted = context.signal.aborted));
    watch(app.read('k', loader, { timeout: 10 }));
    await clock.advance(20);
    expect(isAborted).toBe(true);
  });

  it("leaves the signal in a context that is spread into a request's options", async () => {
    expect(await app.read('k', (context) => Object.keys({ ...context }))).toEqual(['signal']);
  });

  it('never aborts a load that ended in time', async () => {
    await read({ timeout: '1s' });
    await clock.advance(2000);
    expect(origin.signals[0]!.aborted).toBe(false);
  });

  it.each([undefined, new Error('late')])('ignores what the loader does afterwards (%p)', async (error) => {
    Object.assign(origin, { takes: 2000, error });
    await expect(read({ timeout: '1s' })).rejects.toThrow(LoadTimeoutError);
    await clock.advance(2000);
    expect(await app.get('k')).toBeUndefined();
  });
});
