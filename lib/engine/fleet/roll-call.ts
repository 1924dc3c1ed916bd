import type { Random } from '../../policy/timing.js';
import { type Board, ORDERS } from '../../protocol/board.js';
import { noteOf, parseOrders, ROLL_CALL_LASTS } from '../../protocol/orders.js';
import { nonce } from '../../support/nonce.js';
import type { Timers } from '../../support/timers.js';
import type { CacheStats } from '../common/events.js';

/** A process puts its report in a note that it picks by chance, so none waits for another. These hold about 700. */
const SLOTS = 1024;
const MAX_TRIES = 30;
/** What a process is given to answer, once it can have heard. */
const ANSWER_TIME = 1000;
/** The last look for answers comes before the first of them can have expired. */
const LONGEST_WAIT = ROLL_CALL_LASTS - 2 * ANSWER_TIME;
const MAX_BYTES = 1024 * 1024;

/** What a process says of itself. */
export interface Report extends CacheStats {
  /** The names of its methods and routes, whether or not they have been called. */
  readonly declared: readonly string[];
  /** Whether names were left out for lack of room. */
  readonly isPartial?: boolean;
}

interface Answer extends Report {
  readonly process: string;
  readonly rollCall: number;
}

/** Asks the running processes for their reports, and gives this one's. Nothing is written until somebody asks. */
export class RollCall {
  /** Set it to have this process answer. The command line is no replica, and doesn't. */
  report: (() => Report) | undefined;
  private readonly process = nonce();
  private slot: number | undefined;
  private lastHeard: number | undefined;
  private answering: Promise<void> = Promise.resolve();

  constructor(
    private readonly board: Board | undefined,
    private readonly timers: Timers,
    private readonly random: Random,
  ) {}

  /**
   * Gives the reports of the other processes. Nothing records how many those are, so it waits for a fixed time, and then
   * only for as many as its caller has `expected`.
   */
  async take(expected = 0): Promise<Report[]> {
    const { board, timers } = this;
    if (!board) return [];
    let calledAt = 0;
    await board.update(ORDERS, (text, now) => {
      const orders = parseOrders(text);
      calledAt = Math.max(Math.floor(now), (orders.rollCall ?? 0) + 1);
      return noteOf({ ...orders, rollCall: calledAt });
    });
    await board.announce();
    const lastLookAt = timers.now() + LONGEST_WAIT;
    for (let pause = (board.noticesWithin ?? 0) + ANSWER_TIME; ; pause = ANSWER_TIME) {
      await new Promise<void>((resolve) => timers.after(pause, resolve));
      const reports = await this.answersTo(calledAt, board);
      if (reports.length >= expected || timers.now() >= lastLookAt) return reports;
    }
  }

  private async answersTo(calledAt: number, board: Board): Promise<Report[]> {
    const texts = await Promise.all(
      Array.from({ length: SLOTS }, (_, slot) => board.update(`${slot}`, () => undefined)),
    );
    // An answer to somebody else's later call will do as well.
    return texts
      .flatMap((text) => parseAnswer(text) ?? [])
      .filter(({ process, rollCall }) => rollCall >= calledAt && process !== this.process);
  }

  /** Both times are by the store's clock. */
  onHeard(calledAt: number | undefined, now: number): void {
    if (calledAt === undefined || calledAt === this.lastHeard || now - calledAt > ROLL_CALL_LASTS) return;
    this.lastHeard = calledAt;
    // In an outage the caller goes without it.
    this.answering = this.answering.then(() => this.answer(calledAt)).catch(() => {});
  }

  private async answer(rollCall: number): Promise<void> {
    const { board, process, report } = this;
    if (!board || !report || rollCall !== this.lastHeard) return;
    const text = textWithin(Math.min(MAX_BYTES, board.maxBytes), { process, rollCall, ...report() });
    const note = { text, keepFor: ROLL_CALL_LASTS };
    const isFree = (found: string | undefined): boolean => (parseAnswer(found)?.process ?? process) === process;
    this.slot ??= this.slotOtherThan(0);
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      if ((await board.update(`${this.slot}`, (found) => (isFree(found) ? note : undefined))) === text) return;
      this.slot = this.slotOtherThan(this.slot);
    }
  }

  private slotOtherThan(slot: number): number {
    return (slot + 1 + Math.floor(this.random() * (SLOTS - 1))) % SLOTS;
  }
}

/** Whether any of these processes has the name, or may have. */
export function isKnownTo(reports: readonly Report[], name: string): boolean {
  return reports.some(
    ({ names, declared, isPartial }) => isPartial || Object.hasOwn(names, name) || declared.includes(name),
  );
}

/** Halves the names until they fit. */
function textWithin(maxBytes: number, answer: Answer): string {
  const text = JSON.stringify(answer);
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const half = <T>(list: readonly T[]): T[] => list.slice(0, list.length / 2);
  const names = Object.fromEntries(half(Object.entries(answer.names)));
  return textWithin(maxBytes, { ...answer, names, declared: half(answer.declared), isPartial: true });
}

function parseAnswer(text = 'null'): Answer | undefined {
  try {
    const answer = JSON.parse(text) as Answer | null;
    return answer?.names && Array.isArray(answer.declared) ? answer : undefined;
  } catch {
    return undefined;
  }
}
