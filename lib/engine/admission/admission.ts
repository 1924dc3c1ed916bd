import { LRUCache } from 'lru-cache';
import type { Policy } from '../../policy/policy.js';
import type { Timers } from '../../support/timers.js';
import type { EngineSettings } from '../common/settings.js';
import { Gauge } from './gauge.js';
import { goesBefore, Lane, type Ticket } from './lane.js';

/** The least recently used of more names begin again at their first limit. */
const MAX_NAMES = 1000;
/** No origin is overloaded by so few loads in all. */
const SHARED_FLOOR = 8;
/** Times this short say more about the event loop than about the origin. */
const SLACK = 5;
/** While loads queue, the running ones are looked at this often. */
const TICK = 500;
/** The origin is saturated once loads have queued for so long with no limit rising. */
const SATURATED_AFTER = 1000;
const LOG_INTERVAL = 60_000;

/** What a name's loads are held to, and how many wait. */
export interface AdmissionState {
  readonly limit: number;
  readonly queued: number;
}

/**
 * G11: lets no more loads run than the origin can answer. Each name has a limit. Automatic ones are also under one limit
 * that they share, for they may well share a pool, and fifty names would swamp that even at their lowest.
 */
export class Admission {
  private readonly autoLanes = new LRUCache<string, Lane>({ max: MAX_NAMES });
  private readonly fixedLanes = new LRUCache<string, Lane>({ max: MAX_NAMES });
  /** Its times are multiples of each name's usual time. */
  private readonly shared = new Gauge<Ticket>(SHARED_FLOOR, 1);
  /** The lanes that have a queue. */
  private readonly waiting = new Set<Lane>();
  private seq = 0;
  private stopTicking: (() => void) | undefined;
  private saturatedAt = -Infinity;

  constructor(
    private readonly timers: Timers,
    private readonly settings: Pick<EngineSettings, 'logger' | 'hasAutoLimits'>,
  ) {}

  /** `undefined` if the policy's loads have no limit. */
  laneOf(policy: Policy): Lane | undefined {
    const isAuto = fixedLimitOf(policy) === Infinity;
    if (isAuto && (policy.maxConcurrentLoads === false || !this.settings.hasAutoLimits)) return undefined;
    const lanes = isAuto ? this.autoLanes : this.fixedLanes;
    let lane = lanes.get(policy.name);
    if (!lane) lanes.set(policy.name, (lane = new Lane(policy.name, isAuto)));
    return lane;
  }

  /** Whether a load could start now. */
  hasRoom(policy: Policy): boolean {
    const lane = this.laneOf(policy);
    return !lane || (lane.queue.size === 0 && this.mayAdmit(lane, fixedLimitOf(policy)));
  }

  isSaturated(policy: Policy): boolean {
    return this.waiting.size > 0 && this.laneOf(policy)?.isSaturated === true;
  }

  stateOf(name: string): AdmissionState | undefined {
    const [auto, fixed] = [this.autoLanes.peek(name), this.fixedLanes.peek(name)];
    const limit = fixed?.fixedLimit ?? (auto && Math.min(auto.gauge.limit.size, this.shared.limit.size));
    return limit === undefined ? undefined : { limit, queued: (auto?.queue.size ?? 0) + (fixed?.queue.size ?? 0) };
  }

  /** Calls `onAdmit` at once if there is room. The ticket must be handed to `leave` in any case. */
  enter(lane: Lane, policy: Policy, demand: number, onAdmit: () => void): Ticket {
    const limit = (lane.fixedLimit = fixedLimitOf(policy));
    const ticket: Ticket = { lane, limit, onAdmit, demand, seq: ++this.seq, index: -1, admittedAt: undefined };
    if (lane.queue.size === 0 && this.mayAdmit(lane, limit)) return this.admit(ticket);
    if (lane.queue.size === 0) lane.heldSince = this.timers.now();
    lane.queue.add(ticket);
    this.waiting.add(lane);
    this.stopTicking ??= this.timers.after(TICK, this.tick);
    return ticket;
  }

  /** `time` is what the load took, if it has run to its end. */
  leave(ticket: Ticket, time?: number, hasTimedOut = false): void {
    const { lane } = ticket;
    const { gauge } = lane;
    if (ticket.index >= 0) this.dequeue(ticket);
    const isOverdue = !gauge.running.delete(ticket);
    this.shared.running.delete(ticket);
    if (lane.isAuto && time !== undefined) {
      const now = this.timers.now();
      const sample = { time: time + SLACK, weight: 1, hasTimedOut };
      gauge.record(ticket, sample, isOverdue, now);
      const usual = lane.usual ?? (lane.firstTime = sample.time);
      // One name's stall says nothing of the others.
      if (!isOverdue) this.shared.record(ticket, { ...sample, weight: usual }, false, now);
      this.dropOverdue(gauge, now);
    }
    if (lane.isAuto) this.review(lane);
    if (this.waiting.size > 0) this.dispatch();
  }

