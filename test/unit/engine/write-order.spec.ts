import { addressOf } from '../../../lib/policy/address.js';
import { leftBy, sequences, type Write } from '../../support/write-order.js';
import { Dice } from '../support/dice.js';
import { app, clock, newReplica, times, watch } from '../support/rig.js';

const TAGGED = { ttl: '1h', staleWhileRevalidate: '1h', tags: ['tag'] };
let writer: ReturnType<typeof newReplica>;
beforeEach(() => (writer = newReplica()));

function call(write: Write, value: unknown): Promise<unknown> {
  if (write === 'set' || write === 'add') return writer[write]('k', value, TAGGED);
  if (write === 'clear') return writer.clear();
  return write === 'delete' || write === 'markStale' ? writer[write]('k') : writer[write]('tag');
}

const stored = (key = 'k') => app.get(key, { local: false });

it('G4: any three writes leave the fresh value that they would if awaited, though commands overtake each other', async () => {
  const dice = new Dice(1);
  writer.connection.delays = () => Math.floor(dice.random() * 10);
  for (const writes of sequences(3)) {
    await clock.run(call('set', 'old'));

    await clock.run(Promise.all(writes.map(call)));

    const left = leftBy(writes);
    expect([writes, await stored()]).toEqual([writes, left?.isFresh ? left.value : undefined]);
  }
});

it('an add answers as it would if the writes before it were awaited', async () => {
  writer.connection.delays = (_leg, subject) => (subject === 'read' ? 0 : 10);
  const writes: Write[] = ['add', 'add', 'delete', 'add', 'add', 'set', 'add', 'clear', 'add'];

  const answers = await clock.run(Promise.all(writes.map(call)));

  expect(answers.filter((answer) => answer !== 'done')).toEqual([true, false, true, false, false, true]);
});

it('an add waits for the invalidation of a tag that only the entry in its way has', async () => {
  await clock.run(call('set', 'old'));
  writer.connection.delays = (_leg, subject) => (subject === 'invalidateTag' ? 10 : 0);

  expect(await clock.run(Promise.all([writer.invalidateTags('tag'), writer.add('k', 'new')]))).toEqual(['done', true]);
});

it('an add is refused by an entry whose tag is only invalidated after it', async () => {
  await clock.run(call('set', 'old'));
  writer.connection.delays = (_leg, subject) => (subject === 'readTag' ? 10 : 0);

  expect(await clock.run(Promise.all([writer.add('k', 'new'), writer.invalidateTags('tag')]))).toEqual([false, 'done']);
});

it('a set outlives a long list of deletes that was called before it', async () => {
  const addresses = times(2500, (index) => addressOf(`k${index}`, undefined, undefined));

  await clock.run(Promise.all([writer.engine.writer.delete(addresses), writer.set('k2499', 'new')]));

  expect(await stored('k2499')).toBe('new');
});

it('G4: of two puts that overlap, the second stores nothing, though the first was never sent', async () => {
  writer.connection.delays = (leg, subject) => (subject === 'change' && leg === 'reply' ? 100 : 0);
  // It has reached the store when the puts begin, and is still unanswered when they end.
  void writer.delete('k');
  await clock.advance(1);

  await clock.run(Promise.all([10, 20].map((takes) => writer.put('k', () => clock.sleep(takes).then(() => takes)))));

  expect(await stored()).toBeUndefined();
});

it.each<Write[]>([
  ['set', 'delete'],
  ['set', 'invalidateTags'],
  ['set', 'markStale'],
  ['add', 'add'],
])('G7: a thousand of %s and %s at once take a few round trips', async (...pair) => {
  writer.connection.delays = () => 1;

  await clock.run(Promise.all(times(1000, (index) => call(pair[index % 2]!, index))));

  expect(clock.now()).toBeLessThan(20);
});

it('G6: a slow clear holds a set up for the timeout at most, and a delete not at all', async () => {
  writer.connection.delays = (_leg, subject) => (subject === 'clear' ? 5000 : 0);
  void writer.clear();

  const [set, deleted] = [watch(writer.set('k', 'new')), watch(writer.delete('other'))];
  await clock.advance(1000);

  expect([set.at, deleted.at]).toEqual([500, 0]);
});
