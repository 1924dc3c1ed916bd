import { useFleet } from '../../support/fleet.js';
import { startCluster, startOneNodeCluster, startSentinel, startStandalone } from '../../support/topologies.js';
import { expectEveryFeature, STRICT_OPTIONS } from './every-feature.js';
import { allow, CLUSTER_COMMANDS, LEAST_COMMANDS, leastRules, passwordAndTls } from './protection.js';
import { bootAt, ownTopology } from './set-up.js';

const fleet = useFleet(4);

describe('every feature works, with keys and tags in many slots,', () => {
  it.each([
    ['one server', () => startStandalone(passwordAndTls(fleet)), []],
    ['Sentinel', () => startSentinel(passwordAndTls(fleet)), []],
    ['a Cluster', () => startCluster({ protection: passwordAndTls(fleet) }), [CLUSTER_COMMANDS]],
  ])('on %s, over TLS, for a user with the least ACL', async (_name, start, moreRules) => {
    const topology = await ownTopology(fleet, start());
    const address = await allow(
      topology,
      [leastRules(fleet.namespace), '+info +pubsub|numsub', ...moreRules].join(' '),
    );
    await bootAt(fleet, address, STRICT_OPTIONS);

    await expectEveryFeature(fleet);

    const fromEach = (...words: [string, string]) =>
      Promise.all(topology.servers.map((each) => topology.command(each, ...words)));
    const refused = (await fromEach('ACL', 'LOG')).flat().map((fields) => fields[fields.indexOf('object') + 1]);
    // ioredis names itself to Redis 7.2 and later, and carries on if it may not.
    expect(refused.filter((command) => command !== 'client|setinfo')).toEqual([]);
    const used = String(await fromEach('INFO', 'commandstats'));
    expect(LEAST_COMMANDS.split(' ').filter((rule) => !used.includes(`cmdstat_${rule.slice(1)}:`))).toEqual([]);
  });

  it('in a database other than 0, with SELECT allowed too', async () => {
    const topology = await ownTopology(fleet, startStandalone());
    const address = await allow(topology, `${leastRules(fleet.namespace)} +select`);
    await bootAt(fleet, { ...address, db: 3 }, STRICT_OPTIONS);

    await expectEveryFeature(fleet);

    expect((await topology.command(topology.servers[0]!, 'INFO', 'keyspace')).match(/db\d+/g)).toEqual(['db3']);
  });

  it('through a plain client on one cluster-enabled server', async () => {
    const topology = await ownTopology(fleet, startOneNodeCluster());
    await bootAt(fleet, topology.address, STRICT_OPTIONS);

    await expectEveryFeature(fleet);
  });

  it('on a Cluster whose client reads from replicas and has a keyPrefix', async () => {
    const topology = await ownTopology(fleet, startCluster({ replicas: true }));
    const address = { ...topology.address, scaleReads: 'slave', keyPrefix: 'prefix:' };
    await bootAt(fleet, address, STRICT_OPTIONS);

    await expectEveryFeature(fleet);

    for (const replica of topology.servers.slice(3)) {
      expect(await topology.command(replica, 'INFO', 'commandstats')).not.toMatch(/cmdstat_m?get:calls=[1-9]/);
    }
  });
});
