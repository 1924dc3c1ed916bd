import { invalid } from './options.js';

type Method = (...args: unknown[]) => unknown;

/** Puts `around` in front of a method for good. `run` makes the call that was meant. */
export function wrap<Self>(
  target: object,
  name: string,
  around: (self: Self, args: unknown[], run: () => unknown) => unknown,
): void {
  const methods = target as Record<string, Method | undefined>;
  const original = methods[name];
  if (!original) throw invalid(`this release of Mongoose or its driver has no "${name}" to hook. Use Mongoose 8 or 9.`);
  methods[name] = function (this: Self, ...args) {
    return around(this, args, () => original.apply(this, args));
  };
}
