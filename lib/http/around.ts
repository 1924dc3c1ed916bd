import type { CallHandler, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { InterceptorsConsumer } from '@nestjs/core/interceptors/interceptors-consumer.js';
import { isObservable, Observable, type Observer, tap } from 'rxjs';
import { deferContextReads } from '../index.js';
import type { Messages } from '../reads/inputs.js';
import { RequestReads } from '../reads/request-reads.js';

type Intercept = (interceptors: NestInterceptor[], args: unknown[], ...rest: unknown[]) => Promise<unknown>;

const readsOfRequests = new WeakMap<object, RequestReads>();
/** By handler, whether any of its responses has needed the way in to be watched. Absent until one has told. */
const needsOfHandlers = new WeakMap<object, boolean>();
const handlersOfReads = new WeakMap<RequestReads, object>();
let isInstalled = false;

/** What the interceptors around the cache have read of a request, if there are any. */
export const readsAround = (request: object): RequestReads | undefined => readsOfRequests.get(request);

/**
 * Has the interceptors around a cached route watched. They read the request before the cache is reached, and what they
 * make of the body is stored. Nest has no hook before the first of them, so this wraps the method that runs the chain.
 */
export function watchInterceptorsAround(isCache: (interceptor: object) => boolean): void {
  if (isInstalled) return;
  isInstalled = true;
  const consumer = InterceptorsConsumer.prototype as unknown as { intercept: Intercept };
  const { intercept } = consumer;
  consumer.intercept = function (interceptors, args, instance, handler, next, type) {
    const place = type === 'http' && interceptors ? interceptors.findLastIndex(isCache) : -1;
    if (place < 1 || !isRead(args[0])) return intercept.call(this, interceptors, args, instance, handler, next, type);

    const [request, response] = args as [Messages['request'], Messages['response']];
    readsAround(request)?.stop();
    const reads = new RequestReads({ request, response }, needsOfHandlers.get(handler as object) ?? true);
    handlersOfReads.set(reads, handler as object);
    readsOfRequests.set(request, reads);
    const chain = interceptors.map((one, index) => (index < place && !isCache(one) ? watched(one, reads) : one));
    const leaving = { next: (value: unknown) => reads.handOver(value), complete: () => reads.leave() };
    return intercept
      .call(this, chain, args, instance, handler, next, type)
      .then((result) => (isObservable(result) ? result.pipe(tap(leaving)) : result));
  };
}

/**
 * Watching costs more than the rest of a hit, and is in vain where no interceptor both asks for the request and changes
 * the body. So it ends with the first response that says so, and begins again for good with any that says otherwise.
 */
export function noteNeed(reads: RequestReads, needsWayIn: boolean): void {
  const handler = handlersOfReads.get(reads)!;
  if (needsWayIn || !needsOfHandlers.has(handler)) needsOfHandlers.set(handler, needsWayIn);
}

/** Runs a step of the cache's own, whose reads are no interceptor's. */
export function quietly<T>({ around }: { readonly around: RequestReads | undefined }, step: () => T): T {
  return around ? around.quietly(step) : step();
}

function isRead(request: unknown): boolean {
  const { method } = request as { method?: string };
  return method === 'GET' || method === 'HEAD';
}

function watched(interceptor: NestInterceptor, reads: RequestReads): NestInterceptor {
  const reader = reads.readerFor(interceptor);
  const takeTurn = (): void => reads.turnTo(reader);
  const asOwn = <T>(work: () => T): T => deferContextReads((count) => reads.onContextRead(reader, count), work);
  const subscribedAsOwn = (result: Observable<unknown>): Observable<unknown> =>
    isObservable(result) ? new Observable((subscriber) => asOwn(() => result.subscribe(subscriber))) : result;
  return {
    intercept(context: ExecutionContext, next: CallHandler<unknown>) {
      observeOnUse(context, reads);
      takeTurn();
      const turns = { next: (value: unknown) => reads.handOver(value, reader), error: takeTurn, complete: takeTurn };
      const handle = (): Observable<unknown> => {
        const inner = deferContextReads(undefined, () => next.handle()).pipe(tap(turns));
        return new Observable((subscriber) => {
          const observer: Observer<unknown> = {
            next: (value) => asOwn(() => subscriber.next(value)),
            error: (error) => asOwn(() => subscriber.error(error)),
            complete: () => asOwn(() => subscriber.complete()),
          };
          subscriber.add(deferContextReads(undefined, () => inner.subscribe(observer)));
          reads.goOnBeside(reader);
        });
      };
      const result = asOwn(() => interceptor.intercept(context, { handle }));
      return isObservable(result) ? subscribedAsOwn(result) : Promise.resolve(result).then(subscribedAsOwn);
    },
  };
}

/** Many interceptors never ask for the request, and a hit need not pay for watching them. */
function observeOnUse(context: ExecutionContext, reads: RequestReads): void {
  if (Object.hasOwn(context, 'getArgs')) return;
  const args = context.getArgs<unknown[]>();
  context.getArgs = <T>() => (reads.onUse(), args as T);
  context.getArgByIndex = <T>(index: number) => (reads.onUse(), args[index] as T);
}

/** A context's request and response, for the cache's own use. */
export function messagesOf<Args extends unknown[]>(context: ExecutionContext): Args {
  return (Object.getPrototypeOf(context) as ExecutionContext).getArgs.call(context) as Args;
}