  /** If no load of its name has ended since this one began, the origin hangs, and more loads would only pile up there. */
  onTimeout({ lane, admittedAt }: Ticket, timeout: number): void {
    const { gauge } = lane;
    if (!lane.isAuto || admittedAt === undefined || gauge.lastEndAt > admittedAt) return;
    lane.firstTime ??= timeout;
    gauge.setLimit({ size: gauge.floor, usual: gauge.limit.usual });
  }

  private mayAdmit(lane: Lane, limit: number): boolean {
    return lane.hasRoom(limit) && (!lane.isAuto || this.shared.hasRoom);
  }

  private admit(ticket: Ticket): Ticket {
    const now = (ticket.admittedAt = this.timers.now());
    ticket.seq = ++this.seq;
    ticket.lane.gauge.add(ticket, now);
    if (ticket.lane.isAuto) this.shared.add(ticket, now);
    ticket.onAdmit();
    return ticket;
  }

  /** A free slot goes to the name that has the fewest, so that a slow origin leaves room for a quick one. */
  private dispatch(): void {
    for (;;) {
      let next: Ticket | undefined;
      for (const lane of this.waiting) {
        const first = lane.queue.first!;
        if (!this.mayAdmit(lane, first.limit)) continue;
        const lead = next ? next.lane.gauge.running.size - lane.gauge.running.size : 1;
        if (lead > 0 || (lead === 0 && goesBefore(first, next!))) next = first;
      }
      if (!next) return;
      this.dequeue(next);
      this.admit(next);
    }
  }

  private dequeue(ticket: Ticket): void {
    const { lane } = ticket;
    lane.queue.remove(ticket);
    if (lane.queue.size > 0) return;
    lane.isSaturated = false;
    this.waiting.delete(lane);
    if (this.waiting.size > 0) return;
    this.stopTicking?.();
    this.stopTicking = undefined;
  }

  private review(lane: Lane): void {
    const { shared } = this;
    const { gauge } = lane;
    const sizes = gauge.limit.size + shared.limit.size;
    const others = shared.running.size - gauge.running.size;
    gauge.review(lane.queue.size > 0, others > gauge.floor && shared.running.size + 1 >= shared.limit.size);
    shared.review(this.waiting.size > 0, false);
    if (gauge.limit.size + shared.limit.size > sizes) lane.heldSince = this.timers.now();
  }

  private dropOverdue({ running }: Gauge<Ticket>, now: number): void {
    for (const ticket of running) {
      if (!ticket.lane.isOverdue(ticket, now)) return;
      running.delete(ticket);
      this.shared.running.delete(ticket);
    }
  }

  private readonly tick = (): void => {
    const { shared } = this;
    const now = this.timers.now();
    this.stopTicking = this.timers.after(TICK, this.tick);
    for (const lane of new Set(Array.from(shared.running, ({ lane }) => lane))) this.dropOverdue(lane.gauge, now);
    // Until a first load has ended there is nothing to go by, and a burst of slow loads is not to wait for that.
    const unknown = [...this.waiting].filter((lane) => lane.isAuto && lane.usual === undefined);
    const isStalled = unknown.length > 0 && now - shared.lastEndAt >= TICK;
    for (const gauge of [...unknown.map((lane) => lane.gauge), ...(isStalled ? [shared] : [])]) {
      if (!gauge.hasRoom) gauge.limit = { ...gauge.limit, size: 2 * gauge.limit.size };
    }
    if (isStalled) for (const lane of unknown) lane.heldSince = now;
    this.dispatch();
    for (const lane of this.waiting) if (now - lane.heldSince >= SATURATED_AFTER) this.noteSaturated(lane, now);
  };

  private noteSaturated(lane: Lane, now: number): void {
    lane.isSaturated = true;
    if (now - this.saturatedAt > LOG_INTERVAL) {
      const { limit, queued } = this.stateOf(lane.name) ?? { limit: 0, queued: lane.queue.size };
      this.settings.logger.warn(
        `The origin is saturated, so loads are queuing: ${JSON.stringify(lane.name)} has ${queued} waiting, at a limit ` +
          `of ${limit}. Those with the most callers go first.`,
      );
    }
    this.saturatedAt = now;
  }
}

/** `Infinity` if it sets none. */
function fixedLimitOf({ maxConcurrentLoads, maxFleetLoads = Infinity }: Policy): number {
  return typeof maxConcurrentLoads === 'number' ? Math.min(maxConcurrentLoads, maxFleetLoads) : maxFleetLoads;
}
