import type { KeyRange } from '../policy/address.js';

/**
 * How a load ended: its value was `stored`; an invalidation had `overtaken` it; it was returned but `unstored` (a ttl
 * of 0, a value that can't be kept, an outage); it was `answered` by an error that is no failure; or it `failed`.
 */
export type LoadOutcome = 'stored' | 'overtaken' | 'unstored' | 'answered' | 'failed';

/**
 * How the load under a lock ended, or that its process `abandoned` the lock, at shutdown or in an outage. An `unstored`
 * or `answered` one shows that the old entry is out of date.
 */
export type LockOutcome = LoadOutcome | 'abandoned';

/** From a backend. It may come late or never, so no guarantee rests on it. A process may receive its own. */
export type Message =
  | { readonly kind: 'ended'; readonly id: string; readonly outcome: LockOutcome }
  | { readonly kind: 'key'; readonly key: string }
  | { readonly kind: 'tag'; readonly tag: string }
  /** Anything may have changed, or any key of the `range`: the store was cleared, or messages were missed. */
  | { readonly kind: 'all'; readonly range?: KeyRange }
  /** The orders on the board have changed. */
  | { readonly kind: 'board' }
  /** A process has invalidated some changes of a feed: a cursor's name, then their ids, with spaces between. */
  | { readonly kind: 'handled'; readonly text: string }
  /** `outageReason` has changed. */
  | { readonly kind: 'health' };

export function outdatesEntry(outcome: LockOutcome): boolean {
  return outcome === 'unstored' || outcome === 'answered';
}

const OUTCOMES: readonly unknown[] = [
  'stored',
  'overtaken',
  'unstored',
  'answered',
  'failed',
  'abandoned',
] satisfies LockOutcome[];

/** A payload is its sender's name, and then a JSON array of these kinds and names, in turn. */
export function fieldsOf(message: Message): [kind: string, name: string] {
  if (message.kind === 'ended') return [message.outcome, message.id];
  if (message.kind === 'key') return [message.kind, message.key];
  if (message.kind === 'handled') return [message.kind, message.text];
  if (message.kind === 'all' && message.range) return [message.kind, JSON.stringify(message.range)];
  return [message.kind, message.kind === 'tag' ? message.tag : ''];
}

/** A payload that can't be read may have been any invalidation. Kinds that are not known here are passed over. */
export function messagesIn(payload: string): Message[] {
  try {
    const fields = JSON.parse(payload.slice(payload.indexOf('['))) as unknown[];
    const messages: Message[] = [];
    for (let index = 0; index < fields.length; index += 2) {
      const kind = fields[index];
      const name = String(fields[index + 1]);
      if (OUTCOMES.includes(kind)) messages.push({ kind: 'ended', id: name, outcome: kind as LockOutcome });
      else if (kind === 'key') messages.push({ kind, key: name });
      else if (kind === 'tag') messages.push({ kind, tag: name });
      else if (kind === 'all') messages.push({ kind, range: rangeIn(name) });
      else if (kind === 'handled') messages.push({ kind, text: name });
      else if (kind === 'board') messages.push({ kind });
    }
    return messages;
  } catch {
    return [{ kind: 'all' }];
  }
}

function rangeIn(name: string): KeyRange | undefined {
  const { scope, prefix } = JSON.parse(name || '{}') as Record<string, unknown>;
  const isRange = typeof prefix === 'string' && (scope === undefined || typeof scope === 'string');
  return isRange ? { scope, prefix } : undefined;
}
