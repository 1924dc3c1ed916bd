import type { Address } from '../policy/address.js';
import type { Policy } from '../policy/policy.js';
import { copyArguments } from '../values/arguments.js';
import type { ClassRegistry } from '../values/classes.js';

/** What a loader is given. */
export interface LoadContext {
  /** Aborts when the load's `timeout` runs out. Pass it on to the query or request. */
  readonly signal: AbortSignal;
}

/** A key and the policy to apply to it. */
export interface Target {
  /** As the user wrote it: for events. */
  readonly key: string;
  readonly address: Address;
  readonly policy: Policy;
  /** `this` for the loader and the policy's functions. */
  readonly self: unknown;
  /** What the policy's functions are given: a method's arguments, or the id in a batch. */
  readonly args: readonly unknown[];
}

/** Loads one key from the call's `args`; or, in a batch, a `Map` by id from a list of ids. */
export type Loader = (this: unknown, context: LoadContext, args: readonly unknown[]) => unknown;

/** One caller's request for one key. */
export interface Call extends Target {
  readonly loader: Loader;
  /** An object that the calls of one batch have in common. They have one loader, and each has its id as its `args`. */
  readonly batch: object | undefined;
}

/** What a call in a batch gets when the loader leaves its id out. */
export const ABSENT = Symbol('absent');

/** The call with its arguments as they are now, for a load that starts later. A batch's ids keep their identity. */
export function withOwnArguments(call: Call, classes: ClassRegistry): Call {
  return call.batch || call.args.length === 0 ? call : { ...call, args: copyArguments(call.args, classes) };
}
