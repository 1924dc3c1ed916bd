import { ANY_ENTRY, type Claim } from '../../../lib/protocol/backend.js';
import { until } from '../../support/gate.js';
import { newEntryOf, LONG, type Pair, PLAIN, V1 } from '../fixtures.js';

const retryIn = (claim: Claim) => (claim.kind === 'busy' ? claim.retryIn : NaN);

export function describeLocks(pair: Pair): void {
  describe.each([
    ['a lock', PLAIN],
    ['a lock on a version', V1],
  ])('%s', (_name, address) => {
    const ended = (outcome: string) => ({ kind: 'ended', id: address.id, outcome });

    it('G1: goes to one of many claims, and the others learn what is left of its lease', async () => {
      const claims = await Promise.all([pair.a, pair.b, pair.a, pair.b].map((client) => client.claim(address)));
      expect(claims.map(({ kind }) => kind).sort()).toEqual(['busy', 'busy', 'busy', 'granted']);
      expect(claims.map(retryIn).filter((time) => time > LONG / 2 && time <= LONG + 1)).toHaveLength(3);
    });

    it('G1: is not taken while there is an entry other than the one to be replaced', async () => {
      const { a, b } = pair;
      const id = await a.load(address);
      for (const request of [{ replaces: '' }, { replaces: 'older' }, { replaces: id.slice(0, -1) }, { force: true }]) {
        expect(await b.claim(address, request)).toMatchObject({ kind: 'entry', entry: { id } });
      }
      await b.lease(address, { replaces: id });
      expect(await a.claim(address, { replaces: ANY_ENTRY })).toMatchObject({ kind: 'busy' });
      expect(await a.text(address)).toBe('loaded');
    });

    it('is seen by others for as long as it is held', async () => {
      const { a, b } = pair;
      const before = await b.store.isLocked(address);
      const lease = await a.lease(address);
      const during = await b.store.isLocked(address);
      await lease.release('failed');
      expect([before, during, await b.store.isLocked(address)]).toEqual([false, true, false]);
    });

    it('is renewed by its holder alone, and not brought back once it is freed', async () => {
      const { a, b } = pair;
      const lease = await a.lease(address);
      for (const token of ['stranger', lease.token.slice(0, -1)]) await b.store.renew(address, token, 9 * LONG);
      expect(retryIn(await b.claim(address))).toBeLessThan(2 * LONG);
      await lease.renew(3 * LONG);
      expect(retryIn(await b.claim(address))).toBeGreaterThan(2 * LONG);
      await lease.release('failed');
      await lease.renew(LONG);
      await b.lease(address);
    });

    it("G3: ends with its lease; the late holder still commits, and frees no successor's lock", async () => {
      const { a, b } = pair;
      const late = await a.lease(address, { lease: 10 });
      await until(async () => (await b.claim(address)).kind === 'granted');
      await late.release('failed');
      expect(await a.claim(address)).toMatchObject({ kind: 'busy' });
      expect(await late.commit()).toBe(true);
      expect(await b.text(address)).toBe('loaded');
    });

    it('stays with its holder when a claim is forced past it, which gets the same fence', async () => {
      const { a, b } = pair;
      const holder = await a.lease(address);
      const forced = await b.lease(address, { force: true });
      await forced.release('failed');
      expect(forced.fence).toBe(holder.fence);
      expect(await b.claim(address)).toMatchObject({ kind: 'busy' });
      expect(await a.messagesFrom(b)).toEqual([]);
    });

    it('G3: is freed by a commit, of which a waiter is told', async () => {
      const { a, b } = pair;
      const lease = await a.lease(address);
      await b.claim(address);
      await lease.commit();
      await b.lease(address, { replaces: ANY_ENTRY });
      expect(await b.messagesFrom(a)).toEqual([ended('stored')]);
    });

    it.each([
      ['failed', 'loaded'],
      ['overtaken', 'loaded'],
      ['answered', undefined],
      ['unstored', undefined],
    ] as const)(
      'G3: is freed by a load that ends %s, of which a waiter is told, and leaves the entry %s',
      async (outcome, text) => {
        const { a, b } = pair;
        const lease = await a.lease(address, { replaces: await a.load(address) });
        await b.messagesFrom(a);
        await b.claim(address, { replaces: ANY_ENTRY });
        await lease.release(outcome);
        expect(await b.text(address)).toBe(text);
        await b.lease(address, { replaces: ANY_ENTRY });
        expect(await b.messagesFrom(a)).toEqual([ended(outcome)]);
      },
    );

    it('G4: whose load was overtaken is taken over at once, and its holder harms nothing', async () => {
      const { a, b } = pair;
      const overtaken = await a.lease(address);
      await a.store.change(address, { kind: 'set', newEntry: newEntryOf('set') });
      const successor = await b.lease(address, { replaces: ANY_ENTRY });
      expect(await overtaken.commit()).toBe(false);
      await overtaken.release('answered');

      expect(await a.text(address)).toBe('set');
      expect(await a.claim(address, { replaces: ANY_ENTRY })).toMatchObject({ kind: 'busy' });
      expect(await b.messagesFrom(a)).toEqual([{ kind: 'key', key: 'k' }]);
      expect(await successor.commit()).toBe(true);
    });

    it('whose load was overtaken, with no successor, is freed, and a waiter is told so', async () => {
      const { a, b } = pair;
      const lease = await a.lease(address);
      await b.claim(address);
      await a.store.change(address, { kind: 'delete' });
      await lease.commit();
      expect(await b.messagesFrom(a)).toEqual([{ kind: 'key', key: 'k' }, ended('overtaken')]);
    });

    it('G4: whose fence has run out commits nothing, even when a later claim has made a new one', async () => {
      const { a, b } = pair;
      const expired = await a.lease(address, { keepFor: 10 });
      await until(async () => (await b.claim(address)).kind === 'granted');
      expect(await expired.commit()).toBe(false);
    });
  });
}
