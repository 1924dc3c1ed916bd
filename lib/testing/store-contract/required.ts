import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_BATCH } from '../../backends/generic/batcher.js';
import { Breach, expect, type Rule, times } from './trial.js';

const DAY = 86_400_000;
const LARGE = 2 ** 21;
const RACES = 5;
/** Memcached, for one, counts in seconds. */
const PAST_A_SHORT_TTL = 1100;
const PUNCTUATION = '!"#$%&\'()*+,-./:;<=>?@[\\]^_`{|}~';

/** The rules of `read`, `write`, `open` and `close`. */
export const REQUIRED: Rule[] = [
  [
    'gives each record that was written, in the order of the keys, and undefined for the others',
    async (trial) => {
      const [one, none, other] = [trial.newWrite('z'), trial.newWrite('m'), trial.newWrite('a')];
      await trial.put([one, other], 'new keys');
      const records = await trial.read(trial.a, [one.key, none.key, other.key]);
      const versions = records.map((record) => record?.version);
      expect(versions, [one.version, undefined, other.version], 'For two records around a missing one, "read"');
    },
  ],
  [
    'cuts a value only if it is asked for its head, and only after its first line break',
    async (trial) => {
      const values = ['whole\nrest', 'é😀\nrest\nmore', 'one line'];
      const writes = values.map((value, index) => trial.newWrite(`${index}`, { value }));
      await trial.put(writes, 'new keys');
      const keys = writes.map(({ key }) => key);
      const records = await trial.call('read', () => trial.b.read(keys, keys.slice(1)));
      const found = records.map((record) => record?.value.replace(/^é😀\n$/, values[1]!));
      expect(found, values, 'With all but the first key in "headsOnly", the values');
    },
  ],
  [
    'replaces a record that has the expected version',
    async (trial) => {
      const first = trial.newWrite('key');
      await trial.put([first], 'a new key');
      await trial.put([trial.after(first)], 'a record with the expected version');
    },
  ],
  [
    'refuses a write whose expected version is not that of the record',
    async (trial) => {
      const first = trial.newWrite('key');
      const second = trial.after(first);
      for (const write of [first, second]) await trial.put([write], 'a record with the expected version');
      const cases = { 'no record': undefined, 'an earlier version': first.version };
      for (const [name, expected] of Object.entries(cases)) {
        const [result] = await trial.write(trial.a, [trial.after(second, { expected })]);
        expect(result, false, `The result of a write that wrongly expected ${name}`);
        await trial.expectStored([second], `After a write that wrongly expected ${name}`);
      }
    },
  ],
  [
    'refuses a write that expects a version where there is no record, as after an eviction',
    async (trial) => {
      const write = trial.after(trial.newWrite('evicted'));
      expect(await trial.write(trial.a, [write]), [false], 'The result of "write"');
      expect(await trial.read(trial.b, [write.key]), [undefined], 'After it, "read"');
    },
  ],
  [
    'compares and writes in one atomic step, so that one of many racing writes wins',
    async (trial) => {
      let winners = times(20, (index) => trial.newWrite(`${index}`));
      for (let race = 0; race < RACES; race++) {
        const fields = race === 0 ? { expected: undefined } : {};
        const rivals = times(8, () => winners.map((last) => trial.after(last, fields)));
        const results = await Promise.all(rivals.map((writes, n) => trial.write(n % 2 ? trial.a : trial.b, writes)));
        winners = winners.map((_, index) => {
          const won = rivals.filter((_writes, rival) => results[rival]![index]);
          const expecting = race === 0 ? 'no record' : 'the same version';
          expect(won.length, 1, `Of 8 writes at once that expected ${expecting}, the number that gave true`);
          return won[0]![index]!;
        });
        await trial.expectStored(winners, 'After a race');
      }
    },
  ],
  [
    `judges each of ${MAX_BATCH} writes in one call by itself`,
    async (trial) => {
      const old = times(MAX_BATCH, (index) => trial.newWrite(`${index}`));
      await trial.put(old, `${MAX_BATCH} keys`);
      const writes = old.map((write, index) => trial.after(write, index % 3 ? {} : { expected: 'wrong' }));
      const right = writes.map(({ expected }) => expected !== 'wrong');
      expect(await trial.write(trial.a, writes), right, 'Where every third write was to be refused, the result');
      const kept = writes.map((write, index) => (right[index] ? write : old[index]!));
      await trial.expectStored(kept, 'After that');
    },
  ],
  [
    'keeps keys apart, whatever their case, punctuation and length',
    async (trial) => {
      const long = (last: string): string => last.padStart(250 - trial.prefix.length, 'x');
      const names = ['key', 'KEY', ...PUNCTUATION, PUNCTUATION, long('1'), long('2')];
      for (const name of names) await trial.put([trial.newWrite(name)], `a new key that ends in ${name.slice(-40)}`);
    },
  ],
  [
    'gives values back exactly, whatever their characters and size',
    async (trial) => {
      const values = {
        'an empty value': '',
        'line breaks and spaces': ' a b\n\r\nEND\r\n\t ',
        'a value like JSON': '{"b": 1.0, "a": null}',
        'punctuation and Unicode': `${PUNCTUATION} NULL é e\u0301 \u2028 \u0001 😀`,
      };
      for (const [what, value] of Object.entries(values))
        await trial.put([trial.newWrite(`${what.length}`, { value })], what);
      const bytes = Math.min(trial.a.maxValueBytes ?? LARGE, 8 * LARGE);
      const large = trial.newWrite('large'.padEnd(250 - trial.prefix.length, 'x'), {
        value: 'é'.repeat(Math.floor(bytes / 2)),
      });
      await trial.put([large], `a value of ${bytes} bytes`).catch((error: Error) => {
        throw new Breach(`${error.message} If ${bytes} bytes are too many, set "maxValueBytes" to fewer.`);
      });
    },
  ],
  [
    'keeps a record for the ttl of its last write, from a millisecond to many years',
    async (trial) => {
      const [brief, renewed] = [trial.newWrite('brief', { ttl: 1 }), trial.newWrite('renewed', { ttl: 1000 })];
      const lasting = [10_000, 31 * DAY, 20 * 365 * DAY].map((ttl) => trial.newWrite(`ttl:${ttl}`, { ttl }));
      await trial.put(lasting, 'records with ttls of 10 seconds, 31 days and 20 years');
      expect(await trial.write(trial.a, [brief, renewed]), [true, true], 'For ttls of 1 and 1,000 ms, the result');
      const renewal = trial.after(renewed);
      await trial.put([renewal], 'a record just after one with a ttl of 1,000 ms');
      await sleep(PAST_A_SHORT_TTL);
      await trial.expectStored([...lasting, renewal], 'Well within its ttl');

      // It may run out between the read and the write, but only once.
      for (let attempt = 0; attempt < 2; attempt++) {
        const [found] = await trial.read(trial.a, [brief.key]);
        const [isWritten] = await trial.write(trial.a, [trial.after(brief, { expected: found?.version })]);
        if (isWritten) return;
      }
      throw new Breach(
        'Past its ttl, a record could not be replaced: "read" and "write" disagree on whether it is there.',
      );
    },
  ],
  [
    'works when it is opened again, with or without being closed',
    async (trial) => {
      await trial.open(trial.a);
      await trial.put([trial.newWrite('reopened')], 'a key after a second "open"');
      await trial.call('close', () => trial.a.close());
      await trial.open(trial.a);
      await trial.put([trial.newWrite('closed')], 'a key after "close" and "open"');
    },
  ],
];
