import { addressOf } from '../../../lib/policy/address.js';
import { until } from '../../support/gate.js';
import { newEntryOf, LONG, OTHER, type Pair, PLAIN, V1, V2 } from '../fixtures.js';

const AWKWARD_KEYS = [
  'user:1',
  'user:1:lock',
  'user:1}:l',
  '{x}y',
  '}{',
  '{}',
  'a b\n',
  '😀',
  '\ud800',
  '\udc00',
  '*',
  '"]',
];

export function describeEntries(pair: Pair): void {
  describe.each([
    ['an entry', PLAIN],
    ['an entry with a version', V1],
  ])('%s', (_name, address) => {
    it('is read by another process as it was committed, and G9: timed by the clock of the reader', async () => {
      const { a, b } = pair;
      const tagVersions = [['a "tag"\n', '0 x']] as const;
      const fields = { ttl: 7_776_000_001, staleWhileRevalidate: 2, staleIfError: 3, delta: 40, tagVersions };
      const newEntry = newEntryOf('two\nlines, é😀\x01 %s', fields);
      expect(await b.store.read(address)).toBeUndefined();
      await (await a.lease(address)).commit(newEntry);

      const entry = (await b.store.read(address))!;
      expect(entry).toMatchObject({ ...newEntry });
      expect(entry.storedAt).toBeLessThanOrEqual(performance.now());
      expect(entry.storedAt).toBeGreaterThan(performance.now() - LONG);
      expect(await b.claim(address)).toMatchObject({ kind: 'entry', entry: newEntry });
    });

    it('G4: is confirmed by its id, until it is replaced or deleted', async () => {
      const { a, b } = pair;
      await a.load(address, 'old');
      const known = (await b.store.read(address))!;
      const [confirmed, beside] = await Promise.all([b.store.read(address, known), b.store.read(address)]);
      expect(confirmed).toBe(known);
      expect(beside?.text).toBe('old');

      await a.load(address, 'new');
      const successor = (await b.store.read(address, known))!;
      expect(successor.text).toBe('new');

      await a.store.change(PLAIN, { kind: 'delete' });
      expect(await b.store.read(address, successor)).toBeUndefined();
    });

    it.each(['staleWhileRevalidate', 'staleIfError'])(
      'G7: lasts through its ttl and %s, and no longer',
      async (window) => {
        const { a } = pair;
        await a.load(address, 'stale', { ttl: 1, [window]: LONG });
        await a.load(OTHER, 'brief', { ttl: 10, [window]: 10 });
        await until(async () => (await a.text(OTHER)) === undefined);
        expect(await a.text(address)).toBe('stale');
      },
    );

    it('outlives the time that its claim asked the fence to be kept for', async () => {
      const { a } = pair;
      await a.store.change(address, { kind: 'set', newEntry: newEntryOf('set') });
      await a.lease(address, { replaces: '*', lease: 1, keepFor: 1 });
      await a.store.keepTag('brief', 10);
      await until(async () => (await a.store.readTag('brief')) === undefined);
      expect(await a.text(address)).toBe('set');
    });

    it('is added by one of many who try at once, or in the place of the one that is named', async () => {
      const { a, b } = pair;
      const newEntries = ['0', '1', '2', '3'].map((text) => newEntryOf(text));
      const results = await Promise.all(
        newEntries.map((newEntry, index) => (index % 2 ? a : b).store.add(address, '', newEntry)),
      );
      const [winner, ...others] = newEntries.filter((_, index) => results[index]);
      expect([await a.text(address), others]).toEqual([winner!.text, []]);

      expect(await a.store.add(address, 'another', newEntryOf('no'))).toBe(false);
      expect(await a.store.add(address, winner!.id, newEntryOf('yes'))).toBe(true);
      expect(await b.text(address)).toBe('yes');
    });

    it.each(['commit', 'release'])(
      'that is added during a load outlasts its %s, and ends no other version',
      async (end) => {
        const { a, b } = pair;
        await b.load(V2, 'other version');
        const lease = await b.lease(address);
        expect(await a.store.add(address, '', newEntryOf('added'))).toBe(true);

        expect(await (end === 'commit' ? lease.commit() : lease.release('answered'))).toBeFalsy();

        expect([await b.text(address), await b.text(V2)]).toEqual(['added', 'other version']);
      },
    );

    it('is announced when it is added', async () => {
      const { a, b } = pair;
      await a.store.add(address, '', newEntryOf('added'));
      await a.store.add(address, '', newEntryOf('refused'));
      expect(await b.messagesFrom(a)).toEqual([{ kind: 'ended', id: address.id, outcome: 'stored' }]);
    });
  });

  it('G1: each version of a key has a lock and an entry of its own', async () => {
    const { a, b } = pair;
    const addresses = [PLAIN, V1, V2];
    const leases = await Promise.all(addresses.map((address) => a.lease(address)));
    for (const [index, lease] of leases.entries()) expect(await lease.commit(newEntryOf(`${index}`))).toBe(true);
    await a.load(V1, 'again');
    expect(await Promise.all(addresses.map((address) => b.text(address)))).toEqual(['0', 'again', '2']);
  });

  it("no key touches another's records, and each is announced by its own name", async () => {
    const { a, b } = pair;
    const addresses = AWKWARD_KEYS.flatMap((key) => [addressOf(key, undefined, undefined), addressOf(key, '}', '{:')]);
    const leases = await Promise.all(addresses.map((address) => a.lease(address)));
    await Promise.all(addresses.map((address) => b.claim(address)));
    await Promise.all(leases.map((lease, index) => lease.commit(newEntryOf(`${index}`))));
    expect(await Promise.all(addresses.map((address) => b.text(address)))).toEqual(
      addresses.map((_, index) => `${index}`),
    );
    await until(() => b.messages.length === addresses.length);
    expect(new Set(b.messages)).toEqual(new Set(addresses.map(({ id }) => ({ kind: 'ended', id, outcome: 'stored' }))));
  });

  it('each of many operations in one turn gets its own answer, whatever their sizes', async () => {
    const { a, b } = pair;
    const texts = Array.from({ length: 150 }, (_, index) => `${index}`.repeat(index === 70 ? 200_000 : 1));
    const addresses = texts.map((_, index) => addressOf(`key ${index}`, undefined, undefined));
    await Promise.all(addresses.map((address, index) => index % 3 && a.load(address, texts[index])));
    const claims = await Promise.all(addresses.map((address) => b.claim(address)));
    const answers = claims.map((claim) => (claim.kind === 'entry' ? claim.entry.text : claim.kind));
    expect(answers).toEqual(texts.map((text, index) => (index % 3 ? text : 'granted')));
  });

  it('close lets what was asked finish', async () => {
    const { a, b } = pair;
    const setting = a.store.change(PLAIN, { kind: 'set', newEntry: newEntryOf('last') });
    await a.store.close();
    await setting;
    expect(await b.text()).toBe('last');
  });
}
