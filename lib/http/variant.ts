import { digestOfText, type Input, type Messages, stateOf } from '../reads/inputs.js';
import type { Dependencies } from '../reads/request-reads.js';

/**
 * What a response depends on besides its key, and a digest of the values that it was made for. Release 0.2 knows only
 * `names`, so no request matches there once there are `others`.
 */
export interface Variant {
  /** Request headers. */
  readonly names: readonly string[];
  readonly others?: readonly Input[];
  readonly digest: string;
}

/** The text behind each digest that has matched, so that most hits compute none. */
const matched = new WeakMap<Variant, string>();

/** The variant that has these states. */
export function variantOf(states: Dependencies['states']): Variant | null {
  if (states.length === 0) return null;
  const headers = states.filter(([[kind]]) => kind === 'header').map(([[, name], state]) => [name, state] as const);
  const others = states.filter(([[kind]]) => kind !== 'header');
  const digest = digestOfText(JSON.stringify([...headers, ...others]));
  const names = headers.map(([name]) => name);
  return others.length === 0 ? { names, digest } : { names, others: others.map(([input]) => input), digest };
}

/** All that a variant depends on. */
export function inputsOf({ names, others = [] }: Variant): Input[] {
  return [...names.map((name): Input => ['header', name]), ...others];
}

/** Whether a response of this variant is the one for this request. */
export function matches(messages: Messages, variant: Variant): boolean {
  const text = textOf(messages, variant);
  if (matched.get(variant) === text) return true;
  if (digestOfText(text) !== variant.digest) return false;
  matched.set(variant, text);
  return true;
}

/** Stands for this request's values of what a variant depends on, which may be secrets. */
export function digestFor(messages: Messages, variant: Variant): string {
  return digestOfText(textOf(messages, variant));
}

function textOf(messages: Messages, { names, others = [] }: Variant): string {
  const parts: unknown[] = names.map((name) => [name, stateOf(messages, ['header', name])]);
  for (const input of others) parts.push([input, stateOf(messages, input)]);
  return JSON.stringify(parts);
}
