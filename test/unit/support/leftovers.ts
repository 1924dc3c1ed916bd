import { LRUCache } from 'lru-cache';
import { Subscription } from 'rxjs';
import type { Engine } from '../../../lib/engine/engine.js';
import { Telemetry } from '../../../lib/engine/common/telemetry.js';
import { ClassRegistry } from '../../../lib/values/classes.js';
import { ErrorCodec } from '../../../lib/values/encoding/errors.js';

/** What an engine is meant to keep, each within a bound of its own. */
const LASTING = [LRUCache, Telemetry, ClassRegistry, ErrorCodec, Subscription];

/**
 * The paths of the Maps and Sets that an engine still has something in: its flights, leases, waits, listeners, slots,
 * timers and jobs. They are found by looking, so that one added later is checked too. `given` are not its own.
 */
export function leftovers(engine: Engine, ...given: object[]): string[] {
  const seen = new Set<unknown>(given);
  const search = (value: unknown, path: string): string[] => {
    if (typeof value !== 'object' || value === null || seen.has(value)) return [];
    seen.add(value);
    if (LASTING.some((kind) => value instanceof kind)) return [];
    if (value instanceof Map || value instanceof Set) return value.size > 0 ? [path] : [];
    return Object.entries(value).flatMap(([field, inner]) => search(inner, `${path}.${field}`));
  };
  return search(engine, 'engine');
}
