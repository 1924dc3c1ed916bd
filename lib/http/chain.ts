import type { CallHandler } from '@nestjs/common';
import { EMPTY, type Observable, type Observer, type Subscriber, tap } from 'rxjs';

const handlersErrors = new WeakSet<object>();

/**
 * A request's way on to the handler, and back through the interceptors around the cache. Nest keeps the handler's value
 * for as long as either is held, and a load outlasts its request, so both are let go once the request has its answer.
 */
export class Chain implements Observer<unknown> {
  constructor(
    private inner: CallHandler<unknown> | undefined,
    private outer: Subscriber<unknown> | undefined,
  ) {
    this.onClose(() => (this.inner = this.outer = undefined));
  }

  /** Whether the interceptors around it take nothing more. */
  get closed(): boolean {
    return this.outer?.closed ?? true;
  }

  /** The interceptors inside, the pipes and the handler. */
  handle(): Observable<unknown> {
    return this.inner ? handleNoting(this.inner) : EMPTY;
  }

  /** Runs those, as if there were no cache. */
  forward(onError?: (error: unknown) => void): void {
    this.handle()
      .pipe(tap({ error: onError }))
      .subscribe(this.outer);
  }

  next(value: unknown): void {
    this.outer?.next(value);
  }

  error(error: unknown): void {
    this.outer?.error(error);
  }

  complete(): void {
    this.outer?.complete();
  }

  /** Runs the teardown at once if the chain is closed already. */
  onClose(teardown: () => unknown): void {
    if (this.outer) this.outer.add(teardown);
    else teardown();
  }
}

/** An `EmptyError` of the handler's own is for the app's filters. */
export function handleNoting(next: CallHandler<unknown>): Observable<unknown> {
  return next.handle().pipe(tap({ error: (error: unknown) => isEmptyError(error) && handlersErrors.add(error) }));
}

/** Whether it is Nest's error for a stream that the cache has ended without a value. */
export function isEmptyStream(error: unknown): boolean {
  return isEmptyError(error) && !handlersErrors.has(error);
}

/** By its name, for an app may have several copies of RxJS. */
function isEmptyError(error: unknown): error is Error {
  return (error as Error | null | undefined)?.name === 'EmptyError';
}
