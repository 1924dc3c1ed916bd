import type { Address } from '../../policy/address.js';
import type { Policy } from '../../policy/policy.js';
import type { ContextReads } from './context-reads.js';
import { Dependencies } from './dependencies.js';
import type { LoadContext } from './load-context.js';
import type { Slot } from './slots.js';

/** One run of a loader, as the calls that it makes see it: from when it is first expected until it ends. */
export class RunningLoad {
  isRunning = true;
  /** The tracker of its cache, and what it has read of the context; set as it starts. */
  cache: object | undefined;
  reads: ContextReads | undefined;
  /** The key, if this is the method of a `@CachePut`. */
  putKey: string | undefined;
  /** What its loader has set. */
  ttl: number | undefined;
  context: LoadContext | undefined;
  /** For the calls that it makes: see `CacheRequest.mustOutlast`. */
  mustOutlast: number | undefined;
  /** Its place under `maxFleetLoads`, once it has asked for one. */
  permit: Slot | undefined;
  /** The transactions that it has begun and queried, and that have yet to end. */
  openTransactions = 0;
  readonly dependencies = new Dependencies();
  /** The entries that it loads. */
  readonly ids = new Set<string>();
  /** The loads that wait for it, having started or joined it; and those that it waits for. */
  private parents: Set<RunningLoad> | undefined;
  private children: Set<RunningLoad> | undefined;
  private controller: AbortController | undefined;

  constructor(
    readonly address: Address,
    readonly policy: Policy,
    readonly slot: Slot | undefined,
  ) {}

  /** Made only when asked for: on Node 20 that costs several microseconds, and most loaders take none. */
  get signal(): AbortSignal {
    return (this.controller ??= new AbortController()).signal;
  }

  abort(reason: unknown): void {
    (this.controller ??= new AbortController()).abort(reason);
  }

  /** Whether this load, or one that waits for it, is loading `id`. */
  isLoading(id: string): boolean {
    return this.parents ? this.reach('parents').some(({ ids }) => ids.has(id)) : this.ids.has(id);
  }

  /** Whatever `child` needs a slot for may now borrow one from this load, or from those that wait for it. */
  waitFor(child: RunningLoad): void {
    if (!this.isRunning || !child.isRunning || this.children?.has(child)) return;
    (this.children ??= new Set()).add(child);
    (child.parents ??= new Set()).add(this);
    const lenders = this.reach('parents');
    for (const { slot, permit } of child.reach('children')) {
      for (const lender of lenders) {
        slot?.borrowFrom(lender.slot);
        permit?.borrowFrom(lender.permit);
      }
    }
  }

  /** The permits of the loads that wait for it. */
  permitsOfParents(): (Slot | undefined)[] {
    return this.reach('parents').map(({ permit }) => permit);
  }

  end(): void {
    this.reads?.end();
    this.isRunning = false;
    this.dependencies.isPrivate ||= this.openTransactions > 0;
    this.permit?.release();
    this.slot?.release();
    for (const parent of this.parents ?? []) parent.children?.delete(this);
    for (const child of this.children ?? []) child.parents?.delete(this);
    // A timer that the loader has started keeps this, and is not to keep its values.
    this.parents = this.children = this.context = this.reads = undefined;
  }

  private reach(side: 'parents' | 'children'): RunningLoad[] {
    const reached = new Set<RunningLoad>([this]);
    for (const load of reached) for (const next of load[side] ?? []) reached.add(next);
    return [...reached];
  }
}
