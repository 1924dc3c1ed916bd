import type { LoadContext } from '../../../lib/index.js';
import type { Edit } from '../../../lib/protocol/board.js';
import type { Message } from '../../../lib/protocol/message.js';
import { clock, newReplica, origin, times, watch } from '../support/rig.js';

/** The feed: each change is a row's tag, and a position is how many have been read. */
let committed: string[];
let stored: string | undefined;
let followers: ReturnType<typeof newReplica>[];

beforeEach(() => {
  [committed, stored, followers] = [[], '0', []];
});

function newFollower() {
  const replica = newReplica();
  followers.push(replica);
  const failovers: (() => void)[] = [];
  Object.assign(replica.store, {
    onFailover: (listener: () => void) => failovers.push(listener),
    // As on a Cluster, the position's server may work while another is down.
    board: {
      update: async (_: string, edit: Edit) => (stored = edit(stored, 0)?.text ?? stored),
      async announce({ text }: Message & { kind: 'handled' }) {
        for (const { engine } of followers) engine.cursors.onHandled(text);
      },
    },
  });
  const cursor = replica.engine.cursors.follow({
    name: 'shop',
    broaderTagOf: (tag) => (tag.startsWith('row') ? 'table' : undefined),
    async read(position, maxTags) {
      const changes = committed.map((tag, id) => ({ id: String(id), tags: ['table', tag] })).slice(Number(position));
      const read = {
        position: String(committed.length),
        changes: changes.length > maxTags ? [{ tags: ['all'] }] : changes,
      };
      await clock.sleep(1);
      return read;
    },
  });
  return Object.assign(replica, {
    cursor,
    catchUp: () => clock.run(cursor.catchUp()),
    failOver: () => failovers.forEach((listener) => listener()),
    invalidated: () => replica.told('invalidate', 'tags').flat(),
  });
}

it('G4: a caller is not answered by a read that began before its call', async () => {
  const follower = newFollower();
  await follower.catchUp();
  watch(follower.cursor.catchUp());
  await clock.advance(0);

  committed.push('row1');
  await follower.catchUp();

  expect(follower.invalidated()).toContain('row1');
});

it('a change is invalidated by the first process that reads it, and not by the next', async () => {
  const [first, second] = [newFollower(), newFollower()];
  await second.catchUp();
  committed.push('row1');

  await first.catchUp();
  await second.catchUp();

  expect([first.invalidated(), second.invalidated()]).toEqual([['table', 'row1'], []]);
});

it('G4: a change that is only queued is left to the others too, and the stored position stays before it', async () => {
  const [cutOff, other] = [newFollower(), newFollower()];
  committed.push('row1');
  cutOff.connection.fail();

  await cutOff.catchUp();
  await clock.advance(10);
  expect(stored).toBe('0');
  await other.catchUp();

  expect(other.invalidated()).toContain('row1');
  cutOff.connection.mend();
  await clock.advance(10);
  expect(stored).toBe('1');
});

it('G4: after a failover, what another process had invalidated is read again', async () => {
  const [gone, staying] = [newFollower(), newFollower()];
  await staying.catchUp();
  committed.push('row1');
  await gone.catchUp();
  await staying.catchUp();
  expect(staying.invalidated()).toEqual([]);

  stored = '0';
  staying.failOver();
  await staying.catchUp();

  expect(staying.invalidated()).toContain('row1');
});

it('G7: a long outage queues broader tags, so the namespace is not cleared', async () => {
  const follower = newFollower();
  follower.connection.fail();

  for (let round = 0; round < 4; round++) {
    committed.push(...times(3000, (index) => `row${round}-${index}`));
    await follower.catchUp();
  }

  expect(follower.invalidated()).toContain('all');
  expect(follower.warnings.join()).not.toContain('will be cleared');
  follower.connection.mend();
});

it.each([
  [29_000, 1],
  [31_000, 2],
])(
  'G4: a load of %d ms, in which another row of its table changes, runs %d times for two calls',
  async (takes, loads) => {
    const follower = newFollower();
    const load = async (context: LoadContext) => {
      const value = await origin.load(context);
      context.addTags('row1');
      return value;
    };
    const read = () => follower.read('k', load, { timeout: '1m', ttl: '1h' });
    origin.takes = takes;
    const first = read();
    await clock.advance(100);
    committed.push('row2');
    await follower.catchUp();

    await clock.run(first);
    await clock.run(read());

    expect(origin.loads).toBe(loads);
  },
);
