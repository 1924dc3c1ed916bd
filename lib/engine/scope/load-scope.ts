import type { Address } from '../../policy/address.js';
import type { Policy } from '../../policy/policy.js';
import type { ContextReads } from './context-reads.js';
import { Dependencies } from './dependencies.js';
import type { LoadContext, LoadPurpose } from './load-context.js';

/** A load's place at the origin, which it gives up while it waits for other loads. */
export interface Place {
  addDemand(callers: number): void;
  shareDemandWith(nested: Place): void;
  pause(): void;
  resume(): Promise<void> | undefined;
}

/** What one run of a loader, and the calls that it makes, add to its load. It is sealed when the loader returns. */
export class LoadScope {
  isRunning = true;
  readonly dependencies = new Dependencies();
  /** The tracker of its cache, what it has read of the context, and what its loader was given: all set as it starts. */
  cache: object | undefined = undefined;
  reads: ContextReads | undefined = undefined;
  context: LoadContext | undefined = undefined;
  /** For the calls that it makes: see `CacheRequest.mustOutlast`. */
  mustOutlast: number | undefined = undefined;
  purpose: LoadPurpose | undefined = undefined;
  /** What its loader has set. */
  ttl: number | undefined = undefined;
  compareBy: ((value: unknown) => unknown) | undefined = undefined;
  /** The transactions that it has begun and queried, and that have yet to end. */
  openTransactions = 0;
  /** The entries that it loads, if those are more than its `address`. */
  ids: ReadonlySet<string> | undefined = undefined;
  /** The loads that wait for it. */
  private waiters: Set<LoadScope> | undefined = undefined;

  constructor(
    readonly address: Address,
    readonly policy: Policy,
    readonly place?: Place,
    /** The key, if this is the method of a `@CachePut`. */
    readonly putKey?: string,
  ) {}

  /** Whether it runs only to be compared with an entry. */
  get isCheck(): boolean {
    return this.purpose === 'verify' || this.purpose === 'compare';
  }

  addWaiter(load: LoadScope): void {
    if (this.isRunning) (this.waiters ??= new Set()).add(load);
  }

  /** Whether this load, or one that waits for it, is loading `id`. */
  isLoading(id: string): boolean {
    const reached = new Set<LoadScope>([this]);
    for (const { isRunning, ids, address, waiters = [] } of reached) {
      if (isRunning && (ids ? ids.has(id) : address.id === id)) return true;
      for (const waiter of waiters) reached.add(waiter);
    }
    return false;
  }

  /** Or else: 1. pages hold every slot; 2. each asks for a product; 3. no product could ever start. */
  waitFor<T>(nested: Promise<T>): Promise<T> {
    const { place } = this;
    place?.pause();
    return place ? nested.finally(() => place.resume()) : nested;
  }

  seal(): void {
    this.reads?.end();
    this.isRunning = false;
    this.dependencies.isPrivate ||= this.openTransactions > 0;
    // A timer that the loader has started keeps this, and is not to keep its values.
    this.waiters = this.context = this.reads = undefined;
  }
}
