// A page takes the version of its part's key, and then reads the part. No order of steps may leave it both the old
// part and a version that lasts.
import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { keyTagOf } from '../../lib/policy/address.js';
import { wrap } from '../stores/wrap.js';
import { StoreLine } from '../unit/support/store-line.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';
import { Client, LONG, PLAIN } from './fixtures.js';
import { client } from './redis-rig.js';

const TAG = keyTagOf(PLAIN.key);
const readAsPart = (reader: Client) => Promise.all([reader.store.keepTag(TAG, LONG), reader.text()]);

it('G4: a clear of Redis ends a version that was taken after its fences had gone, and before its entries', async () => {
  await client.load(PLAIN, 'old');
  let reading: ReturnType<typeof readAsPart> | undefined;

  await client.store.clear({ scope: undefined, prefix: 'k' }, () => void (reading ??= readAsPart(client)));

  const [{ version }, text] = await reading!;
  expect(text).toBe('old');
  expect(await client.store.readTag(TAG)).not.toBe(version);
});

it('G4: a change in another store ends a version that was taken while its entry was still there', async () => {
  const clock = new VirtualClock();
  const shared = new MemoryStore(clock, { maxEntries: 1000, maxBytes: 2 ** 20 });
  const slowForEntries = wrap(shared, {
    write: async (writes) => {
      if (writes.some(({ key }) => key.includes(':k:'))) await clock.sleep(20);
      return shared.write(writes);
    },
  });
  const connect = (store = wrap(shared)) => clock.run(new Client(new StoreLine(store, clock).store).open());
  const [writer, reader] = [await connect(slowForEntries), await connect()];
  await clock.run(reader.load(PLAIN, 'old'));

  const deleting = writer.store.change(PLAIN, { kind: 'delete' });
  await clock.advance(10);
  const [{ version }, text] = await clock.run(readAsPart(reader));
  await clock.run(deleting);

  expect(text).toBe('old');
  expect(await clock.run(reader.store.readTag(TAG))).not.toBe(version);
});
