/** Runs in a method's place. `proceed` makes the call that was meant, with `args` as they then are. */
export type Around<Self, Args = unknown[], Result = unknown> = (
  self: Self,
  args: Args,
  proceed: () => Result,
) => Result;

export type Unhook = () => unknown;

type InternalsHook = <Self>(owner: object, name: string, around: Around<Self>) => Unhook;

/** Puts `around` in front of a method, of one object or of a prototype. */
export function hook<Name extends string, Owner extends Record<Name, (...args: never[]) => unknown>, Self>(
  owner: Owner,
  name: Name,
  around: Around<Self, Parameters<Owner[Name]>, ReturnType<Owner[Name]>>,
): Unhook {
  type Result = ReturnType<Owner[Name]>;
  const original = owner[name];
  let isHooked = true;
  function hooked(this: Self, ...args: Parameters<Owner[Name]>): Result {
    const proceed = (): Result => original.apply(this, args) as Result;
    return isHooked ? around(this, args, proceed) : proceed();
  }
  Reflect.set(owner, name, hooked);
  return () => {
    isHooked = false;
    // Otherwise it has been hooked in turn, and must stay to pass calls on.
    if (owner[name] === hooked) Reflect.set(owner, name, original);
  };
}

/** Runs them all at once, from the last to the first, and empties the list. Resolves once each has ended. */
export async function unhookAll(unhooks: Unhook[]): Promise<void> {
  const lastFirst = unhooks.splice(0).reverse();
  await Promise.all(lastFirst.map((unhook) => unhook()));
}

/** Gives a `hook` for the methods that a library's types leave out. It throws what `missing` makes of one that has gone. */
export function internalsHook(missing: (name: string) => Error): InternalsHook {
  return (owner, name, around) => {
    if (!Reflect.get(owner, name)) throw missing(name);
    return hook(owner as Record<string, (...args: unknown[]) => unknown>, name, around);
  };
}
