import { LRUCache } from 'lru-cache';
import type { Policy } from '../../policy/policy.js';
import type { Timers } from '../../support/timers.js';
import type { EngineSettings } from '../common/settings.js';
import { Gauge } from './gauge.js';
import { Lane, type Ticket } from './lane.js';
import { SLOW, towards } from './limit.js';
import { FEW } from './tally.js';

/** The least recently used of more names begin again at their first limit. */
const MAX_NAMES = 1000;
/** No origin is overloaded by so few loads in all. */
const SHARED_FLOOR = 8;
/** Times this short say more about the event loop than about the origin. */
const SLACK = 5;
/** While loads queue, the running ones are looked at this often. */
const TICK = 250;
/** The origin is saturated once loads have queued for so long with no limit doubling. */
const SATURATED_AFTER = 1000;
/** For so long after a cut, the origin is taken to be full. */
const FULL_FOR = 60_000;
const LOG_INTERVAL = 60_000;

export type Fault = 'timeout' | 'error';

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
  private readonly shared = new Gauge<Ticket>(SHARED_FLOOR);
  /** The lanes that have a queue. */
  private readonly waiting = new Set<Lane>();
  /** What loads of any name take while they are few. */
  private usual: number | undefined;
  /** What they have taken of late. */
  private recent: number | undefined;
  private seq = 0;
  private stopTicking: (() => void) | undefined;
  private cutAt = -Infinity;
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

  /** Whether a load that nobody waits for could start now, with no load of any name waiting. */
  hasRoomToSpare(policy: Policy): boolean {
    return this.waiting.size === 0 && this.hasRoom(policy);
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
    const now = this.timers.now();
    const limit = (lane.fixedLimit = fixedLimitOf(policy));
    const seq = ++this.seq;
    const { timeout } = policy;
    const ticket: Ticket = { lane, limit, timeout, onAdmit, demand, seq, index: -1, admittedAt: undefined, crowd: 0 };
    if (lane.queue.size === 0) {
      lane.gauge.forgetIfIdle(now);
      this.shared.forgetIfIdle(now);
      if (this.mayAdmit(lane, limit)) return this.admit(ticket, now);
      lane.heldSince = now;
    }
    lane.queue.add(ticket);
    this.waiting.add(lane);
    this.stopTicking ??= this.timers.after(TICK, this.tick, false);
    return ticket;
  }

  /** `time` is what the load took, if it has run to its end. */
  leave(ticket: Ticket, time?: number, fault?: Fault): void {
    const { lane } = ticket;
    if (ticket.index >= 0) this.dequeue(ticket);
    if (lane.isAuto && time !== undefined) this.measure(ticket, time + SLACK, fault);
    else this.remove(ticket);
    if (lane.isAuto) this.review(lane);
    if (this.waiting.size > 0) this.dispatch();
  }

  /** For a load that has queued for its `timeout`. It is not to fail only because a limit is still growing. */
  admitIfHealthy(ticket: Ticket): boolean {
    const { isAuto, gauge, recent = Infinity, usual = 0 } = ticket.lane;
    const now = this.timers.now();
    const isQuick = now - gauge.lastEndAt <= ticket.timeout && recent <= SLOW * usual;
    if (!isAuto || !isQuick || now - this.cutAt < FULL_FOR) return false;
    this.dequeue(ticket);
    this.admit(ticket, now);
    return true;
  }

  /** If no load of its name has ended since this one began, the origin hangs, and more loads would only pile up there. */
  onTimeout({ lane, admittedAt }: Ticket, timeout: number): void {
    const { gauge } = lane;
    if (!lane.isAuto || admittedAt === undefined || gauge.lastEndAt > admittedAt) return;
    lane.isHung = true;
    lane.usual ??= timeout;
    gauge.resize(gauge.floor);
  }

  /** The shared limit holds back neither a name that is nearly alone, nor the first few loads beside such a name. */
  private mayAdmit(lane: Lane, limit: number): boolean {
    const { shared } = this;
    if (!lane.hasRoom(limit)) return false;
    return !lane.isAuto || shared.hasRoom || this.isAlone(lane) || this.isAlone(shared.oldest!.lane);
  }

  private isAlone({ gauge }: Lane): boolean {
    return this.shared.running.size - gauge.running.size < gauge.floor;
  }

  private admit(ticket: Ticket, now: number): Ticket {
    const { shared } = this;
    const { lane } = ticket;
    ticket.admittedAt = now;
    ticket.seq = ++this.seq;
    ticket.crowd = shared.running.size;
    lane.gauge.add(ticket, now);
    if (lane.isAuto) {
      // What one name has earned is not to shut the others out.
      if (!shared.hasRoom && this.isAlone(lane)) shared.widen();
      shared.add(ticket, now);
    }
    ticket.onAdmit();
    return ticket;
  }

  private remove(ticket: Ticket): void {
    ticket.lane.gauge.running.delete(ticket);
    this.shared.running.delete(ticket);
  }

  private measure(ticket: Ticket, time: number, fault: Fault | undefined): void {
    const { lane, crowd } = ticket;
    const now = this.timers.now();
    this.recent = towards(time, this.recent);
    lane.isHung &&= fault === 'timeout';
    lane.recent = towards(time, lane.recent);
    const hasTimedOut = fault === 'timeout';
    const hasFailedSlowly = fault === 'error' && time >= SLOW * (lane.usual ?? Infinity);
    // No crowd can explain such a time, so the name itself has become slower.
    if (!fault && time > lane.usual! * Math.max(crowd, FEW)) lane.usual = undefined;
    if (crowd < FEW && !this.shared.limit.cutFor) {
      this.usual = towards(time, this.usual);
      lane.usual = towards(time, lane.usual);
    }
    // A name that is first seen in a crowd is taken to be like the others, as far as the crowd can explain its time.
    lane.usual ??= Math.max(this.usual ?? 0, (time * FEW) / Math.max(crowd, FEW));
    lane.gauge.end(ticket, { time, unit: 1, hasTimedOut, hasFailedSlowly }, now);
    // An overdue load says nothing of other names.
    if (this.shared.running.has(ticket))
      this.shared.end(ticket, { time, unit: lane.usual, hasTimedOut, hasFailedSlowly }, now);
    this.dropOverdue(lane, now);
  }

  private dispatch(): void {
    for (;;) {
      let next: Ticket | undefined;
      for (const lane of this.waiting) {
        const first = lane.queue.first!;
        if (!this.mayAdmit(lane, first.limit)) continue;
        if (!next || this.claimOf(first) > this.claimOf(next)) next = first;
      }
      if (!next) return;
      this.dequeue(next);
      this.admit(next, this.timers.now());
    }
  }

  /** Among names, callers count against the time that a name's loads take up, so a slow origin leaves room for a quick one. */
  private claimOf({ lane, demand }: Ticket): number {
    return demand / ((lane.gauge.running.size + 1) * (lane.usual ?? this.usual ?? 1));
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
    const [own, all] = [gauge.limit.size, shared.limit.size];
    // Not in a crowd: 1. names slow each other down; 2. each takes that for its usual time; 3. the shared limit grows.
    const isCrowded = shared.limit.cutFor !== undefined || (this.waiting.size > 0 && !this.isAlone(lane));
    if (gauge.review(lane.queue.size > 0) && !isCrowded) lane.usual = gauge.limit.usual;
    const wasCutting = shared.limit.cutFor !== undefined;
    if (shared.review(this.waiting.size > 0) && wasCutting && !shared.limit.cutFor) this.forgetOutdatedTimes();
    if (gauge.limit.cutFor ?? shared.limit.cutFor) this.cutAt = this.timers.now();
    if (gauge.limit.size >= 2 * own) lane.heldSince = this.timers.now();
    if (shared.limit.size >= 2 * all) this.holdAnew(this.waiting);
  }

  /** Cuts have shown that the names are slower than they were. Learned one by one, that would look like a gain of room. */
  private forgetOutdatedTimes(): void {
    const { shared } = this;
    if (shared.limit.usual! < SLOW) return;
    for (const lane of this.autoLanes.values()) lane.usual = undefined;
    this.usual = this.recent;
    shared.limit = { ...shared.limit, usual: 1 };
  }

  private holdAnew(lanes: Iterable<Lane>): void {
    for (const lane of lanes) lane.heldSince = this.timers.now();
  }

  private dropOverdue(lane: Lane, now: number): void {
    for (const ticket of lane.gauge.running) {
      if (!lane.isOverdue(ticket, this.shared.movedAt, now)) return;
      this.remove(ticket);
    }
  }

  private readonly tick = (): void => {
    const { shared } = this;
    const now = this.timers.now();
    this.stopTicking = this.timers.after(TICK, this.tick, false);
    for (const lane of new Set(Array.from(shared.running, ({ lane }) => lane))) this.dropOverdue(lane, now);
    // Until a first load has ended there is nothing to go by, and a burst of slow loads is not to wait for that.
    const unknown = [...this.waiting].filter((lane) => lane.isAuto && lane.usual === undefined);
    for (const { gauge } of unknown) if (gauge.isStalled(now)) gauge.widen();
    if (unknown.length > 0 && shared.isStalled(now)) shared.widen();
    this.holdAnew(unknown);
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
