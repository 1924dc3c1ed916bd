import { useFleet } from '../support/fleet.js';
import { Origin } from '../support/origin.js';
import { REMOTE } from './outage/set-up.js';

const ROWS = Array.from({ length: 2000 }, (_, id) => ({ id, name: 'thé 🙂' }));

describe('with compression on one replica,', () => {
  const fleet = useFleet(2);

  it('G1, G5: another that waits for its load gets the value, as does a later read', async () => {
    const [a, b] = fleet.replicas;
    await Promise.all([a.boot({ compression: true }), b.boot()]);
    const origin = new Origin(ROWS).hold();
    const loading = a.cache.getOrSet('rows', origin, REMOTE);
    await origin.started();
    const waiting = b.cache.getOrSet('rows', origin, REMOTE);

    origin.release();

    expect([await loading, await waiting, await b.cache.getOrSet('rows', origin, REMOTE)]).toEqual([ROWS, ROWS, ROWS]);
    expect(origin.loads).toHaveLength(1);
    expect(String(await fleet.store.entries(fleet.namespace))).toMatch(/\nz\d+ .{100,15000}$/);
  });
});
