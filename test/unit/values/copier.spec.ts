import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { OBJECTS_BEFORE_COMPILING } from '../../../lib/values/copying/copier.js';
import { graphs, SEED } from './arbitraries.js';
import { objectsOf, snapshotOf } from './helpers.js';

/** A copy that is made by code of its own, wherever its structure gets any. */
function compiledCopyOf(value: unknown): any {
  const snapshot = snapshotOf(value);
  for (let copies = 0; copies < OBJECTS_BEFORE_COMPILING; copies++) snapshot.copy();
  return snapshot.copy();
}

function expectFaithful(value: unknown): void {
  const snapshot = snapshotOf(value);
  for (let copies = 0; copies < OBJECTS_BEFORE_COMPILING; copies++) snapshot.copy();
  const [one, other] = [snapshot.copy(), snapshot.copy()];
  expect(snapshotOf(one).text).toBe(snapshot.text);
  const own = new Set(objectsOf(one));
  expect(objectsOf(other).filter((object) => own.has(object))).toEqual([]);
}

describe('G5 a copy by compiled code', () => {
  it('equals its value, and shares no object with another', () => {
    fc.assert(fc.property(fc.oneof(graphs, fc.jsonValue({ maxDepth: 4 }).map(clone)), expectFaithful), {
      seed: SEED,
      numRuns: 150,
    });
  });

  it.each([
    ['rows that differ', [{ a: null }, { a: { b: 1 } }, 3, { a: [{ c: [] }, null] }, [[{}], [1]]]],
    ['rows that are alike', [0, 1, 2].map((id) => ({ id, at: new Date(id), parts: [{ id }, { id }] }))],
    ['a long list', Array.from({ length: 20 }, (_, id) => ({ 2: id, id, ['__proto__']: { id }, at: new Date(id) }))],
    [
      'a long list whose last row differs',
      [
        ...Array(20)
          .fill(0)
          .map(() => ({ a: 1, b: 2 })),
        { 'a,b': 3 },
      ],
    ],
    ['names that join to the same text', [{ 'a,b': 1 }, { a: 1, b: 2 }]],
    ['a wide object', Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`f${index}`, { index }]))],
    ['a deep one', Array.from({ length: 40 }).reduce((inner) => ({ inner }), {})],
  ])('is right for %s', (_, value) => expectFaithful(value));

  it('takes names as text, never as code', () => {
    const names = ['"]),globalThis.broken=1,(t0["', '*/', '\n', '\u2028', '\\', '`${1}`', '__proto__', '\ud800'];
    const value = Object.fromEntries(names.map((name) => [name, { name }]));
    const copy = compiledCopyOf(value);
    expect(Object.entries(copy)).toEqual(Object.entries(value));
    expect(Object.getPrototypeOf(copy)).toBe(Object.prototype);
    expect(globalThis).not.toHaveProperty('broken');
  });

  it('serves a later value of the same structure, whatever the lengths of its lists', () => {
    compiledCopyOf({ rows: [{ id: 1, tags: ['a'] }] });
    const value = { rows: [1, 2, 3].map((id) => ({ id, tags: [] })) };
    expect(snapshotOf(value).copy()).toEqual(value);
  });

  it('is not needed where Node forbids code generation', () => {
    const program = `
      import { restore } from './dist/esm/values/encoding/snapshot.js';
      const snapshot = restore('j{"a":[{"b":1}]}');
      for (let copies = 0; copies < ${OBJECTS_BEFORE_COMPILING}; copies++) snapshot.copy().a[0].b++;
      console.log(JSON.stringify(snapshot.copy()));`;
    const flags = ['--disallow-code-generation-from-strings', '--input-type=module', '-e', program];
    expect(execFileSync(process.execPath, flags, { encoding: 'utf8' })).toBe('{"a":[{"b":1}]}\n');
  });
});

function clone(json: unknown): unknown {
  return JSON.parse(JSON.stringify(json));
}
