import { bare, Box, objectsOf, snapshotOf, User } from './helpers.js';

function twoReadings(value: unknown): any[] {
  const snapshot = snapshotOf(value);
  return [snapshot.frozen(), snapshot.frozen(), snapshot.copy()];
}

describe('G5: an immutable value', () => {
  it('is one deeply frozen object for all, while copies stay free to change', () => {
    const user = new User([{ id: 1n }, bare({ a: undefined })]);
    const [first, second, copy] = twoReadings(Object.assign(user, { self: user }));
    expect(first).toBe(second);
    expect(objectsOf(first).map(Object.isFrozen)).toEqual([true, true, true, true]);
    expect(objectsOf(copy).map(Object.isFrozen)).toEqual([false, false, false, false]);
  });

  it.each([[new Date(0)], [new Map()], [new Set()], [Buffer.of(1)], [/a/g], [new Box(1)]])(
    'gives each reader its own %p, and shares the rest',
    (part) => {
      const [first, second] = twoReadings({ holder: { part }, rest: { list: [1] } });
      expect(first.holder.part).not.toBe(second.holder.part);
      expect(first.rest).toBe(second.rest);
      expect([first, first.holder, first.rest.list].map(Object.isFrozen)).toEqual([true, true, true]);
    },
  );

  it('shares and freezes what a Map holds', () => {
    const [first, second] = twoReadings(new Map([['a', { id: 1 }]]));
    expect(first.get('a')).toBe(second.get('a'));
    expect(Object.isFrozen(first.get('a'))).toBe(true);
  });

  it('leaves what "decode" was given to its instance', () => {
    const [first, second] = twoReadings(new Box({ list: [1] }));
    first.open().list.push(2);
    expect(second.open()).toEqual({ list: [1] });
  });

  it('does not share a part that reaches a Date only through a cycle', () => {
    const parent: any = { child: {}, at: new Date(0) };
    parent.child.parent = parent;
    const [first, second] = twoReadings(parent);
    expect(first.child.parent).toBe(first);
    expect(second.child.parent).toBe(second);
  });

  it('may chain references far deeper than the depth limit', () => {
    const chain: object[] = [new Date(0)];
    while (chain.length < 20_000) chain.push({ previous: chain.at(-1) });
    const [first, second] = twoReadings(chain);
    expect(first.at(-1).previous === first.at(-2)).toBe(true);
    expect(first.at(-1) === second.at(-1)).toBe(false);
  });
});
