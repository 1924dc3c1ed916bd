import { addressOf } from '../../lib/policy/address.js';
import type { LockOutcome } from '../../lib/protocol/message.js';
import { until } from '../support/gate.js';
import { type Client, newEntryOf, PLAIN, V1 } from './fixtures.js';
import { connect, redis } from './redis-rig.js';

const ended = (outcome: LockOutcome, { id } = PLAIN) => ({ kind: 'ended', id, outcome });

let holder: Client;
let waiter: Client;
let bystander: Client;
beforeEach(async () => void ([holder, waiter, bystander] = await Promise.all([connect(), connect(), connect()])));

/** What the waiter and the bystander have heard. */
async function heard(listeners = [waiter, bystander]) {
  const isLast = ({ kind }: { kind: string }) => kind === 'tag';
  await holder.store.invalidateTag('last');
  await until(() => listeners.every(({ messages }) => messages.some(isLast)));
  return listeners.map(({ messages }) => messages.splice(0).filter((message) => !isLast(message)));
}

describe("G3: a load's end reaches only those who wait for it", () => {
  it.each([PLAIN, V1])('when $id is stored, and once however often they asked', async (address) => {
    const lease = await holder.lease(address);
    const second = await connect();
    for (const each of [waiter, waiter, second]) await each.claim(address);
    await lease.renew(200_000);

    await lease.commit();

    const stored = [ended('stored', address)];
    expect(await heard([waiter, second, bystander])).toEqual([stored, stored, []]);
  });

  it.each(['failed', 'unstored', 'answered', 'overtaken', 'abandoned'] as const)('when it is %s', async (outcome) => {
    const lease = await holder.lease();
    await waiter.claim();

    await lease.release(outcome);

    expect(await heard()).toEqual([[ended(outcome)], []]);
  });

  it('when another load has taken the lock after @CachePut took the fence', async () => {
    await bystander.lease();
    await waiter.claim();
    await holder.store.rotateFence(PLAIN, 1000);

    await (await holder.lease()).commit();

    expect(await heard()).toEqual([[ended('stored')], []]);
  });

  it('and waiting does not lengthen the lease', async () => {
    await holder.lease(PLAIN, { lease: 50_000 });
    await waiter.claim();

    expect(await redis.pttl('app:{k}:l')).toBeLessThanOrEqual(50_000);
  });
});

describe("G3: a load's end reaches everybody", () => {
  const everybody = (outcome: LockOutcome) => [[ended(outcome)], [ended(outcome)]];

  it.each(['failed', 'unstored', 'answered'] as const)('when it is %s and there is an entry', async (outcome) => {
    const replaces = await holder.load();

    await (await holder.lease(PLAIN, { replaces })).release(outcome);

    expect(await heard()).toEqual(everybody(outcome));
  });

  it('when it is stored without its lock', async () => {
    const lease = await holder.lease();
    await redis.del('app:{k}:l');

    await lease.commit();

    expect(await heard()).toEqual(everybody('stored'));
  });

  it('when an add overtakes it', async () => {
    await holder.store.add(PLAIN, '', newEntryOf('added'));

    expect(await heard()).toEqual(everybody('stored'));
  });

  it('when its lock lists nobody', async () => {
    const lease = await holder.lease();
    await redis.set('app:{k}:l', (await redis.get('app:{k}:l'))!.replace(' - ', ' '), 'KEEPTTL');
    await waiter.claim();

    await lease.commit();

    expect(await heard()).toEqual(everybody('stored'));
  });

  it.each([
    [63, []],
    [64, [ended('stored')]],
  ])('G7: only if 64 others are waiting already (%d)', async (others, expected) => {
    const lease = await holder.lease();
    const names = Array.from({ length: others }, (_, index) => `s${String(index).padStart(15, '0')}-`).join('');
    await redis.set('app:{k}:l', (await redis.get('app:{k}:l'))!.replace(' - ', ` -${names} `), 'KEEPTTL');
    await waiter.claim();

    await lease.commit();

    expect(await heard()).toEqual([[ended('stored')], expected]);
  });

  it.each(['waiter', 'holder'])("when the %s's ACL allows the common channel alone", async (who) => {
    await redis.call('ACL', 'SETUSER', 'app', 'reset', 'on', '>secret', '~*', '&app:notices', '+@all');
    const narrow = await connect('app', { username: 'app', password: 'secret' });
    if (who === 'waiter') waiter = narrow;
    else holder = narrow;
    const lease = await holder.lease();
    await waiter.claim();

    await lease.commit();

    expect(await heard()).toEqual(everybody('stored'));
  });
});

it('a miss costs Redis the same with 100 replicas as with 10', async () => {
  /** The commands, and the messages that were delivered. An idle connection's PING is no part of a miss. */
  async function costOfMiss(replicas: Client[], key: string) {
    await heard(replicas);
    await redis.config('RESETSTAT');
    await holder.load(addressOf(key, undefined, undefined));
    const commands = (await redis.info('commandstats')).match(/(?<=cmdstat_)(evalsha|publish|mget|set):calls=\d+/g)!;
    return { commands: commands.sort(), messages: (await heard(replicas)).flat() };
  }
  const more = (count: number) => Promise.all(Array.from({ length: count }, () => connect()));
  await holder.load();
  const ten = await more(10);

  const withTen = await costOfMiss(ten, 'a');
  const withHundred = await costOfMiss([...ten, ...(await more(90))], 'b');

  expect(withHundred).toEqual({ commands: withTen.commands, messages: [] });
});
