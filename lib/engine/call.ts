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

/**
 * One caller's request for one key. Not an object literal: once a cold start's misses have kept a literal's objects
 * alive, V8 makes them all in its old generation, and every later hit takes twice as long.
 */
export class Call implements Target {
  constructor(
    readonly key: string,
    readonly address: Address,
    readonly policy: Policy,
    readonly self: unknown,
    readonly args: readonly unknown[],
    readonly loader: Loader,
    /** What the calls of one batch have in common. They have one loader, and each has its id as its `args`. */
    readonly batch?: object,
  ) {}
}

/** What a call in a batch gets when the loader leaves its id out. */
export const ABSENT = Symbol('absent');

/** The call for a load that starts later, with its arguments as they are now. A batch's ids keep their identity. */
export function heldForLater(call: Call, classes: ClassRegistry, batch = call.batch): Call {
  const args = batch ? call.args : copyArguments(call.args, classes);
  return new Call(call.key, call.address, call.policy, call.self, args, call.loader, batch);
}
