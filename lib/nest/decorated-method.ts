import { isObservable, type Observable, throwError } from 'rxjs';
import { invalidOption } from '../policy/checks.js';
import { linkInstancesOf } from './links.js';

/** A method that the decorators fit: one that returns a Promise or an Observable. */
export type AsyncMethod = (...args: never) => PromiseLike<unknown> | Observable<unknown>;

/** What a method resolves to, or emits. */
export type ResultOf<Method extends AsyncMethod> =
  ReturnType<Method> extends Observable<infer Value> ? Value : Awaited<ReturnType<Method>>;

/** What `Cached()` and `CacheEvict()` give. Their options' types are inferred from the method it is put on. */
export interface CacheDecorator<This, Method> {
  /** Never called. TypeScript compares overloads loosely, so that this fits `applyDecorators` and `MethodDecorator`. */
  (target: never, property: never, descriptor: never): void;
  /** The method must return a Promise or an Observable. */
  (target: This | object, property: string | symbol, descriptor: TypedPropertyDescriptor<Method>): void;
}

type AnyMethod = (this: unknown, ...args: unknown[]) => unknown;

/** A method that a decorator is being put on. */
export class DecoratedMethod {
  readonly prototype: object;
  /** The method as it was, with the decorators below this one. */
  readonly original: AnyMethod;
  /** Names the decorator and the method in errors. */
  readonly where: string;
  /** Known only where the return type is written out, and compiled with `emitDecoratorMetadata`. */
  readonly returnsObservable: boolean;

  constructor(
    decorator: string,
    target: unknown,
    readonly property: string | symbol,
    private readonly descriptor: PropertyDescriptor | undefined,
  ) {
    if (typeof target !== 'object' || target === null || typeof descriptor?.value !== 'function') {
      throw invalidOption(`@${decorator} on ${String(property ?? 'a class')}`, 'it fits instance methods only.');
    }
    this.prototype = target;
    this.original = descriptor.value as AnyMethod;
    this.where = `@${decorator} on ${target.constructor.name}.${String(property)}`;
    const returnType = Reflect.getOwnMetadata('design:returntype', target, property) as
      { prototype?: unknown } | undefined;
    this.returnsObservable = isObservable(returnType?.prototype);
  }

  /** Keeps the name and the metadata, by which Nest finds a route, a guard or a resolver. */
  replaceWith(wrapper: AnyMethod): void {
    const { original } = this;
    for (const key of Reflect.getOwnMetadataKeys(original) as unknown[]) {
      Reflect.defineMetadata(key, Reflect.getOwnMetadata(key, original), wrapper);
    }
    Object.defineProperties(wrapper, { name: { value: original.name }, length: { value: original.length } });
    this.descriptor!.value = wrapper;
    linkInstancesOf(this.prototype);
  }

  /** An error in the form that the method's callers expect. */
  fail(error: unknown): unknown {
    return this.returnsObservable ? throwError(() => error) : Promise.reject(error);
  }
}
