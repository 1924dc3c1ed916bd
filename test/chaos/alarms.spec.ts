import { GRACE } from '../../lib/engine/verify/mismatches.js';
import { Checker } from './checker.js';
import type { Entry } from './entries.js';
import { death, invalidation, load } from './planted.js';
import { Report } from './report.js';
import { GRACE as CHECKED_GRACE } from './workload.mjs';

function reportOn(entries: Entry[]): Report {
  const report = new Report(() => {}, true);
  const checker = new Checker((...judged) => report.note(...judged));
  for (const entry of entries) {
    report.count(entry);
    checker.add(entry);
  }
  checker.finish(100_000);
  return report;
}

const moment = { process: 1, start: 7000, end: 7000 };
const alarm = (key = 'stock:3'): Entry => ({ type: 'mismatch', isVerified: true, key, ...moment });
const write = (start: number, fields?: object) =>
  invalidation(start, { isVerified: true, keys: ['stock:3'], ...fields });
const cutShort = (start: number) => [write(start, { result: undefined }), death(2, start + 5)];

describe('the check of alarms', () => {
  it('allows what the cache does for an invalidation', () => expect(CHECKED_GRACE).toBe(GRACE));

  it.each<[string, Entry[]]>([
    ['no write', [alarm()]],
    ['a write whose invalidation was on its way', [write(1000, { end: 6000 }), alarm()]],
    ['a write that has not had its grace', [...cutShort(3000), alarm()]],
    ["another key's lost invalidation", [...cutShort(1000), alarm('stock:4')]],
  ])('catches one over %s', (_, entries) => {
    expect(reportOn(entries).violations).toEqual({ 'verify: a false alarm': 1 });
  });

  it.each<[string, Entry[]]>([
    ['ended with its process', [...cutShort(1000), alarm('shelf:2')]],
    ['was held up for over 5 s', [write(1000, { end: 8000 }), alarm()]],
  ])('allows one for an invalidation that %s', (excuse, entries) => {
    const { violations, excusedCalls } = reportOn(entries);
    expect([violations, Object.keys(excusedCalls)]).toEqual([{}, [expect.stringContaining(excuse)]]);
  });

  it('fails a run that verified too little, or never met a write', () => {
    const run = (count: number, ...more: Entry[]) =>
      reportOn([load(1, 0, 50), { type: 'verified', count, ...moment }, ...more]).failures;
    const difference: Entry = { type: 'difference', ...moment };
    expect(run(99, difference)).toEqual([expect.stringContaining('99 hits were verified')]);
    expect(run(100)).toEqual([expect.stringContaining('0 of them differed')]);
    expect(run(100, difference)).toEqual([]);
  });
});
