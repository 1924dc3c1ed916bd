import { CacheError, CacheUnavailableError } from '../../errors.js';
import type { Clock, Timer } from '../../support/clock.js';
import { nonce } from '../../support/nonce.js';
import { ServerClock } from '../../support/server-clock.js';
import { Batcher, MAX_BATCH_BYTES } from './batcher.js';
import type { CacheStore, StoreRecord, StoreWrite } from './cache-store.js';
import { Deadlines, TIMEOUTS_UNTIL_OVERDUE } from './deadlines.js';
import type { StoreTime } from './record.js';

/** How often an idle process asks the store something. */
export const HEARTBEAT = 1000;
const FIRST_RETRY = 50;
const LAST_RETRY = 500;
/** A handshake, or a page of keys, may take this much longer than other calls. */
export const SLOW_CALL = 5000;
/** A large call is given this long to travel: 10 MB a second. */
const BYTES_PER_MILLISECOND = 10_000;
/** A new connection asks the time up to this often, until it knows it to within `CLOSE_ENOUGH` milliseconds. */
const FIRST_SAMPLES = 3;
const CLOSE_ENOUGH = 2;
const MAX_REASON_LENGTH = 400;
/** For a record that the store has put off, since the large ones of one read may not all fit on the heap. */
const LATER = Symbol('later');

export interface StoreSettings {
  readonly store: CacheStore;
  readonly namespace: string;
  /** `Infinity` for a store in this process, which shares its clock and can't fail: nothing then needs a timer. */
  readonly timeout: number;
  readonly clock: Clock;
  /** Stands in for the clock of a store that has none. */
  readonly wallTime: () => number;
  /** Runs something once this turn's operations have been asked for. */
  readonly defer: (run: () => void) => void;
  readonly random: () => number;
  readonly logger: { warn(message: string): void };
}

interface Listener {
  onHealth(): void;
  /** The store works, for the first time or again. The boot waits for what this gives. */
  onConnect(): Promise<void>;
  /** What a heartbeat reads. */
  read(): Promise<void> | undefined;
  onHeartbeat(): void;
}

/** Every call to a store goes through here: it is batched and bounded, and one that fails starts an outage. */
export class StoreConnection {
  readonly name: string;
  readonly isInProcess: boolean;
  readonly serverClock = new ServerClock();
  outageReason: string | undefined;
  private outage: CacheUnavailableError | undefined;
  private readonly deadlines: Deadlines;
  private readonly reads: Batcher<string, StoreRecord | undefined | typeof LATER>;
  /** Of the reads that have yet to be sent, those of which somebody needs more than the head. */
  private readonly wantedWhole = new Set<string>();
  private readonly writes: Batcher<StoreWrite, boolean>;
  /** Until the store has first worked or failed, calls wait for this. */
  private opening: Promise<void> | undefined;
  private bytesPerRead = 0;
  private timer: Timer | undefined;
  private failures = 0;
  private isClosed = false;

  constructor(
    private readonly settings: StoreSettings,
    private readonly probeName: () => string,
    private readonly listener: Listener,
  ) {
    const { store, timeout, clock, defer } = settings;
    this.name = store.name ?? 'the store';
    this.isInProcess = timeout === Infinity;
    this.deadlines = new Deadlines(clock, timeout);
    this.reads = new Batcher(
      defer,
      () => this.bytesPerRead,
      (keys, bytes) => {
        const headsOnly = keys.filter((key) => !this.wantedWhole.delete(key));
        return this.call(() => this.readNow(keys, headsOnly), bytes / BYTES_PER_MILLISECOND);
      },
    );
    this.writes = new Batcher(
      defer,
      ({ value }) => value.length,
      (writes, bytes) => this.call(() => this.writeNow(writes), bytes / BYTES_PER_MILLISECOND),
      // Two calls that lock their rows in one order can't deadlock.
      (one, other) => (one.key < other.key ? -1 : 1),
    );
  }

  /** Resolves once the store has worked or failed, and rejects if it is set up wrongly. */
  async open(): Promise<void> {
    if (this.isInProcess) {
      this.serverClock.sample(0, 0, 0);
      return this.listener.onConnect();
    }
    const { clock, timeout } = this.settings;
    const connecting = this.connect();
    // It goes on trying after calls have stopped waiting for it.
    const opening = new Deadlines(clock, timeout).bound(() => connecting, (TIMEOUTS_UNTIL_OVERDUE - 1) * timeout);
    const report = (error: unknown): void => this.setOutage(this.reasonOf(error));
    this.opening = opening.then(() => {}, report).then(() => (this.opening = undefined));
    const attempt = await opening.catch(() => undefined);
    await this.opening;
    if (attempt?.error instanceof CacheError && attempt.error.code === 'INVALID_OPTION') throw attempt.error;
    await attempt?.connected;
  }

  read(name: string, isHeadEnough = false): Promise<StoreRecord | undefined> {
    if (this.outage) return Promise.reject(this.outage);
    if (!isHeadEnough) this.wantedWhole.add(name);
    return this.reads.add(name, name).then((record) => (record === LATER ? this.read(name, isHeadEnough) : record));
  }

  write(write: StoreWrite): Promise<boolean> {
    return this.outage ? Promise.reject(this.outage) : this.writes.add(write.key, write);
  }

  hasRoomFor(value: string): boolean {
    const { maxValueBytes } = this.settings.store;
    return maxValueBytes === undefined || Buffer.byteLength(value) <= maxValueBytes;
  }

  now(): StoreTime {
    const now = this.settings.clock.now();
    return { earliest: this.serverClock.earliestOnServer(now), latest: this.serverClock.latestOnServer(now) };
  }

