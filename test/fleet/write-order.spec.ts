import { useFleet } from '../support/fleet.js';
import { leftBy, sequences } from '../support/write-order.js';

const fleet = useFleet(1);
const PAIRS = sequences(2);

describe.each([
  ['a shared store', {}],
  ['the in-process store', { redis: undefined }],
])('on %s', (_store, options) => {
  it.each([undefined, 2])(
    'G4: any two writes take effect in the order of their calls, with version %s',
    async (version) => {
      const [a] = await fleet.boot({ redisTimeout: '10s', ...options });

      const left = await a.run(
        async ({ cache }, pairs, version) => {
          const left = [];
          for (const [index, writes] of pairs.entries()) {
            const key = `key ${index}`;
            const policy = { ttl: '1h', staleWhileRevalidate: '1h', tags: [key], version };
            const call = (write: string, value: unknown) => {
              if (write === 'set' || write === 'add') return cache[write](key, value, policy);
              if (write === 'clear') return cache.clear();
              return write.includes('Tags') ? cache[write]([key]) : cache[write](key, { version });
            };
            await call('set', 'old');
            await Promise.all(writes.map(call));
            const isFresh = (await cache.get(key, { version })) !== undefined;
            const value = await cache.getOrSet(key, () => 'loaded', policy);
            left.push([writes, value === 'loaded' ? undefined : { value, isFresh }]);
          }
          return left;
        },
        PAIRS,
        version,
      );

      expect(left).toEqual(PAIRS.map((writes) => [writes, leftBy(writes)]));
    },
  );
});
