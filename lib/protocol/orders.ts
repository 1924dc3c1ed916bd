/*
 * What operators have asked of a fleet. It is part of the stored format:
 *
 *   {"modes":[{"name":"Products.find","mode":"off","at":1798230221129}],"rollCall":1798230225000}
 *
 * Each of `modes` is a call of `setMode`: with no name it is for all, and a `null` mode is a lift. `rollCall` is when the
 * processes were last asked for their reports. Times are milliseconds by the store's clock.
 */
import type { CacheMode } from '../policy/cache-policy.js';
import { modeCheck } from '../policy/policy.js';
import type { Note } from './board.js';

/** Running processes write modes again that have expired. */
const MODES_LAST = 365 * 86_400_000;
/** A roll call, and each answer to it, is of no use after this long. */
export const ROLL_CALL_LASTS = 10_000;

/** One call of `setMode`. */
export interface ModeOrder {
  readonly name?: string;
  readonly mode: CacheMode | null;
  readonly at: number;
}

/** The whole note. */
export interface Orders {
  readonly modes: readonly ModeOrder[];
  readonly rollCall?: number;
}

/** Leaves out whatever can't be read. */
export function parseOrders(text = '{}'): Orders {
  try {
    const { modes = [], rollCall } = JSON.parse(text) as Partial<Orders>;
    return { modes: modes.filter(isModeOrder), rollCall: Number.isSafeInteger(rollCall) ? rollCall : undefined };
  } catch {
    return { modes: [] };
  }
}

/** The orders as the board is to keep them. */
export function noteOf(orders: Orders): Note {
  return { text: JSON.stringify(orders), keepFor: orders.modes.length > 0 ? MODES_LAST : ROLL_CALL_LASTS };
}

/**
 * The calls that no newer one has replaced, oldest first, and so with that for all names in front. The result doesn't depend
 * on the order of the list, so processes that merge what they know with the note all come to the same.
 */
export function standing(calls: readonly ModeOrder[]): ModeOrder[] {
  const byName = new Map<string | undefined, ModeOrder>();
  for (const call of calls.toSorted(byTime)) {
    if (call.name === undefined) byName.clear();
    byName.delete(call.name);
    byName.set(call.name, call);
  }
  return [...byName.values()];
}

/** Whether they are the very same call. */
export function isSameOrder(one: ModeOrder, other: ModeOrder): boolean {
  return byTime(one, other) === 0;
}

/** Two calls have one time only if the note was lost between them. */
function byTime(one: ModeOrder, other: ModeOrder): number {
  if (one.at !== other.at) return one.at - other.at;
  const [first, second] = [`${one.mode} ${one.name ?? ''}`, `${other.mode} ${other.name ?? ''}`];
  return first === second ? 0 : first < second ? -1 : 1;
}

function isModeOrder(order: ModeOrder | null): boolean {
  const { name = '', mode, at } = order ?? {};
  return typeof name === 'string' && (mode === null || modeCheck.parse(mode) !== undefined) && Number.isSafeInteger(at);
}
