import { AsyncResource } from 'node:async_hooks';
import type { CacheMode } from '../../policy/cache-policy.js';
import { invalidOption } from '../../policy/checks.js';
import { type Board, type Note, ORDERS } from '../../protocol/board.js';
import type { Message } from '../../protocol/message.js';
import { isSameOrder, type ModeOrder, noteOf, parseOrders, standing } from '../../protocol/orders.js';
import type { Timers } from '../../support/timers.js';
import type { Modes } from '../common/modes.js';
import type { EngineSettings } from '../common/settings.js';
import type { RollCall } from './roll-call.js';

/** Stands in for `local.maxLag` where there is no local tier. */
const DEFAULT_LAG = 5000;
/** How often a process that holds an override looks whether the store still has it, unless its backend does. */
const WATCH_INTERVAL = 2000;
/** Room for about a thousand names. Every busy process reads it all twice in `maxLag`. */
const MAX_BYTES = 64 * 1024;

/**
 * Keeps this process's modes in step with the calls of `setMode` anywhere in the fleet. It holds them as it does a local
 * copy: they are good for `maxLag` from when the store was last asked, and messages only speed that up. Whatever it knows
 * and the store lacks, as after a flush, it writes back.
 */
export class FleetModes {
  /** The calls that stand, oldest first. */
  orders: readonly ModeOrder[] = [];
  private readonly maxLag: number;
  private askAgainAt: number;
  private knownUntil = -Infinity;
  private asking: Promise<void> | undefined = undefined;
  /** The last call of `set`, for they take effect in their order. */
  private setting: Promise<unknown> = Promise.resolve();
  private stopWatching: (() => void) | undefined;
  private isClosed = false;

  constructor(
    /** With none, the store is this process's alone. */
    private readonly board: Board | undefined,
    private readonly modes: Modes,
    private readonly rollCall: RollCall,
    private readonly timers: Timers,
    private readonly settings: Pick<EngineSettings, 'local' | 'logger'>,
  ) {
    this.maxLag = settings.local ? settings.local.maxLag : DEFAULT_LAG;
    this.askAgainAt = board ? -Infinity : Infinity;
  }

  /** What a call must wait for before it goes by its mode; nothing, unless this process is new, was idle or was cut off. */
  untilKnown(now: number): Promise<void> | undefined {
    if (now >= this.askAgainAt) this.ask();
    return now < this.knownUntil ? undefined : this.asking;
  }

  onMessage(message: Message): void {
    if (!this.board) return;
    if (message.kind === 'board') this.ask();
    // Messages may have been missed.
    if (message.kind === 'health' || (message.kind === 'all' && !message.range)) {
      this.askAgainAt = this.knownUntil = -Infinity;
      this.asking = undefined;
    }
  }

  /** Rejects with a `CacheUnavailableError` unless the store has it. With no name it is for all. */
  set(mode: CacheMode | null, name?: string): Promise<void> {
    const setting = this.setting.then(() => this.store(mode, name));
    this.setting = setting.catch(() => {});
    return setting;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.stopWatching?.();
    await this.setting;
  }

  private async store(mode: CacheMode | null, name: string | undefined): Promise<void> {
    const { board } = this;
    const edit = (text: string | undefined, now: number): Note => {
      const stored = parseOrders(text);
      const earlier = standing([...this.orders, ...stored.modes]);
      // The store's clock may have been set back.
      const at = Math.max(Math.floor(now), (earlier.at(-1)?.at ?? 0) + 1);
      const note = noteOf({ ...stored, modes: standing([...earlier, { name, mode, at }]) });
      if (this.hasRoomFor(note)) return note;
      throw invalidOption('setMode', 'too many names have a mode of their own. A call with no name replaces them all.');
    };
    const text = board ? await board.update(ORDERS, edit) : edit(undefined, 0).text;
    this.learn(parseOrders(text).modes);
    // It is stored, and the others read it within `maxLag` anyway.
    await board?.announce().catch(() => {});
  }

  /** Bound, or its timers would run for ever in the context of the call that asked first. */
  private readonly ask: () => void = AsyncResource.bind(() => {
    if (this.isClosed) return;
    const askedAt = this.timers.now();
    this.askAgainAt = askedAt + this.maxLag / 2;
    const end = (): void => {
      if (this.asking === asking) this.knownUntil = askedAt + this.maxLag;
      this.watch();
    };
    // In an outage the last modes stand, and its end brings a message.
    const asking: Promise<void> = (this.asking = this.merge(this.board!).then(end, end));
  });

  private async merge(board: Board): Promise<void> {
    let isRestoring = false;
    await board.update(ORDERS, (text, now) => {
      const stored = parseOrders(text);
      this.learn(stored.modes);
      this.rollCall.onHeard(stored.rollCall, now);
      const note = areSame(this.orders, standing(stored.modes)) ? undefined : noteOf({ ...stored, modes: this.orders });
      isRestoring = note !== undefined && this.hasRoomFor(note);
      return isRestoring ? note : undefined;
    });
    // A process that has started since the loss knows nothing of them.
    if (isRestoring) await board.announce();
  }

  private learn(calls: readonly ModeOrder[]): void {
    const before = this.orders;
    const orders = standing([...before, ...calls]);
    if (areSame(before, orders)) return;
    this.orders = orders;
    const named = orders.flatMap(({ name, mode }) => (name === undefined ? [] : [[name, mode] as const]));
    this.modes.override({ all: orders.find(({ name }) => name === undefined)?.mode ?? null, byName: new Map(named) });
    const hadOverride = before.some(isOverride);
    for (const order of orders) {
      const isNews = (hadOverride || isOverride(order)) && !before.some((known) => isSameOrder(known, order));
      if (isNews) this.settings.logger.log(describeOrder(order));
    }
    this.watch();
  }

  /** An idle process would not notice a flush, and the next to start would find no override. */
  private watch(): void {
    const { board } = this;
    this.stopWatching?.();
    if (!board || board.noticesWithin !== undefined || this.isClosed || !this.orders.some(isOverride)) return;
    this.stopWatching = this.timers.after(WATCH_INTERVAL, this.ask, false);
  }

  private hasRoomFor({ text }: Note): boolean {
    return Buffer.byteLength(text) <= Math.min(MAX_BYTES, this.board?.maxBytes ?? Infinity);
  }
}

/** A call of `setMode`, as a sentence. */
export function describeOrder({ name, mode }: Omit<ModeOrder, 'at'>): string {
  const subject = name === undefined ? 'every name' : JSON.stringify(name);
  return mode === null
    ? `The mode of ${subject} is left to its policy.`
    : `The mode of ${subject} is set to "${mode}".`;
}

function isOverride({ mode }: ModeOrder): boolean {
  return mode !== null;
}

function areSame(some: readonly ModeOrder[], others: readonly ModeOrder[]): boolean {
  return some.length === others.length && some.every((order, index) => isSameOrder(order, others[index]!));
}
