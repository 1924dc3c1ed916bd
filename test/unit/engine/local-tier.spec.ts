import { MAX_LAG, SIZES } from '../support/app.js';
import { app, clock, newReplica, origin, read, startRead, times } from '../support/rig.js';

type Replica = ReturnType<typeof newReplica>;
const lastTier = (replica: Replica) => replica.told('hit', 'tier').at(-1);

describe('the local tier', () => {
  let replica: Replica;
  beforeEach(async () => {
    await app.set('k', 'old', { tags: ['t'] });
    replica = newReplica();
    await read({}, replica);
    replica.connection.sent.length = 0;
  });
  const loseMessages = () => (replica.connection.delays = (leg) => (leg === 'message' ? Infinity : 0));

  it('serves a copy without asking the store, unless the call says local: false', async () => {
    await clock.advance(MAX_LAG / 2 - 1);
    expect(await read({}, replica)).toBe('old');
    expect(replica.connection.sent).toEqual([]);
    await read({ local: false }, replica);
    expect(replica.connection.sent).toEqual(['read', 'readTag']);
  });

  it('confirms a copy once, in the background, in the second half of maxLag', async () => {
    replica.connection.delays = () => 10;
    for (; clock.now() < 4 * MAX_LAG; await clock.advance(500)) times(3, () => startRead({}, replica));
    expect(new Set(replica.told('hit', 'tier').slice(1))).toEqual(new Set(['local']));
    expect(replica.connection.count('read')).toBe(7);
  });

  it('G4: drops a copy that the confirmation finds changed', async () => {
    loseMessages();
    await app.invalidateTags('t');
    await clock.advance(MAX_LAG / 2);
    expect(await read({}, replica)).toBe('old');
    await clock.advance();
    expect(await read({}, replica)).toBe('v1');
  });

  it('G4: serves no copy for longer than maxLag after the store was asked, however late it answered', async () => {
    replica.connection.delays = (leg) => ({ command: 0, reply: 1000, message: Infinity })[leg];
    await app.set('slow', 'old');
    await read({}, replica, 'slow');
    await app.set('slow', 'new');
    await clock.advance(MAX_LAG - 1000);
    expect(await read({}, replica, 'slow')).toBe('new');
  });

  it.each(['delete', 'markStale', 'invalidateTags', 'clear'] as const)(
    'G4: follows the message of %s',
    async (kind) => {
      await app[kind](kind === 'invalidateTags' ? 't' : 'k');
      await clock.advance();
      expect(await read({}, replica)).toBe('v1');
    },
  );

  it.each<[string, () => Promise<unknown>]>([
    ['a refresh', () => replica.refresh('k', () => 'new', { local: false })],
    ['a read', () => app.set('k', 'new').then(() => replica.get('k', { local: false }))],
    ['an add', () => app.delete('k').then(() => replica.add('k', 'new', { local: false }))],
  ])('drops a copy that %s with local: false has found out of date', async (_name, act) => {
    loseMessages();
    await clock.run(act());
    expect(await read({}, replica)).toBe('new');
  });

  it('keeps its copy through the invalidation of other keys and tags', async () => {
    await Promise.all([app.delete('t'), app.invalidateTags('k')]);
    await clock.advance();
    await read({}, replica);
    expect(lastTier(replica)).toBe('local');
  });

  it('G4: is not filled by a reply that a message overtook', async () => {
    replica.connection.delays = (leg) => (leg === 'reply' ? 100 : 0);
    await app.set('raced', 'old');
    await clock.advance();
    startRead({}, replica, 'raced');
    await clock.advance(50);
    await app.set('raced', 'new');
    await clock.advance(50);
    expect(await read({}, replica, 'raced')).toBe('new');
  });

  it('G4: does not forget an invalidation among more than it can remember', async () => {
    await read();
    await app.invalidateTags('t');
    replica.connection.cut();
    for (const round of [1, 2, 3]) await app.invalidateTags(...times(8000, (index) => `${round} ${index}`));
    expect(await read()).toBe('v1');
  });

  it('trusts no copy after messages may have been missed', async () => {
    replica.connection.cut();
    await app.delete('k');
    replica.connection.mend();
    expect(await read({}, replica)).toBe('v1');
  });
});

describe('a partial clear', () => {
  const TENANTS = [{ scope: 'a' }, { scope: 'b' }, {}];
  let replica: Replica;
  const clear = (scope: string | undefined, prefix = '') => clock.run(app.engine.writer.clear({ scope, prefix }));
  const readAll = (on: Replica, value: string) =>
    clock.run(Promise.all(TENANTS.flatMap((tenant) => ['k', 'x'].map((key) => on.read(key, () => value, tenant)))));
  beforeEach(async () => {
    replica = newReplica();
    for (const each of [app, replica]) await readAll(each, 'old');
    for (const each of [app, replica]) each.events.length = 0;
  });

  it.each([
    ['a', '', 'new new old old old old'],
    ['b', 'k', 'old old new old old old'],
    [undefined, 'x', 'old old old old old new'],
  ])('G4: of the scope %s and the prefix "%s" ends those copies, and no others', async (scope, prefix, values) => {
    await clear(scope, prefix);
    await clock.advance();

    for (const each of [replica, app]) {
      expect((await readAll(each, 'new')).join(' ')).toBe(values);
      expect(each.told('hit', 'tier').filter((tier) => tier === 'local')).toHaveLength(values.match(/old/g)!.length);
    }
  });

  it('G4: ends the copy of a page that was built from one of its keys', async () => {
    const page = (value: string) => clock.run(replica.read('page', () => replica.read('part', () => value)));
    await page('old');

    await clear(undefined, 'part');
    await clock.advance();

    expect(await page('new')).toBe('new');
  });

  it('G4: is not forgotten among more than a process can remember', async () => {
    await clear('a');
    for (let count = 0; count < 100; count++) await clear('c');
    await clock.advance();

    expect((await readAll(replica, 'new')).join(' ')).toBe('new new old old old old');
  });
});

describe('G7: the bounds of the local tier', () => {
  it.each([
    ['maxEntries', { maxEntries: 2 }],
    ['maxBytes', { maxBytes: 6000 }],
  ])('%s sends the least recently used copy back to the store', async (_bound, sizes) => {
    const small = newReplica({ local: { ...SIZES, maxLag: MAX_LAG, ...sizes } });
    for (const key of ['a', 'b', 'a', 'c', 'a', 'c', 'b']) await clock.run(small.read(key, () => '€'.padEnd(500)));
    expect(small.told('hit', 'tier')).toEqual(['local', 'local', 'local', 'store']);
  });

  it('a value larger than maxBytes is served from the store, and ends the copy that it replaces', async () => {
    const small = newReplica({ local: { ...SIZES, maxLag: MAX_LAG, maxBytes: 100 } });
    await read({}, small);
    await clock.run(small.refresh('k', () => 'x'.repeat(200)));
    expect(await read({}, small)).toHaveLength(200);
    expect(lastTier(small)).toBe('store');
  });

  it('with the tier off every read asks the store, and those of one turn ask once', async () => {
    const bare = newReplica({ local: false });
    await read({}, bare);
    times(100, () => startRead({}, bare));
    await clock.advance();
    expect(bare.told('hit', 'tier')).toEqual(times(100, () => 'store'));
    expect([bare.connection.count('read'), origin.loads]).toEqual([1, 1]);
  });
});
