import fc from 'fast-check';
import { bare, Box, holey, objectsOf, User } from './helpers.js';

export const SEED = 20_150_831;

const text = fc.oneof(
  fc.constantFrom('', 'a', '0', '1', '~ref', '~Date', '~undefined', '__proto__', 'toJSON', '\ud800', '"', ',', 'a:1'),
  fc.string({ unit: 'binary', maxLength: 4 }),
);

const leaf = fc.oneof(
  text,
  fc.constantFrom(undefined, null, true, false, -0, NaN, Infinity, -Infinity),
  fc.constantFrom(0, 0n, '0', 1, 1n, '1'),
  fc.double(),
  fc.bigInt(),
  fc.date().map((date) => new Date(date)),
  fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes)),
  fc.uint8Array({ maxLength: 4 }).map((bytes) => bytes.slice().buffer),
  fc.float64Array({ maxLength: 2 }).map((floats) => floats.slice()),
);

/** Trees of everything that can be cached. */
export const trees = fc.letrec<{ tree: unknown }>((tie) => {
  const items = fc.array(tie('tree'), { maxLength: 3 });
  const entries = fc.array(fc.tuple(text, tie('tree')), { maxLength: 3 });
  return {
    tree: fc.oneof(
      { maxDepth: 4, depthSize: 'medium' },
      { arbitrary: leaf, weight: 6 },
      fc.array(text, { maxLength: 2 }).map((all) => [...all]),
      items.map((all) => [...all]),
      items.map((all) => new Set(all)),
      entries.map((all) => Object.fromEntries(all)),
      entries.map((all) => bare(Object.fromEntries(all))),
      fc.array(fc.tuple(tie('tree'), tie('tree')), { maxLength: 2 }).map((all) => new Map(all)),
      tie('tree').map((item) => holey(3, { 1: item })),
      tie('tree').map((name) => new User(name)),
      tie('tree').map((content) => new Box(content)),
    ),
  };
}).tree;

/** Trees with links added at random, which make cycles and shared objects. None leads out of a `Box`. */
export const graphs = fc.tuple(trees, fc.array(fc.tuple(fc.nat(), fc.nat()), { maxLength: 4 })).map(([tree, links]) => {
  const root = [tree];
  const objects = objectsOf(root);
  const boxed = objects.flatMap((object) => (object instanceof Box ? objectsOf(object) : []));
  const holders = objects.filter(
    (object) => (Array.isArray(object) || object instanceof User) && !boxed.includes(object),
  );
  for (const [from, to] of links) {
    const holder = holders[from % holders.length];
    const target = objects[to % objects.length];
    if (Array.isArray(holder)) holder.push(target);
    else Object.assign(holder!, { friend: target });
  }
  return root;
});
