import { LoadTimeoutError } from '../../errors.js';
import type { Policy } from '../../policy/policy.js';
import { Deferred } from '../../support/deferred.js';
import type { Timers } from '../../support/timers.js';
import type { Place } from '../scope/load-scope.js';
import type { Admission, Fault } from './admission.js';
import type { Lane, Ticket } from './lane.js';
import type { Permits } from './permits.js';

/** Where slots and permits come from. */
export interface Gates {
  readonly admission: Admission;
  readonly permits: Permits;
  readonly timers: Timers;
}

/** One load's place among those of its name: in this process, and with a permit in the fleet. */
export class Slot implements Place {
  /** Missing if it was admitted at once. Rejects once it has waited for its `timeout`. */
  readonly admitted: Promise<void> | undefined;
  /** How many callers wait for it, themselves or through other loads. */
  demand = 0;
  private readonly deadline: number;
  private ticket: Ticket | undefined = undefined;
  private leavePermits: (() => void) | undefined = undefined;
  private permitted: Promise<void> | undefined = undefined;
  /** The wait that is under way, for the one or the other. */
  private waiting: { readonly ended: Deferred<void>; readonly cancelTimeout?: () => void } | undefined = undefined;
  /** The slots of the loads that it waits for, and how much of its demand they have been told of. */
  private nested: Set<Place> | undefined = undefined;
  private demandTold = 0;
  /** The nested calls that it waits for; `Infinity` once it is released. */
  private pauses = 0;
  /** Its own time, without those waits; and since when that runs. */
  private time: number | undefined = undefined;
  private since: number | undefined = undefined;
  private fault: Fault | undefined = undefined;

  constructor(
    private readonly policy: Policy,
    private readonly lane: Lane,
    private readonly gates: Gates,
  ) {
    this.deadline = gates.timers.now() + policy.timeout;
    this.admitted = this.takeSlot(0, this.deadline);
  }

  /** A permit has what its slot has left of the `timeout`. */
  permit(): Promise<void> | undefined {
    return (this.permitted ??= this.takePermit(this.deadline));
  }

  addDemand(callers: number): void {
    const { ticket } = this;
    this.demand += callers;
    if (ticket && ticket.index >= 0) {
      ticket.demand += callers;
      this.lane.queue.raise(ticket);
    }
    // Only as it doubles, or each caller of a page would visit all its parts.
    if (this.demand < 2 * this.demandTold) return;
    const untold = this.demand - this.demandTold;
    this.demandTold = this.demand;
    for (const slot of this.nested ?? []) slot.addDemand(untold);
  }

  /** A part is wanted by all who wait for its page. */
  shareDemandWith(nested: Place): void {
    if (this.pauses === Infinity || this.nested?.has(nested)) return;
    (this.nested ??= new Set()).add(nested);
    nested.addDemand(this.demandTold);
  }

  /** Its loader starts. */
  start(): void {
    this.time = 0;
    this.since = this.gates.timers.now();
  }

  /** While it waits for nested loads it has no ticket, and their slowness says nothing of its own name. */
  timeOut(): void {
    if (!this.ticket) return;
    this.fault = 'timeout';
    this.gates.admission.onTimeout(this.ticket, this.policy.timeout);
  }

  fail(): void {
    this.fault = 'error';
  }

  pause(): void {
    if (this.pauses++ === 0) this.giveUp(false);
  }

  /** It goes before the loads that have not begun. Its own `timeout` bounds its callers' wait. */
  resume(): Promise<void> | undefined {
    if (--this.pauses > 0) return undefined;
    const admitted = this.takeSlot(Infinity);
    const { ticket } = this;
    const goOn = (): Promise<void> | undefined => {
      if (this.ticket !== ticket) return undefined;
      this.since = this.gates.timers.now();
      return this.takePermit();
    };
    return admitted ? admitted.then(goOn) : goOn();
  }

  release(): void {
    this.pauses = Infinity;
    this.nested = undefined;
    this.giveUp(true);
  }

  private giveUp(isDone: boolean): void {
    const { ticket, leavePermits, since } = this;
    if (since !== undefined) this.time! += this.gates.timers.now() - since;
    this.ticket = this.leavePermits = this.since = undefined;
    this.endWait();
    leavePermits?.();
    if (ticket) this.gates.admission.leave(ticket, isDone && since !== undefined ? this.time : undefined, this.fault);
  }

  private takeSlot(demand: number, deadline?: number): Promise<void> | undefined {
    this.ticket = this.gates.admission.enter(this.lane, this.policy, demand, this.endWait);
    return this.ticket.admittedAt === undefined ? this.wait(deadline) : undefined;
  }

  private takePermit(deadline?: number): Promise<void> | undefined {
    const { name, maxFleetLoads } = this.policy;
    if (maxFleetLoads === undefined) return undefined;
    this.leavePermits = this.gates.permits.acquire(name, maxFleetLoads, this.endWait);
    return this.wait(deadline);
  }

  private wait(deadline: number | undefined): Promise<void> {
    const { timers } = this.gates;
    const ended = new Deferred<void>();
    const fail = (): void => {
      if (this.ticket!.index >= 0 && this.gates.admission.admitIfHealthy(this.ticket!)) return;
      ended.reject(new LoadTimeoutError(this.policy.name, this.policy.timeout, true));
      this.giveUp(false);
    };
    const cancelTimeout = deadline === undefined ? undefined : timers.after(Math.max(deadline - timers.now(), 0), fail);
    this.waiting = { ended, cancelTimeout };
    return ended.promise;
  }

  private readonly endWait = (): void => {
    this.waiting?.cancelTimeout?.();
    this.waiting?.ended.resolve();
    this.waiting = undefined;
  };
}
