import type { LoadContext } from '../../../lib/engine/scope/load-context.js';
import type { Options } from '../support/app.js';
import { app, clock, newReplica, watch } from '../support/rig.js';

const OPTIONS: Options = { timeout: '1s', ttl: '1h', tags: ['declared'] };
const late = (takes = 10_000) => clock.sleep(takes).then(() => 'late');
const stored = (key = 'k') => clock.run(newReplica().get(key));

describe('G11: a load that ends after its timeout', () => {
  it('has failed its callers, but is stored', async () => {
    const caller = watch(app.read('k', () => late(), OPTIONS));
    await clock.advance(10_000);
    expect(caller).toMatchObject({ error: { code: 'LOAD_TIMEOUT' }, at: 1000 });
    expect(await stored()).toBe('late');
    expect(await app.read('k', () => 'new', OPTIONS)).toBe('late');
  });

  it("does not replace its successor's value in an outage", async () => {
    const replica = newReplica();
    watch(replica.read('k', () => late(3000), OPTIONS));
    await clock.advance(2500);
    await clock.run(replica.read('k', () => 'new', OPTIONS));
    replica.connection.fail();
    await clock.advance(1000);
    expect(await clock.run(replica.read('k', () => 'new', OPTIONS))).toBe('new');
    replica.connection.mend();
  });

  it.each<[string, (context: LoadContext) => unknown]>([
    ['took its signal', ({ signal }) => signal && late()],
    ['takes its signal after the timeout', (context) => late().finally(() => context.signal)],
    ['ends more than twenty timeouts later', () => late(21_001)],
    ['fails', () => late().then(() => Promise.reject(new Error('down')))],
  ])('is not stored if it %s', async (_how, loader) => {
    watch(app.read('k', loader, OPTIONS));
    await clock.advance(30_000);
    expect(await stored()).toBeUndefined();
  });

  describe.each([500, 5000])('G4: is not stored if, %d ms in, another process', (at) => {
    it.each<[string, (other: typeof app) => Promise<unknown>]>([
      ['deletes its key', (other) => other.delete('k')],
      ['sets its key', (other) => other.set('k', 'set')],
      ['clears the cache', (other) => other.clear()],
      ['invalidates a tag that it declared', (other) => other.invalidateTags('declared')],
      ['invalidates a tag that it added', (other) => other.invalidateTags('early')],
      ['invalidates a tag that it adds as it ends', (other) => other.invalidateTags('last')],
      ['deletes a part of it', (other) => other.delete('part')],
    ])('%s', async (how, invalidate) => {
      const left = how === 'sets its key' ? 'set' : undefined;
      const loader = async ({ addTags }: LoadContext) => {
        addTags('early');
        await app.read('part', () => 'part', { ttl: '1h' });
        return late().finally(() => addTags('last'));
      };
      watch(app.read('k', loader, OPTIONS));
      await clock.advance(at);
      await clock.run(invalidate(newReplica()));
      await clock.advance(10_000);
      expect([await stored(), await app.get('k')]).toEqual([left, left]);
    });
  });

  it('does not replace the value of a later load', async () => {
    watch(app.read('k', () => late(), OPTIONS));
    await clock.advance(5000);
    await clock.run(newReplica().read('k', () => 'newer', OPTIONS));
    await clock.advance(10_000);
    expect(await stored()).toBe('newer');
  });

  it('stores those ids of a batch that were not invalidated', async () => {
    const load = (keys: string[]) => late().then(() => new Map(keys.map((key) => [key, `late ${key}`])));
    const caller = watch(app.readMany(['a', 'b'], load, OPTIONS));
    await clock.advance(5000);
    await app.delete('b');
    await clock.advance(5000);
    expect([caller.error?.code, await stored('a'), await stored('b')]).toEqual(['LOAD_TIMEOUT', 'late a', undefined]);
  });

  it('leaves nothing behind if its app has closed', async () => {
    const replica = newReplica();
    watch(replica.read('k', () => late(), OPTIONS));
    await clock.advance(5000);
    await clock.run(replica.engine.close());
    await clock.advance(5000);
    expect([await stored(), replica.connection.locks.size]).toEqual([undefined, 0]);
  });
});
