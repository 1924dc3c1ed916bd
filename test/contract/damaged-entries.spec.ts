import fc from 'fast-check';
import { systemClock } from '../../lib/support/clock.js';
import { bodyOf, parseEntry } from '../../lib/backends/redis/protocol/layout.js';
import { ServerClock } from '../../lib/support/server-clock.js';
import { restore } from '../../lib/values/encoding/snapshot.js';
import { App } from '../unit/support/app.js';
import { graphs } from '../unit/values/arbitraries.js';
import { classes, snapshotOf, User } from '../unit/values/helpers.js';
import { newEntryOf } from './fixtures.js';
import { client, redis } from './redis-rig.js';

const SEED = 1;
/** A day in 2096, so that an entry whose head is whole is fresh. */
const STORED_AT = 4e12;
const TOKEN = /"[^"]*"|\w+|./gs;
const SPLINTERS = [
  ...['', ' ', '\n', '-', '"', '[', ']', ',', '\0', '0', '-1', '1e9', '9'.repeat(400), 'null', '[["t","0 x"]]'],
  ...['"__proto__"', '{"__proto__":{"polluted":1}}', '{"constructor":{"prototype":{"polluted":1}}}'],
  ...['["~ref",0]', '"~Array"', '"~Instance"', '"~Encoded"', '"~Map"', '"~Buffer"', '"User"', '"Box"', '4000000000'],
];

const places = fc.noBias(fc.nat(10_000));
const splinters = fc.oneof(
  { weight: 5, arbitrary: fc.constantFrom(...SPLINTERS).map((text) => Buffer.from(text)) },
  fc.uint8Array({ maxLength: 3 }),
);

/** Real entries with a few of their tokens replaced, and some of them cut short. */
const damagedEntries = fc
  .tuple(graphs, fc.array(fc.tuple(places, splinters), { minLength: 1, maxLength: 2 }), places)
  .map(([value, edits, cut]) => {
    const whole = `1 id ${STORED_AT} - ${bodyOf(newEntryOf(snapshotOf(value).text, { staleIfError: 1000 }))}`;
    const tokens: Uint8Array[] = whole.match(TOKEN)!.map((token) => Buffer.from(token));
    for (const [place, splinter] of edits) tokens[place % tokens.length] = splinter;
    const bytes = Buffer.concat(tokens);
    return cut < 1000 ? bytes.subarray(0, cut % bytes.length) : bytes;
  });

const prototypes = () => [Object, Array, Function, Map, Set, User].map(({ prototype }) => Reflect.ownKeys(prototype));
const before = prototypes();
afterEach(() => expect(prototypes()).toEqual(before));

describe('G6: a damaged entry', () => {
  it('decodes to a miss or to a value that every reader can have', () => {
    const clock = new ServerClock();
    clock.sample(STORED_AT, 0, 1);
    const outcomes = new Set<string>();
    const property = fc.property(damagedEntries, (bytes) => {
      const entry = parseEntry(bytes, clock);
      const snapshot = entry && restore(entry.text, classes);
      for (const reading of ['take', 'copy', 'frozen'] as const) snapshot?.[reading]();
      outcomes.add(snapshot ? 'a value' : entry ? 'no value' : 'no entry');
    });
    fc.assert(property, { seed: SEED, numRuns: 2000 });
    expect(outcomes).toEqual(new Set(['a value', 'no value', 'no entry']));
  });

  it.each([
    ['plain', undefined],
    ['with a version', '1'],
  ])('in Redis, %s, gives a value, or one load that mends it', async (_kind, version) => {
    const app = new App(client.store, systemClock, { classes, local: false });
    const options = { version, wait: 0 };
    const loadCounts = new Set<number>();
    let count = 0;
    const property = fc.asyncProperty(damagedEntries, fc.boolean(), async (bytes, isMarked) => {
      const key = `key ${count++}`;
      await redis.set(`app:{${key}}:e${version ? `:${version}` : ''}`, bytes);
      if (isMarked) expect(await app.markStale(key, options)).toBe('done');
      let loads = 0;
      const read = () => app.read(key, () => `load ${++loads}`, options);
      const first = await read();
      loadCounts.add(loads);
      if (loads > 0) expect([first, await read()]).toEqual(['load 1', 'load 1']);
    });
    await fc.assert(property, { seed: SEED, numRuns: 200 });
    await app.engine.idle();
    expect(loadCounts).toEqual(new Set([0, 1]));
    expect(new Set(app.told('load', 'outcome'))).toEqual(new Set(['stored']));
    expect(app.warnings).toEqual([]);
    await app.engine.close();
  });
});
