import { Address, addressOf, keyTagOf } from '../../../lib/policy/address.js';
import type { Backend } from '../../../lib/protocol/backend.js';
import { softVersion, timeOf } from '../../../lib/protocol/tag-version.js';
import { until } from '../../support/gate.js';
import { LONG, type Pair } from '../fixtures.js';

export function describeTags(pair: Pair): void {
  describe("a key's tag", () => {
    const key = addressOf('user:1', 'acme', undefined);
    const versioned = new Address(key.key, '2');
    const tag = keyTagOf(key.key);
    const newEntry = {
      id: 'id1',
      text: 'j1',
      ttl: LONG,
      staleWhileRevalidate: LONG,
      staleIfError: 0,
      delta: 0,
      tagVersions: [],
    };

    it.each<[string, (store: Backend) => Promise<unknown>]>([
      ['a delete', (store) => store.change(key, { kind: 'delete' })],
      ['a set', (store) => store.change(key, { kind: 'set', newEntry })],
      ['a set of a version', (store) => store.change(versioned, { kind: 'set', newEntry })],
      ['a mark', (store) => store.change(key, { kind: 'markStale', newId: 'id2' })],
      ['a clear', (store) => store.clear()],
      ['a clear of its prefix', (store) => store.clear({ scope: 'acme', prefix: 'user:' })],
    ])('G4: loses its version for good to %s', async (_change, change) => {
      const { a, b } = pair;
      const { version } = await a.store.keepTag(tag, LONG);
      expect(await b.store.readTag(tag)).toBe(version);
      await change(b.store);
      expect(await a.store.readTag(tag)).not.toBe(version);
      expect((await a.store.keepTag(tag, LONG)).version).not.toBe(version);
    });

    it('keeps it through loads of the key, and changes of others', async () => {
      const { a, b } = pair;
      const { version } = await a.store.keepTag(tag, LONG);
      for (const address of [key, versioned]) {
        const claim = await b.store.claim(address, {
          token: 't1',
          replaces: '',
          lease: LONG,
          keepFor: LONG,
          force: false,
        });
        expect(claim.kind === 'granted' && (await b.store.commit(address, 't1', claim.fence, newEntry))).toBe(true);
      }
      await b.store.change(addressOf('user:1', 'other', undefined), { kind: 'delete' });
      await b.store.invalidateTag(key.key);
      expect(await a.store.readTag(tag)).toBe(version);
    });
  });

  describe('a tag', () => {
    it('has no version until it is kept, and then one for every process', async () => {
      const { a, b } = pair;
      expect(await a.store.readTag('t')).toBeUndefined();
      const [first, second] = await Promise.all([a.store.keepTag('t', LONG), b.store.keepTag('t', LONG)]);
      expect(first).toEqual({ version: await b.store.readTag('t'), invalidatedAt: -Infinity });
      expect(second).toEqual(first);
    });

    it('G4: gets a version that it never had from each invalidation, which is announced', async () => {
      const { a, b } = pair;
      const { version: untouched } = await a.store.keepTag('other', LONG);
      const versions = new Set([(await a.store.keepTag('t', LONG)).version]);
      for (const { store } of [a, a, b]) {
        await store.invalidateTag('t');
        versions.add((await b.store.keepTag('t', LONG)).version);
      }
      expect(versions.size).toBe(4);
      expect(await b.store.readTag('other')).toBe(untouched);
      await until(() => b.messages.some((message) => message.kind === 'tag' && message.tag === 't'));
    });

    it('G4, G9: remembers when it was invalidated, by the clock of whoever asks, erring late', async () => {
      const { a, b } = pair;
      const before = performance.now();
      await a.store.invalidateTag('t');
      const { invalidatedAt } = await b.store.keepTag('t', 1);
      expect(invalidatedAt).toBeGreaterThanOrEqual(before);
      expect(invalidatedAt).toBeLessThan(before + LONG);
    });

    it('G7: lasts as long as its longest keepTag asked, and does not come back with its old version', async () => {
      const { store } = pair.a;
      const { version } = await store.keepTag('lasting', LONG);
      await store.keepTag('lasting', 1);
      const brief = await store.keepTag('brief', 10);
      await until(async () => (await store.readTag('brief')) === undefined);
      expect(await store.readTag('lasting')).toBe(version);
      expect((await store.keepTag('brief', LONG)).version).not.toBe(brief.version);
    });

    it('when marked, gets a version in the old shape, and tells each earlier one the time of its first mark', async () => {
      const { a, b } = pair;
      const version = async () => (await b.store.keepTag('t', LONG)).version;
      const first = await version();
      await a.store.markTagStale('t');
      const [second, between] = [await version(), performance.now()];
      await until(() => performance.now() > between + 30);
      await a.store.markTagStale('t');

      expect(await version()).toMatch(/^\d+ [A-Za-z0-9]+$/);
      const [ofFirst, ofSecond] = await Promise.all([first, second].map((held) => b.store.markedAt('t', held)));
      expect(ofFirst).toBeLessThanOrEqual(between);
      expect(ofSecond).toBeGreaterThan(ofFirst!);
      expect(ofSecond).toBeLessThanOrEqual(performance.now());
      expect(Number.isFinite(ofSecond)).toBe(true);
      expect((await b.store.keepTag('t', 1)).invalidatedAt).toBeGreaterThan(between);
      await until(() => b.messages.some((message) => message.kind === 'tag' && message.tag === 't'));
    });

    it('G7: follows a burst of marks as `softVersion` says, and does not grow', async () => {
      const { store } = pair.a;
      let { version } = await store.keepTag('t', LONG);
      for (let count = 0; count < 8; count++) {
        await store.markTagStale('t');
        const next = (await store.readTag('t'))!;
        expect(next).toBe(softVersion(version, timeOf(next), /^\d+ ([a-z\d]+)/.exec(next)![1]!));
        version = next;
      }
      expect(version.length).toBeLessThan(250);
    });

    it.each<[string, (store: Backend) => Promise<void>]>([
      ['an invalidation', (store) => store.invalidateTag('t')],
      ['a clear', (store) => store.clear()],
    ])('G4: is not given back by a mark to the versions that %s ended', async (_name, end) => {
      const { store } = pair.a;
      const hard = (await store.keepTag('t', LONG)).version;
      await store.markTagStale('t');
      const soft = (await store.keepTag('t', LONG)).version;
      await end(store);
      for (let count = 0; count < 2; count++) await store.markTagStale('t');
      expect([await store.markedAt('t', hard), await store.markedAt('t', soft)]).toEqual([undefined, undefined]);
    });

    it('has nothing to do with a key of the same name, and goes with clear', async () => {
      const { a } = pair;
      await a.load();
      await a.store.invalidateTag('k');
      const { version } = await a.store.keepTag('t', LONG);
      expect(await a.text()).toBe('loaded');
      await a.store.clear();
      expect((await a.store.keepTag('t', LONG)).version).not.toBe(version);
    });
  });
}
