import { LoadTimeoutError } from '../../../lib/errors.js';
import type { Options } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead } from '../support/rig.js';

const down = new Error('the database is down');
const notFound = new Error('no such row');
const isFailure = (error: unknown) => error !== notFound;
const guarded: Options = { ttl: '1s', staleIfError: '1 min', isFailure };

/** Stores v1, lets it expire, and has the origin throw from then on. */
async function expireInto(error: unknown, options = guarded) {
  await read(options);
  await clock.advance(1000);
  origin.error = error;
}

describe.each([true, false])('staleIfError, with local: %s', (local) => {
  const options = { ...guarded, local };

  it('serves no old value while the origin is well', async () => {
    await expireInto(undefined, options);
    expect(await read(options)).toBe('v2');
  });

  it('serves the old value when the load fails, and after that at once', async () => {
    await expireInto(down, options);
    origin.takes = 100;
    const first = startRead(options);
    await clock.advance(1000);
    const second = startRead(options);
    await clock.advance();
    expect([first, second]).toEqual([
      { value: 'v1', at: 1100 },
      { value: 'v1', at: 2000 },
    ]);
    expect(app.told('stale', 'reason')).toEqual(['error', 'error']);
  });

  it('retries in the background, backing off, until the origin is well again', async () => {
    await expireInto(down, options);
    const served = new Set();
    for (; clock.now() < 5000; await clock.advance(50)) served.add(await read(options));
    expect([...served]).toEqual(['v1']);
    expect(origin.starts).toEqual([0, 1000, 1250, 1750, 2750, 4750]);

    origin.error = undefined;
    await clock.advance(4000);
    expect(await read(options)).toBe('v1');
    await clock.advance();
    expect(await read(options)).toBe('v7');
  });

  it('gives the error once its window has closed, even during the load', async () => {
    await expireInto(down, options);
    await clock.advance(59_950);
    origin.takes = 100;
    await expect(read(options)).rejects.toBe(down);
  });

  it.each(['delete', 'invalidateTags'] as const)('G4: has nothing to serve after %s', async (invalidate) => {
    const tagged = { ...options, tags: ['k'] };
    await expireInto(down, tagged);
    expect(await read(tagged)).toBe('v1');
    await app[invalidate]('k');
    await expect(read(tagged)).rejects.toBe(down);
  });
});

describe('staleIfError', () => {
  it.each([isFailure, (error: unknown) => error === down])(
    'covers a timeout, whatever isFailure says (%#)',
    async (isFailure) => {
      await expireInto(undefined);
      origin.takes = Infinity;
      expect(await read({ ...guarded, isFailure })).toBe('v1');
      expect(app.told('failure', 'error')).toEqual([expect.any(LoadTimeoutError)]);
    },
  );

  it("serves a waiter at once when another process's load fails", async () => {
    await expireInto(down);
    origin.takes = 100;
    startRead(guarded);
    const waiter = startRead(guarded, newReplica());
    await clock.advance(100);
    expect(waiter).toEqual({ value: 'v1', at: 1100 });
    expect(origin.loads).toBe(2);
  });
});

describe.each([undefined, 1])('the back-off of a key in version %s', (version) => {
  it.each(['delete', 'markStale'] as const)('ends with %s', async (invalidate) => {
    const options = { ttl: 1, staleWhileRevalidate: '1h', version };
    await expireInto(down, options);
    for (; clock.now() < 20_000; await clock.advance(250)) await read(options);
    await app[invalidate]('k', options);
    if (invalidate === 'delete') await app.set('k', 'set', options);
    await clock.advance(1);

    origin.error = undefined;
    const { loads } = origin;
    await read(options);
    await clock.advance();
    expect(origin.loads).toBe(loads + 1);
  });
});

it('a back-off starts short again after a minute without failure, in a process that heard of no success', async () => {
  const options = { ttl: 1, staleWhileRevalidate: '1h' };
  const replica = newReplica();
  const readFor = async (time: number) => {
    for (const end = clock.now() + time; clock.now() < end; await clock.advance(250)) await read(options, replica);
  };
  await expireInto(down, options);
  await readFor(20_000);
  replica.connection.delays = (leg) => (leg === 'message' ? Infinity : 0);
  await app.refresh('k', () => 'new', options);
  await clock.advance(70_000);
  const { loads } = origin;

  await readFor(500);

  expect(origin.loads).toBe(loads + 2);
});

describe('softTimeout', () => {
  const options = { ...guarded, softTimeout: 50 };

  it('serves the old value after that long, and the load finishes behind', async () => {
    await expireInto(undefined);
    origin.takes = 200;
    const caller = startRead(options);
    await clock.advance(200);
    expect(caller).toEqual({ value: 'v1', at: 1050 });
    expect(await read(options)).toBe('v2');
    expect(origin.loads).toBe(2);
  });

  it('gives way to a load that is quicker', async () => {
    await expireInto(undefined);
    origin.takes = 49;
    expect(await read(options)).toBe('v2');
  });

  it('does nothing without an old value', async () => {
    origin.takes = 200;
    expect(await read(options)).toBe('v1');
  });

  it('G7: leaves no rejection unhandled when the load fails behind', async () => {
    await expireInto(down);
    origin.takes = 200;
    expect(await read(options)).toBe('v1');
    await clock.advance(200);
    expect(app.told('failure', 'error')).toEqual([down]);
  });
});

describe('isFailure', () => {
  it('lets an answer through to the caller, and drops the entry', async () => {
    await expireInto(notFound);
    await expect(read(guarded)).rejects.toBe(notFound);
    origin.error = down;
    await expect(read(guarded)).rejects.toBe(down);
    expect(app.told('load', 'outcome')).toEqual(['stored', 'answered', 'failed']);
  });

  it('drops the entry, in every process, when a background refresh gets an answer', async () => {
    const options = { ...guarded, staleWhileRevalidate: '1 min' };
    const other = newReplica();
    await read(options, other);
    await expireInto(notFound, options);
    expect(await read(options)).toBe('v1');
    await clock.advance();
    await expect(read(options, other)).rejects.toBe(notFound);
  });

  it('counts the error as a failure, with a warning, if it throws itself', async () => {
    await expireInto(down);
    expect(await read({ ...guarded, isFailure: (error: any) => error.response.status >= 500 })).toBe('v1');
    expect(app.warnings).toEqual([expect.stringContaining('"isFailure" threw')]);
  });
});

describe('errorTtl', () => {
  const options = { errorTtl: '5s', isFailure, tags: ['k'] };

  async function failOnce(error: unknown) {
    origin.error = error;
    await expect(read(options)).rejects.toBe(error);
    origin.error = undefined;
  }

  it('rethrows the error for that long', async () => {
    await failOnce(down);
    await clock.advance(4999);
    await expect(read(options)).rejects.toBe(down);
    expect(origin.loads).toBe(1);
    await clock.advance(1);
    expect(await read(options)).toBe('v2');
  });

  it('gives way to a value that another process has stored', async () => {
    await failOnce(down);
    await read(options, newReplica());
    expect(await read(options)).toBe('v2');
  });

  it.each(['delete', 'invalidateTags', 'clear'] as const)('ends with %s', async (invalidate) => {
    await failOnce(down);
    await app[invalidate]('k');
    expect(await read(options)).toBe('v2');
  });

  it('keeps no error that is an answer', async () => {
    await failOnce(notFound);
    expect(await read(options)).toBe('v2');
  });
});
