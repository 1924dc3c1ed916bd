import { find, race, timer } from 'rxjs';
import type { CacheService, LoadContext } from '../index.js';

/** Smaller bodies don't wait. */
const LARGE = 32 * 1024;
/** On its way to a store a body is on the heap, several times over. */
const MAX_BYTES_BEING_STORED = 8 * 1024 * 1024;
/** Those that wait are outside it. */
const MAX_BYTES_WAITING = 512 * 1024 * 1024;
/** The end of a load that has timed out was announced then, and won't be again. */
const LATE_TURN = 2000;
/** Only a backstop. On a busy machine a short one would let in more bodies, and make it busier still. */
const LONGEST_TURN = 60_000;

let beingStored = 0;
let waiting = 0;
const queue: { readonly bytes: number; readonly admit: () => void }[] = [];

/**
 * Waits until the process has room to store a body, and keeps that room until the key's load has ended. Says `false` at
 * once if too much waits already.
 */
export async function turnToStore(
  cache: CacheService,
  load: LoadContext,
  key: string,
  bytes: number,
): Promise<boolean> {
  if (bytes < LARGE) return true;
  if (waiting + bytes > MAX_BYTES_WAITING) return false;
  waiting += bytes;
  await new Promise<void>((admit) => {
    queue.push({ bytes, admit });
    advance();
  });
  const ended = cache.events$.pipe(find((event) => event.type === 'load' && event.key === key));
  race(ended, timer(load.signal.aborted ? LATE_TURN : LONGEST_TURN)).subscribe(() => {
    beingStored -= bytes;
    advance();
  });
  return true;
}

function advance(): void {
  while (queue[0] && (beingStored === 0 || beingStored + queue[0].bytes <= MAX_BYTES_BEING_STORED)) {
    const { bytes, admit } = queue.shift()!;
    waiting -= bytes;
    beingStored += bytes;
    admit();
  }
}
