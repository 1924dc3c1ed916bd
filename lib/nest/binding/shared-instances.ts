import { ConsoleLogger, Logger } from '@nestjs/common';
import type { ClassRegistry } from '../../values/classes.js';
import { argumentsKey } from '../../values/keys/keys.js';
import { hiddenStateOf, parentOf } from '../../values/prototypes.js';
import { proxyOf } from './proxies.js';

type State = Map<string | symbol, unknown>;

/**
 * The instances of one class with default keys, which leave the instance out. Several may share entries only while each
 * has the fields that the first had when the second was met. A lone instance is never looked into.
 */
export class SharedInstances {
  private first: object | undefined;
  /** What each instance must hold, once there are two. */
  private expected: State | undefined;
  /** The fields in which each has an object of its own, with the text of its data. */
  private readonly texts = new Map<string | symbol, string>();
  private difference: string | undefined;

  constructor(private readonly classes: ClassRegistry) {}

  /** How the class's instances differ, if this one or an earlier one does. It shows nothing of what a field holds. */
  differenceWith(self: object): string | undefined {
    return self === this.first && !this.expected ? undefined : (this.difference ??= this.compare(self));
  }

  private compare(self: object): string | undefined {
    const first = (this.first ??= self);
    if (!this.expected && (proxyOf(self) ?? self) === (proxyOf(first) ?? first)) return undefined;
    if (!this.expected && hiddenStateOf(parentOf(self)!)) return 'may differ in their private state';
    const expected = (this.expected ??= stateOf(first));
    const state = stateOf(self);
    const name = [...expected.keys(), ...state.keys()].find(
      (one) => !this.fits(one, state.get(one), expected.get(one)),
    );
    return name === undefined ? undefined : `differ in their field ${JSON.stringify(String(name))}`;
  }

  /** Data may be equal. Anything else, such as a client or a function, must be the very same. */
  private fits(name: string | symbol, value: unknown, expected: unknown): boolean {
    const { texts } = this;
    if (!texts.has(name) && Object.is(value, expected)) return true;
    try {
      if (!texts.has(name)) texts.set(name, this.textOf(expected));
      return texts.get(name) === this.textOf(value);
    } catch {
      return false;
    }
  }

  private textOf(data: unknown): string {
    const orders: string[] = [];
    return argumentsKey('', [data], this.classes, orders) + orders.join();
  }
}

/** A logger changes as it is used, and no result depends on it. */
function stateOf(instance: object): State {
  const state: State = new Map();
  for (const name of Reflect.ownKeys(instance)) {
    const value: unknown = Object.getOwnPropertyDescriptor(instance, name)?.value;
    if (!(value instanceof Logger || value instanceof ConsoleLogger || value === proxyOf(instance)))
      state.set(name, value);
  }
  return state;
}
