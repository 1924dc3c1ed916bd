import { Readable } from 'node:stream';
import fc from 'fast-check';
import { HeldArguments } from '../../../lib/values/keys/arguments.js';
import { argumentsKey } from '../../../lib/values/keys/keys.js';
import { SEED, trees } from './arbitraries.js';
import { bare, Box, classes, nest, portrait, registryOf, vandalise } from './helpers.js';

/** Gives a function that gives the arguments for a load. */
const hold = (...args: unknown[]): (() => any[]) => {
  const held = HeldArguments.of(args, classes);
  return () => held?.forLoad() ?? args;
};
/** With every object copied that can be. */
const EVERY_PATH = { has: () => true } as unknown as Set<string>;
const copyOf = (...args: unknown[]): any[] => HeldArguments.of(args, classes)?.forLoad(EVERY_PATH) ?? args;
const queryClass = () =>
  class Query {
    page = 1;
  };

describe('the arguments of a load that starts later', () => {
  it('keep the page that a paging loop has since changed', () => {
    const query = new (queryClass())();
    const [key, later] = [argumentsKey('A.list', [query], classes), hold(query)];
    query.page++;
    expect(argumentsKey('A.list', later(), classes)).toBe(key);
  });

  it("are the caller's own objects while those are unchanged, whatever the data", () => {
    const property = fc.property(fc.array(trees, { maxLength: 3 }), (args) => {
      hold(...args)().forEach((arg, index) => expect(Object.is(arg, args[index])).toBe(true));
    });
    fc.assert(property, { seed: SEED, numRuns: 300 });
  });

  it('keep the identity of what has not changed, inside what has', () => {
    const [paid, free] = [{ name: 'paid' }, { name: 'free' }];
    const options = { plan: paid, filter: { ids: [1] }, rest: [paid] };
    const later = hold(options);
    options.plan = free;
    options.filter.ids.push(2);
    const [given] = later();
    expect(given).toEqual({ plan: paid, filter: { ids: [1] }, rest: [paid] });
    expect([given.plan === paid, given.rest === options.rest]).toEqual([true, true]);
  });

  it.each([{}, { signal: new AbortController().signal }])('keep what is under a registered symbol (%#)', (rest) => {
    const [or, gt] = [Symbol.for('or'), Symbol.for('gt')];
    const make = (): any => ({ ...rest, [or]: [{ price: { [gt]: 5 }, op: gt }] });
    const where = make();
    const later = hold(where);
    where[or][0].price[gt]++;
    expect(later()).toEqual([make()]);
  });

  it('keep the data around an instance that has a key but cannot be copied', () => {
    const box = new Box(1);
    const options = { where: { box, page: 1 } };
    const held = HeldArguments.of([options], registryOf({ type: Box, key: (box) => box.open() }))!;
    options.where.page++;
    const [{ where }] = held.forLoad() as [typeof options];
    expect([where.page, where.box === box]).toEqual([1, true]);
  });

  it('keep their prototypes, even of two classes with one name', () => {
    const types = [queryClass(), queryClass()];
    const [copies] = copyOf(types.map((type) => new type()));
    types.forEach((type, index) => expect(copies[index]).toBeInstanceOf(type));
  });

  it('are faithful and private, whatever the data', () => {
    const property = fc.property(fc.array(trees, { maxLength: 3 }), (args) => {
      const expected = args.map((arg) => portrait(arg));
      const copies = hold(...args);
      vandalise(args);
      expect(copies().map((copy) => portrait(copy))).toEqual(expected);
    });
    fc.assert(property, { seed: SEED, numRuns: 300 });
  });

  it.each<[string, unknown]>([
    ['a function', () => 1],
    ['a symbol', Symbol()],
    ['a stream', Readable.from([])],
    ['a signal', new AbortController().signal],
    ['hidden state', new (class Crate extends Box {})(1)],
    ['an instance that holds a function', Object.assign(new (queryClass())(), { log: () => 1 })],
    ['a proxy that throws', new Proxy({}, { ownKeys: () => JSON.parse('{') })],
    ['excess depth', nest(100_000, (inner) => [inner])],
  ])('include %s as it is', (_name, arg) => expect(copyOf(arg)[0] === arg).toBe(true));

  it('include an instance as it is when its "decode" throws', () => {
    const box = new Box(1);
    const registry = registryOf({ type: Box, encode: () => '{', decode: JSON.parse });
    expect(HeldArguments.of([box], registry)!.forLoad(EVERY_PATH)[0]).toBe(box);
  });

  it.each([Object, bare])('keep the data in an options object beside what is passed as it is (%#)', (make) => {
    const options = make({ page: 1, filter: { q: 'tea' }, signal: new AbortController().signal });
    const later = hold(options);
    options.page++;
    options.filter.q = 'coffee';
    const [copy] = later();
    expect([copy.page, copy.filter]).toEqual([1, { q: 'tea' }]);
    expect(copy.signal).toBe(options.signal);
    expect(Object.getPrototypeOf(copy)).toBe(Object.getPrototypeOf(options));
  });
});
