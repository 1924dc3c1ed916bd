// What the history shows for certain about the life of an entry.
import type { Load, Read, Value } from '../entries.js';
import { PROMPT_MS, type History } from '../history.js';
import { familyOf } from '../workload.mjs';
import { haveSameCode } from './builds.js';

const DEFAULT_JITTER = 0.1;

export const shortestTtl = (key: string): number => familyOf(key).policy.ttl * (1 - DEFAULT_JITTER);

/** Whether a value was older than `lifetime` when a read began, however late it reached Redis. */
export function isOlderThan(lifetime: number, value: Value, read: Read, history: History): boolean {
  if (read.start <= value.ended + lifetime + PROMPT_MS) return false;
  const storing = { start: value.ended, end: history.after(value.ended, PROMPT_MS, [value.process]) };
  const delays = history.cutOffs(value.process, value.key, storing).map(({ end }) => end);
  return read.start > history.after(Math.max(value.ended, ...delays), PROMPT_MS, [value.process]) + lifetime;
}

/** A load whose entry, or a newer one, was in Redis for all of a read, and no more than `window` past its ttl. */
export function loadStoredFor(read: Read, window: number, history: History): Load | undefined {
  const { key } = read;
  const lifetime = shortestTtl(key) + window - PROMPT_MS;
  return history.of(key).loads.find((load) => {
    if (load.outcome !== 'loaded' || load.version !== read.version || !haveSameCode(load, read)) return false;
    if (load.end > read.start || load.asked + lifetime < read.end) return false;
    const life = history.lifeOf(load);
    const since = { start: load.asked, end: read.end };
    return (
      life.end < read.start &&
      !history.isInvalidated(key, since) &&
      !history.mayBeReplayed(key, since) &&
      !history.wasEmptied(since) &&
      !history.isCutOff(load.process, key, life) &&
      !history.deaths.some((death) => death.process === load.process && death.start <= life.end)
    );
  });
}
