import { app, clock, newReplica, origin, read, startRead, times, watch } from '../support/rig.js';

const TRIP = 10;
const REMOTE = { local: false };

/** A replica on which every round trip takes `TRIP`. */
function distantReplica(settings?: Parameters<typeof newReplica>[0]) {
  const replica = newReplica(settings);
  replica.connection.delays = (leg) => (leg === 'message' ? 0 : TRIP / 2);
  return replica;
}

async function tripsOf(call: Promise<unknown>) {
  const start = clock.now();
  await clock.run(call);
  return (clock.now() - start) / TRIP;
}

describe('with no copy to confirm, the claim is the read', () => {
  it.each([
    [[], 2],
    [['a', 'b'], 3],
  ])('a miss with the tags %j takes %d round trips', async (tags, trips) => {
    const replica = distantReplica();
    expect(await tripsOf(replica.read('k', origin.load, { tags }))).toBe(trips);
    expect(replica.told('miss', 'reason')).toEqual(['absent']);
    expect(await read({ tags })).toBe('v1');
  });

  it('counts an entry that the claim brings as a hit, and only confirms it from then on', async () => {
    await read();
    const replica = distantReplica();
    for (let hits = 0; hits < 3; hits++) expect(await read(REMOTE, replica)).toBe('v1');
    expect(replica.connection.sent).toEqual(['claim', 'read', 'read']);
    expect(replica.told('hit', 'tier')).toEqual(['store', 'store', 'store']);
  });

  it('G1 waits for a lock that the claim finds busy', async () => {
    const replica = distantReplica();
    origin.takes = 100;
    startRead();
    await clock.advance();
    expect(await read({}, replica)).toBe('v1');
    expect(replica.connection.sent).toEqual(['claim', 'claim']);
  });

  it('G1 loads a batch, a single call and a batch that overlaps them once each key', async () => {
    const replica = distantReplica();
    const calls = [
      replica.readMany(['a', 'b'], origin.loadMany),
      replica.read('a', origin.load),
      replica.readMany(['b', 'c'], origin.loadMany),
    ];
    expect(await tripsOf(Promise.all(calls))).toBe(2);
    expect(replica.connection.count('commit')).toBe(3);
    expect(replica.connection.count('release')).toBe(0);
  });

  it('gives all the missing ids of a batch to one run of its loader', async () => {
    const replica = distantReplica();
    await clock.run(replica.readMany(['a', 'b', 'c'], origin.loadMany));
    expect([origin.batches, replica.connection.count('read')]).toEqual([[['a', 'b', 'c']], 0]);
  });

  it('gives all the missing ids of a batch to one run, also if one of them is read before it is claimed', async () => {
    const replica = distantReplica();
    await clock.run(replica.read('a', origin.load, { local: false }));
    replica.connection.delays = (leg) => (leg === 'message' ? Infinity : leg === 'reply' ? TRIP : 0);
    await app.delete('a');
    await clock.run(replica.readMany(['a', 'b'], origin.loadMany, { local: false }));
    expect(origin.batches.map((ids) => ids.toSorted())).toEqual([['a', 'b']]);
  });

  it('a hit with the tags that its policy declares takes one', async () => {
    await read({ tags: ['a', 'b'] });
    expect(await tripsOf(distantReplica().read('k', origin.load, { tags: ['a', 'b'] }))).toBe(1);
  });

  it('but a hit does not queue behind the loads of its name', async () => {
    await read();
    const replica = distantReplica();
    origin.takes = 1000;
    startRead({ maxConcurrentLoads: 1 }, replica, 'slow');
    expect(await tripsOf(replica.read('k', origin.load, { maxConcurrentLoads: 1 }))).toBe(1);
  });

  it('G7 frees the locks of a batch when one of its lookups throws', async () => {
    const replica = distantReplica({ onUnavailable: 'throw' });
    const { store } = replica.connection;
    const { claim } = store;
    store.claim = (address, request) =>
      claim(address, request).then((got) => (address.key === 'b' ? JSON.parse('no') : got));
    store.read = () => Promise.reject(new Error('unreadable'));
    await expect(clock.run(replica.readMany(['a', 'b'], origin.loadMany))).rejects.toThrow('unreadable');
    await clock.advance(10 * TRIP);
    expect(replica.connection.locks.size).toBe(0);
  });

  it('G6 still gives a hit from a store that is full', async () => {
    await read();
    const replica = distantReplica();
    replica.connection.setFull(true);
    expect(await read({}, replica)).toBe('v1');
    replica.connection.setFull(false);
  });
});

it('G5 with local: false, each hit reads the store and is a copy of its own, though it is parsed once', async () => {
  const replica = newReplica();
  const hit = () => clock.run(replica.read('k', () => ({ list: [1] }), REMOTE));
  for (let reads = 0; reads < 4; reads++) (await hit()).list.push(2);
  expect(await hit()).toEqual({ list: [1] });
  expect(replica.connection.count('read')).toBe(4);
  await clock.run(newReplica().set('k', { list: [3] }));
  expect(await hit()).toEqual({ list: [3] });
});

describe('a hit whose tags are known', () => {
  const policy = { ...REMOTE, resultTags: () => ['a', 'b', 'c'] };

  it('takes one round trip', async () => {
    await read(policy);
    const replica = distantReplica();
    const hit = () => tripsOf(replica.read('k', origin.load, policy));
    expect([await hit(), await hit(), origin.loads]).toEqual([2, 1, 1]);
  });

  it('G4 sees an invalidation of one of them, and of a tag that the entry has gained', async () => {
    const [writer, replica] = [newReplica(), distantReplica()];
    for (let reads = 0; reads < 2; reads++) await read(policy, replica);
    await clock.run(writer.invalidateTags('c'));
    for (let reads = 0; reads < 2; reads++) expect(await read(policy, replica)).toBe('v2');
    await clock.run(writer.set('k', 'set', { tags: ['a', 'b', 'd'] }));
    await clock.run(writer.invalidateTags('d'));
    expect(await read(policy, replica)).toBe('v3');
  });

  it('takes an entry that is newer than the tags that were read beside it', async () => {
    const [writer, replica] = [newReplica(), distantReplica()];
    for (let reads = 0; reads < 2; reads++) await read(policy, replica);
    replica.connection.delays = (leg, command) => (leg === 'command' && command === 'read' ? TRIP : 0);
    const reading = startRead(policy, replica);
    await clock.advance(1);
    await clock.run(writer.invalidateTags('a'));
    await read(policy, writer);
    await clock.advance(TRIP);
    expect([reading.value, origin.loads]).toEqual(['v2', 2]);
  });
});

describe('entries that share a tag', () => {
  const keys = times(100, (index) => `k${index}`);
  const policy = { ...REMOTE, tags: ['all'] };

  it('ask about it once', async () => {
    const replica = newReplica();
    const readAll = () => clock.run(replica.readMany(keys, origin.loadMany, policy));
    await readAll();
    await readAll();
    replica.connection.sent.length = 0;
    await readAll();
    expect(replica.connection.count('readTag')).toBe(1);
  });

  it('G4 share no question that was sent before an invalidation', async () => {
    const [writer, replica] = [newReplica(), distantReplica()];
    for (let reads = 0; reads < 2; reads++) await clock.run(replica.readMany(['a', 'b'], origin.loadMany, policy));
    replica.connection.delays = (leg) => (leg === 'message' ? Infinity : leg === 'reply' ? TRIP : 0);
    void watch(replica.read('a', origin.load, policy));
    await clock.advance(1);
    await clock.run(writer.invalidateTags('all'));
    expect(await read(policy, replica, 'b')).toBe('v2');
  });
});