  call<T>(run: () => T | Promise<T>, allowance = 0): Promise<T> {
    if (this.opening) return this.opening.then(() => this.call(run, allowance));
    if (this.outage) return Promise.reject(this.outage);
    return this.deadlines.bound(run, allowance).catch((error) => {
      if (!this.outage) this.fail(error);
      throw this.outage;
    });
  }

  /** For a call that the cache can do without: its failure is no outage. */
  attempt<T>(run: () => T | Promise<T>, allowance = 0): Promise<T> {
    return this.outage ? Promise.reject(this.outage) : this.deadlines.bound(run, allowance);
  }

  /** While there is a reason, every call is refused with it. */
  setOutage(reason: string | undefined): void {
    if (this.isClosed || reason === this.outageReason) return;
    this.outageReason = reason;
    this.outage = reason === undefined ? undefined : new CacheUnavailableError(reason);
    this.listener.onHealth();
  }

  async close(): Promise<void> {
    if (this.isInProcess || this.isClosed) return;
    this.isClosed = true;
    this.outage = new CacheUnavailableError('it is closed');
    this.timer?.cancel();
    this.deadlines.rejectAll(this.outage);
    await this.deadlines.bound(() => this.settings.store.close(), 0).catch(() => {});
    this.deadlines.rejectAll(this.outage);
  }

  reasonOf(error: unknown): string {
    const { message, code } = Object(error) as Partial<NodeJS.ErrnoException>;
    const cause = String(message || code || (typeof error === 'string' ? error : 'unknown error'));
    return `${this.name}: ${cause.replace(/\p{C}/gu, ' ').replace(/\.$/, '').slice(0, MAX_REASON_LENGTH)}`;
  }

  private fail(error: unknown): void {
    if (this.isClosed) return;
    this.setOutage(this.reasonOf(error));
    this.deadlines.rejectAll(this.outage);
    this.after(Math.min(FIRST_RETRY * 2 ** this.failures++, LAST_RETRY), () => void this.connect());
  }

  /** Tries all that the cache can't do without. Never rejects. */
  private async connect(): Promise<{ connected?: Promise<void>; error?: unknown }> {
    const { store, timeout } = this.settings;
    const key = this.probeName();
    const attempt = (run: () => unknown, allowance = 0): Promise<unknown> =>
      this.isClosed ? Promise.reject(this.outage) : this.deadlines.bound(run, allowance);
    try {
      await attempt(() => store.open?.({ timeout }), SLOW_CALL);
      await attempt(() => this.readNow([key]), SLOW_CALL);
      await attempt(() => this.writeNow([{ key, value: '', version: nonce(), expected: undefined, ttl: 1000 }]));
      for (let count = 0; count < FIRST_SAMPLES; count++) {
        await attempt(() => this.sampleTime());
        const { earliest, latest } = this.now();
        if (latest - earliest <= CLOSE_ENOUGH) break;
      }
    } catch (error) {
      this.fail(error);
      return { error };
    }
    this.setOutage(undefined);
    this.after(HEARTBEAT, () => this.beat(false));
    return { connected: this.listener.onConnect() };
  }

  /** An idle process learns of an outage too. Each beat is one call: it asks the store's time and reads, by turns. */
  private beat(isTurnToRead: boolean): void {
    const hasClock = this.settings.store.now !== undefined;
    const ask = (): unknown =>
      Promise.all([
        (!hasClock || !isTurnToRead) && this.sampleTime(),
        (!hasClock || isTurnToRead) && this.listener.read(),
      ]);
    this.call(ask).then(
      () => {
        if (this.outage) return;
        this.failures = 0;
        this.after(HEARTBEAT, () => this.beat(!isTurnToRead));
        this.listener.onHeartbeat();
      },
      () => {},
    );
  }

  private after(delay: number, run: () => void): void {
    if (this.isClosed) return;
    this.timer?.cancel();
    this.timer = this.settings.clock.after(delay, run);
    this.timer.unref();
  }

  private async sampleTime(): Promise<void> {
    const { store, clock, wallTime } = this.settings;
    const sentAt = clock.now();
    const time = store.now ? await store.now() : wallTime();
    if (!Number.isFinite(time)) throw new Error('"now" must give a number of milliseconds');
    // A whole number may have been rounded down.
    this.serverClock.sample(time, Number.isInteger(time) ? sentAt - 1 : sentAt, clock.now());
  }

  private async readNow(
    keys: readonly string[],
    headsOnly?: readonly string[],
  ): Promise<readonly (StoreRecord | undefined | typeof LATER)[]> {
    const records = await this.settings.store.read(keys, headsOnly);
    const isRecord = (record: StoreRecord | undefined): boolean =>
      !record || (typeof record.value === 'string' && typeof record.version === 'string');
    if (records?.length !== keys.length || !records.every(isRecord)) {
      throw new Error('"read" must give an array with a { value, version } of two strings, or undefined, for each key');
    }
    const bytes = records.reduce((sum, record) => sum + (record?.value.length ?? 0), 0);
    const isFull = bytes >= MAX_BATCH_BYTES;
    const results = isFull ? records.map((record) => (record?.value === '\n' ? LATER : record)) : records;
    const given = isFull ? results.filter((result) => result !== LATER).length : keys.length;
    this.bytesPerRead = Math.max(bytes / given, this.bytesPerRead / 2);
    return results;
  }

  private async writeNow(writes: readonly StoreWrite[]): Promise<readonly boolean[]> {
    const results = await this.settings.store.write(writes);
    if (results?.length === writes.length && results.every((result) => typeof result === 'boolean')) return results;
    throw new Error('"write" must give an array with true or false for each write');
  }
}
