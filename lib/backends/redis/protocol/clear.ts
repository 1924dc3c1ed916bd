import { isInRange, type KeyRange } from '../../../policy/address.js';
import type { ClearProgress } from '../../../protocol/backend.js';
import { fieldsOf } from '../../../protocol/message.js';
import type { Batcher } from '../transport/batcher.js';
import { kindOfRecord, type Layout } from './layout.js';
import { announce, sweep } from './scripts.js';
import { scan } from '../transport/scan.js';
import type { Topology } from '../transport/topology.js';

/**
 * Fences go first and entries second: a load that began earlier either loses its fence in the first pass, or has
 * committed by then and loses its entry in the second. The third ends what was built from an entry meanwhile.
 */
const PASSES: readonly ((record: string) => boolean)[] = [
  (record) => kindOfRecord(record) === 'guard',
  (record) => kindOfRecord(record) !== 'guard',
  (record) => record.endsWith('}:g'),
];

/** Deletes a namespace's records, or a range's, without blocking Redis. */
export async function clear(
  topology: Topology,
  batcher: Batcher,
  layout: Layout,
  range?: KeyRange,
  onProgress?: ClearProgress,
): Promise<void> {
  const begunAt = performance.now();
  await topology.discover();
  const masters = topology.masters();
  await Promise.all(masters.map(({ connection }) => connection.opened));
  // It would fail in the end and be replayed, emptying the healthy nodes again and again.
  const outage = masters.find(({ connection }) => connection.outage)?.connection.outage;
  if (outage) throw outage;

  const isCleared = (key: string): boolean =>
    !range || (kindOfRecord(key) !== 'tag' && isInRange(layout.ownerOf(key), range));
  let removed = 0;
  for (const isInPass of PASSES) {
    await Promise.all(
      masters.map(async (server) => {
        const begunOnServer = Math.floor(server.clock.earliestOnServer(begunAt) * 1000);
        for await (const { keys } of scan((command) => server.send(command), layout.pattern(range))) {
          const doomed = keys.filter((key) => isInPass(key) && isCleared(key));
          await Promise.all(
            doomed.map((key) => batcher.run(sweep, [key], [kindOfRecord(key) === 'tag' ? begunOnServer : ''], Boolean)),
          );
          removed += doomed.filter((key) => kindOfRecord(key) === 'entry').length;
          onProgress?.(removed);
        }
      }),
    );
  }
  await batcher.run(announce, [layout.tag('clear')], fieldsOf({ kind: 'all', range }), Boolean);
}
