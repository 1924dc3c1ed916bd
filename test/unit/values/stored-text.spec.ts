import fc from 'fast-check';
import { restore } from '../../../lib/values/encoding/snapshot.js';
import { graphs, SEED } from './arbitraries.js';
import { bare, Box, classes, holey, portrait, registryOf, snapshotOf, User } from './helpers.js';

const twice = { id: 1 };

describe('the stored text, which later releases must still read', () => {
  it.each<[string, unknown]>([
    ['j{"a":[1,"\\ud800",null,true]}', { a: [1, '\ud800', null, true] }],
    ['t["~undefined"]', undefined],
    ['t[["~Number","NaN"],["~Number","-Infinity"],["~Number","-0"],["~BigInt","-12"]]', [NaN, -Infinity, -0, -12n]],
    ['t[["~Date",5],["~Date",null]]', [new Date(5), new Date(NaN)]],
    ['t[["~RegExp","0/gi/a+"],["~URL","https://example.com/"]]', [/a+/gi, new URL('https://example.com')]],
    ['t[["~Buffer","AP8="],["~Uint16Array","AQA="]]', [Buffer.of(0, 255), Uint16Array.of(1)]],
    ['t["~ArrayBuffer","AQ=="]', Uint8Array.of(1).buffer],
    ['t["~Map",["a",["~Set",[1,2]]]]', new Map([['a', new Set([1, 2])]])],
    ['t[["~Array",3,{"1":2}],["~Array",1,{"0":"~a"}]]', [holey(3, { 1: 2 }), ['~a']]],
    ['t["~NullPrototype",{"a":1}]', bare({ a: 1 })],
    ['t["~Instance","User",{"name":["~Encoded","Box",[1]]}]', new User(new Box([1]))],
    ['t[["~Date",0],["~Set",[{"id":1}]],["~ref",3]]', [new Date(0), new Set([twice]), twice]],
  ])('%s', (text, value) => {
    expect(snapshotOf(value).text).toBe(text);
    expect(portrait(restore(text, classes)!.take())).toEqual(portrait(value));
  });
});

describe('G6: unreadable text is a miss', () => {
  it.each([
    '',
    'j',
    'true',
    '{"a":1}',
    'j{"a":',
    't["~Future",1]',
    't["~constructor",1]',
    't["~Date","5"]',
    't["~BigInt","1.5"]',
    't["~RegExp","0//("]',
    't["~URL","nowhere"]',
    't["~Uint16Array","AQ=="]',
    't["~Buffer",{"length":4000000000}]',
    't["~Map",{"length":4000000000}]',
    't["~Array",-1,{}]',
    't["~Array",1,{"length":9}]',
    't[["~ref",1]]',
    't[["~ref","length"]]',
    't["~Instance","Stranger",{}]',
    't["~Instance","__proto__",{}]',
    't["~Instance","User","Ann"]',
    't["~Instance","Box",{}]',
    't["~Encoded","User",1]',
    't["~Encoded","Box",["~ref",0]]',
  ])('%j', (text) => expect(restore(text, classes)).toBeUndefined());

  it.each(['j', 't'])('nested without end, after %j', (marker) => {
    expect(restore(marker + '[{"a":'.repeat(20_000) + 1 + '}]'.repeat(20_000), classes)).toBeUndefined();
  });

  it('when "decode" throws in this process', () => {
    const strict = registryOf({ type: Box, encode: () => 1, decode: (data) => new Box(data.no.such) });
    expect(restore(snapshotOf(new Box(1)).text, strict)).toBeUndefined();
  });
});

describe('damaged text', () => {
  it('can be copied at the greatest depth that is let in', () => {
    const text = '['.repeat(1001) + ']'.repeat(1001);
    expect(JSON.stringify(restore(`j${text}`, classes)!.frozen())).toBe(text);
  });

  it('gives a miss or one steady value, and changes no prototype', () => {
    const prototypes = [Object, Array, Map, Date, Function, User, Box].map((type) => type.prototype);
    const describeAll = () =>
      prototypes.map((prototype) => [Reflect.ownKeys(prototype), Object.getPrototypeOf(prototype)]);
    const before = describeAll();

    const tags = ['ref', 'Array', 'Map', 'Set', 'Instance', 'Encoded', 'NullPrototype', 'Date', 'Buffer', 'undefined'];
    const words = [...tags.map((tag) => `~${tag}`), '__proto__', 'constructor', 'prototype', 'length', 'User', 'Box'];
    const scraps = [
      ...words.map((word) => `"${word}"`),
      '0',
      '1',
      '30000000',
      '[]',
      '["~ref",0]',
      '{"__proto__":{"x":1}}',
    ];
    const edits = fc.array(fc.tuple(fc.nat(), fc.constantFrom('', ...scraps)), { minLength: 1, maxLength: 3 });
    const outcomes = { miss: 0, value: 0 };

    const property = fc.property(graphs, edits, fc.constantFrom('j', 't', 't', 't'), (value, changes, marker) => {
      const tokens = snapshotOf(value)
        .text.slice(1)
        .match(/"(?:\\.|[^"\\])*"|[^"[\]{},:]+|./gs)!;
      const leaves = [...tokens.keys()].filter((index) => !'[]{},:'.includes(tokens[index]!));
      for (const [at, scrap] of changes) tokens[leaves[at % leaves.length] ?? 0] = scrap;
      const snapshot = restore(marker + tokens.join(''), classes);
      outcomes[snapshot ? 'value' : 'miss']++;
      const [taken, copied, frozen] = [snapshot?.take(), snapshot?.copy(), snapshot?.frozen()].map((one) =>
        portrait(one),
      );
      expect([copied, frozen]).toEqual([taken, taken]);
    });
    fc.assert(property, { seed: SEED, numRuns: 2000 });

    expect(Math.min(outcomes.miss, outcomes.value)).toBeGreaterThan(200);
    expect(describeAll()).toEqual(before);
  });
});
