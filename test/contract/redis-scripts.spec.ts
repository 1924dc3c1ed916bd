import type { Script } from '../../lib/backends/redis/transport/script.js';
import { dropVote, holdVote } from '../../lib/backends/redis/protocol/lock-scripts.js';
import * as scripts from '../../lib/backends/redis/protocol/scripts.js';
import { until } from '../support/gate.js';
import { LONG, PLAIN } from './fixtures.js';
import { client, connect, expiries, redis } from './redis-rig.js';

/** Runs one step of a script, as the process "sender". */
async function run({ lua }: Script, keys: string[], ...args: (string | number)[]): Promise<unknown> {
  const [, result] = (await redis.eval(lua, keys.length, ...keys, 'app:notices', 'sender', ...args)) as unknown[];
  return result;
}

describe('G4: a script that runs twice brings nothing back', () => {
  it('claim makes another fence', async () => {
    const claim = () => run(scripts.claim, ['e', 'l', 'f'], `token  ${LONG} ${LONG} 0 0 0 `);
    const first = await claim();
    await redis.del('f');
    expect([first, await claim()]).toEqual([expect.any(String), expect.not.stringContaining(first as string)]);
  });

  it('keepTag and invalidateTag make other versions', async () => {
    const versions = new Set();
    for (let round = 0; round < 2; round++) {
      await redis.del('t');
      versions.add(await run(scripts.keepTag, ['t'], LONG));
      await run(scripts.invalidateTag, ['t'], 'tag', LONG);
      versions.add(await redis.get('t'));
    }
    expect(versions.size).toBe(4);
  });

  it('commit stores nothing the second time', async () => {
    const lease = await client.lease();
    expect(await lease.commit()).toBe(true);
    await redis.del('app:{k}:e');
    expect(await lease.commit()).toBe(false);
  });
});

describe('sweep', () => {
  it('G4: spares a tag that was invalidated after the clear began, and no other', async () => {
    await redis.mset({ before: '1000 x', after: '1001 x', never: '0 x' });
    for (const tag of ['before', 'after', 'never']) await run(scripts.sweep, [tag], 1000);
    expect(Object.keys(await expiries())).toEqual(['after']);
    await run(scripts.sweep, ['after'], '');
    expect(await expiries()).toEqual({});
  });
});

describe('holdVote and dropVote', () => {
  const hold = (token: string, lease = LONG) => run(holdVote, ['q'], token, lease);

  it('give the vote to one token, which alone can extend and free it', async () => {
    expect([await hold('ab'), await hold('a', 9 * LONG), await hold('ab', 2 * LONG)]).toEqual([1, 0, 1]);
    await run(dropVote, ['q'], 'a');
    expect(await expiries()).toEqual({ q: 2 * LONG });
    await run(dropVote, ['q'], 'ab');
    expect(await hold('a')).toBe(1);
  });

  it.each([
    ['foreign text', () => redis.set('q', 'left here')],
    ['a list', () => redis.rpush('q', 'item')],
  ])('G6: do not take %s, which never expires, for a lock that is held for ever', async (_what, plant) => {
    await plant();
    await run(dropVote, ['q'], 'token');
    expect(await hold('token')).toBe(1);
  });
});

describe('probe', () => {
  it("gives the server's time in microseconds, and leaves nothing", async () => {
    const micros = async () => redis.time().then(([seconds, rest]) => Number(seconds) * 1e6 + Number(rest));
    const before = await micros();
    const [time] = (await redis.eval(scripts.probe.lua, 1, 'key', 'channel', 'sender')) as string[];
    expect(Number(time)).toBeGreaterThanOrEqual(before);
    expect(Number(time)).toBeLessThanOrEqual(await micros());
    expect(await expiries()).toEqual({});
  });
});

describe('messages', () => {
  it('reach neither their sender, nor another namespace or database', async () => {
    const [peer, ...strangers] = await Promise.all([connect(), connect('app2'), connect('app', { db: 1 })]);
    await client.store.change(PLAIN, { kind: 'delete' });
    expect(await peer!.messagesFrom(client)).toEqual([{ kind: 'key', key: 'k' }]);
    expect(await client.messagesFrom(peer!)).toEqual([]);
    expect(await strangers[0]!.messagesFrom(await connect('app2'))).toEqual([]);
    expect(await strangers[1]!.messagesFrom(await connect('app', { db: 1 }))).toEqual([]);
  });

  it('G4: that cannot be read count as a clear, and those of a later release are passed over', async () => {
    await redis.publish('app:notices', 'sender["novel","x","tag","t"]');
    await redis.publish('app:notices', 'hello');
    await run(scripts.announce, ['key'], 'all', '');
    await until(() => client.messages.length >= 3);
    expect(client.messages).toEqual([{ kind: 'tag', tag: 't' }, { kind: 'all' }, { kind: 'all' }]);
  });
});
