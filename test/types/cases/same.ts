type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

/** `typeOf(value).is<Type>()` compiles only if the type is exactly that one, so `any` doesn't pass for it. */
export declare function typeOf<Actual>(value: Actual): {
  is<Expected>(...mismatch: Same<Actual, Expected> extends true ? [] : [never]): string;
};

typeOf(1 as any).is<number>(); // error: Expected 1 arguments
