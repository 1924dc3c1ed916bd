import { isReplyError } from '../backends/redis/transport/reasons.js';
import { KEYS_PER_SCAN, scan } from '../backends/redis/transport/scan.js';
import type { Server } from '../backends/redis/transport/server.js';

/** A scan for a hint looks at about this many keys of a server, so that it takes moments however many there are. */
export const MAX_SCANNED = 100_000;

export interface Sample {
  readonly records: readonly string[];
  /** Whether every key was looked at. */
  readonly isComplete: boolean;
}

/** The records that match, until one `isEnough`; or `undefined` if this user may not scan. */
export async function sample(
  { connection }: Server,
  pattern: string,
  isEnough: (record: string) => boolean = () => false,
): Promise<Sample | undefined> {
  const records: string[] = [];
  let scanned = 0;
  try {
    for await (const { keys, isLast } of scan((command) => connection.send(command), pattern)) {
      records.push(...keys);
      scanned += KEYS_PER_SCAN;
      if (!isLast && (scanned >= MAX_SCANNED || keys.some(isEnough))) return { records, isComplete: false };
    }
  } catch (error) {
    if (isReplyError(error)) return undefined;
    throw error;
  }
  return { records, isComplete: true };
}
