import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { startRedis } from '../../scripts/lib/redis-server.mjs';

describe('a process with a 256 MB heap', () => {
  let results: Record<string, any>;

  beforeAll(async () => {
    const program = fileURLToPath(new URL('small-heap.mjs', import.meta.url));
    const server = await startRedis();
    const running = promisify(execFile)(process.execPath, ['--max-old-space-size=256', program, server.url]);
    results = JSON.parse((await running.finally(() => server.stop())).stdout);
  }, 120_000);

  it.each(['numbers', 'numbersToObservable', 'set', 'map'])('refuses huge arguments, naming the limit: %s', (name) => {
    expect(results[name]).toMatchObject({
      code: 'INVALID_KEY',
      message: expect.stringContaining('arguments[0] is past the limit of 1000000 values'),
    });
  });

  it('reads none of 3 million numbers', () => {
    expect(results.numbers.reads).toBe(0);
  });

  it.each(['stringKey', 'bufferKey'])('hashes an argument whose text would not fit in it: %s', (name) => {
    expect(results[name].key).toMatch(/^Service\.find\(sha256:[0-9a-f]{64}\)$/);
  });

  it.each(['string', 'buffer', 'rows'])('returns a 50 MB value as it is, unstored, with a warning: %s', (name) => {
    const warnings = [expect.stringMatching(new RegExp(`^${name}: .*"maxValueBytes"`))];
    expect(results[name]).toMatchObject({ isOwn: true, isStored: false, warnings });
  });

  it('returns 2 million empty objects unstored, though their text would fit', () => {
    const warnings = [expect.stringMatching(/^emptyObjects: .* limit of \d+ objects/)];
    expect(results.emptyObjects).toMatchObject({ isOwn: true, isStored: false, warnings });
    expect(results.sharedEmptyObjects.lengths).toEqual([2_000_000, 2_000_000]);
  });

  it('lets go of loaders that have each scheduled the next, though together they hold 400 MB', () => {
    expect(results.renewals.loads).toBe(100);
  });

  it('keeps no text alive that a key, tag or scope was cut from', () => {
    expect(results.cutNames.count).toBe(330);
  });

  it('deletes 200,000 keys in one call', () => {
    expect(results.delete).toMatchObject({ result: 'done', isStored: false });
  });

  it('reads only as many of its 500,000 rows as it takes to pass the limit', () => {
    expect(results.rows.reads).toBeGreaterThan(100_000);
    expect(results.rows.reads).toBeLessThan(200_000);
  });
});
