import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { OBJECTS_BEFORE_COMPILING, OBJECTS_BEFORE_LITERALS } from '../../../lib/values/copying/copier.js';
import { graphs, SEED } from './arbitraries.js';
import { objectsOf, snapshotOf } from './helpers.js';

/** Has the value's structure copied with spreads, or with literals, wherever it gets code of its own. */
function warmed(value: unknown, untilLiterals: boolean) {
  const snapshot = snapshotOf(value);
  const more = untilLiterals ? OBJECTS_BEFORE_LITERALS / Math.max(objectsOf(value).length, 1) : 0;
  for (let copies = 0; copies <= OBJECTS_BEFORE_COMPILING + more; copies++) snapshot.copy();
  return snapshot;
}

function expectFaithful(value: unknown, untilLiterals: boolean): void {
  const snapshot = warmed(value, untilLiterals);
  const [one, other] = [snapshot.copy(), snapshot.copy()];
  expect(snapshotOf(one).text).toBe(snapshot.text);
  const own = new Set(objectsOf(one));
  expect(objectsOf(other).filter((object) => own.has(object))).toEqual([]);
}

describe.each([
  ['spreads', false, 150],
  ['literals', true, 30],
])('G5 a copy by compiled %s', (_code, untilLiterals, numRuns) => {
  const compiledCopyOf = (value: unknown): any => warmed(value, untilLiterals).copy();

  it('equals its value, and shares no object with another', () => {
    const values = fc.oneof(graphs, fc.jsonValue({ maxDepth: 4 }).map(clone));
    fc.assert(
      fc.property(values, (value) => expectFaithful(value, untilLiterals)),
      { seed: SEED, numRuns },
    );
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
  ])('is right for %s', (_, value) => expectFaithful(value, untilLiterals));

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

  it.each([
    ['names that join to the same text', { 'x,y': 1 }, { x: 1, y: 2 }],
    ['a list of unlike rows, and one that also has a number', { list: [{ a: 1 }, { b: 1 }] }, { list: [{ a: 1 }, 2] }],
  ])('keeps apart %s', (_, one, other) => {
    compiledCopyOf(one);
    expect(snapshotOf(other).copy()).toEqual(other);
  });
});

describe('compiled code', () => {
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
