// Calls come faster than the store answers, so there is always one under way that a caller could join in vain.
import type { App, Options } from '../support/app.js';
import { app, clock, newReplica, origin, times, watch } from '../support/rig.js';

type Call = (reader: App, options: Options) => Promise<unknown>;

const single: Call = (reader, options) => reader.read('k', origin.load, options);
const CALLS: Record<string, Call> = {
  'a plain key': single,
  'a method': (reader, options) => single(reader, { ...options, code: 'a' }),
  'a method with no local tier': (reader, options) => single(reader, { ...options, code: 'a', local: false }),
  'a version': (reader, options) => single(reader, { ...options, code: 'a', version: '2' }),
  'a batch': (reader, options) => reader.readMany(['k'], origin.loadMany, options),
  'a part of a page': (reader, options) =>
    reader.read('page', () => single(reader, { ...options, code: 'a' }), { ttl: options.ttl, code: 'b' }),
};
const ENDS: Record<string, () => Promise<unknown>> = {
  'is deleted': () => clock.run(app.delete('k')),
  'loses its tag': () => clock.run(app.invalidateTags('t')),
  'has its tag marked stale': () => clock.run(app.markTagsStale('t')),
  'is cleared': () => clock.run(app.clear()),
  expires: () => clock.advance(61_000),
};

describe.each(Object.entries(CALLS))('G1 and G3: under calls that keep coming, %s', (_kind, call) => {
  describe.each<Options>([{}, { staleIfError: '1h' }])('with %j', (own) => {
    it.each(Object.entries(ENDS))('is loaded once, and soon, after its entry %s', async (_how, end) => {
      const options = { ttl: '1m', tags: ['t'], ...own };
      const replicas = times(2, () => newReplica());
      await clock.run(call(replicas[0]!, options));
      await end();
      await clock.advance(1);
      origin.takes = 20;
      for (const { connection } of replicas) connection.delays = () => 5;
      const callEach = () => replicas.map((replica) => watch(call(replica, options)));

      const first = callEach();
      for (let tick = 0; tick < 250; tick++) await clock.advance(1).then(callEach);

      expect(first.map(({ value }) => String(value))).toEqual(times(2, () => expect.stringMatching(/v2$/)));
      expect(origin.loads).toBe(2);
    });
  });
});
