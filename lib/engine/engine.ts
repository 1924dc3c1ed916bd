import type { Backend } from '../protocol/backend.js';
import { type Message, outdatesEntry } from '../protocol/message.js';
import { InvalidationOutbox } from '../protocol/outbox.js';
import { Pacer } from '../support/pacer.js';
import { Timers } from '../support/timers.js';
import { WaitGroup } from '../support/wait-group.js';
import { type BatchCall, getOrSetMany } from './batch.js';
import type { CacheHealth, CacheStats } from './common/events.js';
import { Health } from './common/health.js';
import { FleetModes } from './fleet/fleet-modes.js';
import { RollCall } from './fleet/roll-call.js';
import { BackOff } from './load/back-off.js';
import { Flights } from './load/flights.js';
import { KeyGuard } from './load/key-guard.js';
import { LoadTracker } from './load/load-tracker.js';
import { Loads } from './load/load.js';
import { LockWaits } from './load/lock-wait.js';
import { Locks } from './load/lock.js';
import { Permits } from './admission/permits.js';
import { RefreshQueue } from './load/refresh-queue.js';
import { Results } from './load/results.js';
import { Runs } from './load/run.js';
import { Admission } from './admission/admission.js';
import { Churn } from './common/churn.js';
import { Finder } from './lookup/finder.js';
import { InvalidationLog } from './common/invalidation-log.js';
import { LocalTier } from './lookup/local-tier.js';
import { Lookups } from './lookup/lookup.js';
import { MessageRouter } from './common/messages.js';
import { Modes } from './common/modes.js';
import { EntryFactory } from './common/new-entry.js';
import { Off } from './off.js';
import { Reader } from './read.js';
import type { EngineSettings } from './common/settings.js';
import { Tags } from './common/tags.js';
import { Telemetry } from './common/telemetry.js';
import { Comparer } from './verify/comparer.js';
import { Mismatches } from './verify/mismatches.js';
import { Shadow } from './verify/shadow.js';
import { Verifier } from './verify/verifier.js';
import { Cursors } from './write/cursors.js';
import { WriteOrder } from './write/write-order.js';
import { Writer } from './write/write.js';

/** So many lookups, claims and commits take some tens of milliseconds. A larger burst waits for later turns. */
const STEPS_PER_TURN = 250;

/** The cache of one app: puts its pieces together, and closes them. The algorithm is in read.ts and write.ts. */
export class Engine {
  readonly reader: Reader;
  readonly writer: Writer;
  readonly telemetry: Telemetry;
  readonly tracker: LoadTracker;
  readonly modes = new Modes();
  readonly fleetModes: FleetModes;
  readonly rollCall: RollCall;
  readonly cursors: Cursors;
  private readonly backend: Backend;
  private readonly state: Health;
  private readonly locks: Locks;
  private readonly permits: Permits;
  private readonly runs: Runs;
  private readonly admission: Admission;
  private readonly refreshes: RefreshQueue;
  private readonly verifier: Verifier;
  private readonly off: Off;
  private readonly timers: Timers;
  private readonly messages = new MessageRouter();
  /** Misses, refreshes and verifications. */
  private readonly pending = new WaitGroup();

  constructor(store: Backend, settings: EngineSettings) {
    const { clock, random, lease } = settings;
    const { messages, pending } = this;
    const timers = (this.timers = new Timers(clock));
    const telemetry = (this.telemetry = new Telemetry(settings.logger));
    const backend = (this.backend = new InvalidationOutbox(store, settings));
    const log = new InvalidationLog(clock);
    const health = (this.state = new Health(backend, log, telemetry, settings.onUnavailable));
    this.rollCall = new RollCall(store.board, timers, random);
    const fleetModes = (this.fleetModes = new FleetModes(store.board, this.modes, this.rollCall, timers, settings));
    // One for each step, or every key of a burst would hold a lock before the first was committed.
    const pacer = (): Pacer => new Pacer(STEPS_PER_TURN);
    const tags = new Tags(backend, messages, log, lease);
    const entries = new EntryFactory(settings, telemetry);
    const local = new LocalTier(settings.local, log);
    const churn = new Churn(clock);
    const lookups = new Lookups(backend, local, tags, churn, log, health, pacer(), settings);
    const finder = new Finder(lookups, local, tags, settings);

    const backOff = new BackOff(log, random);
    const guard = new KeyGuard(telemetry, settings);
    const tracker = (this.tracker = new LoadTracker(guard, telemetry, settings));
    const admission = (this.admission = new Admission(timers, settings));
    const waits = new LockWaits(messages, timers, (...ended) => churn.note(...ended));
    const locks = (this.locks = new Locks(backend, tags, waits, messages, timers, pacer(), lease));
    this.permits = new Permits(backend, messages, timers, lease);
    const runs = (this.runs = new Runs(tracker, guard, telemetry, timers, {
      admission,
      permits: this.permits,
      timers,
    }));
    const results = new Results(entries, backOff, churn, telemetry, pacer());
    const loads = new Loads(locks, finder, lookups, local, results, entries, tags, log, health, pacer());
    const flights = new Flights(loads, runs, waits, finder, backOff, churn, log, telemetry, timers, pending, lease);
    const refreshes = (this.refreshes = new RefreshQueue(
      flights,
      backOff,
      guard,
      timers,
      telemetry,
      pending,
      settings,
    ));

    const onMessage = (message: Message): void => {
      if (message.kind === 'handled') return this.cursors.onHandled(message.text);
      if (message.kind === 'health') health.check();
      if (message.kind === 'ended' && message.outcome === 'failed') backOff.count(message.id);
      if (message.kind === 'ended' && (message.outcome === 'stored' || outdatesEntry(message.outcome))) {
        backOff.forget(message.id);
        local.drop(message.id);
      }
      fleetModes.onMessage(message);
      log.record(message);
      messages.publish(message);
    };
    backend.onMessage(onMessage);

    const order = new WriteOrder(timers, backend.timeout);
    this.writer = new Writer(backend, entries, tags, lookups, local, log, health, telemetry, order, onMessage);
    this.cursors = new Cursors(this.writer, tags, backend, store, clock);

    const mismatches = new Mismatches(
      locks,
      tags,
      local,
      this.writer,
      log,
      health,
      telemetry,
      timers,
      pending,
      settings,
    );
    const comparer = new Comparer(mismatches, telemetry, timers, settings);
    const shadow = new Shadow(flights, comparer, telemetry, timers, pending, settings);
    this.verifier = new Verifier(flights, refreshes, comparer, admission, timers, pending, settings);
    this.off = new Off(tracker, finder, timers);
    this.reader = new Reader(
      tracker,
      finder,
      lookups,
      flights,
      refreshes,
      backOff,
      admission,
      this.modes,
      fleetModes,
      this.off,
      shadow,
      this.verifier,
      log,
      telemetry,
      timers,
      settings,
    );
  }

  get closed(): boolean {
    return this.state.isClosed;
  }

  getOrSetMany(call: BatchCall): Promise<unknown[]> {
    return getOrSetMany(this.reader, this.runs, this.off, call);
  }

  stats(): CacheStats {
    return this.telemetry.stats((name) => this.admission.stateOf(name));
  }

  health(): CacheHealth {
    return this.state.report();
  }

  idle(): Promise<void> {
    return this.pending.wait();
  }

  async opened(): Promise<void> {
    await this.backend.opened();
    await this.fleetModes.untilKnown(this.timers.now());
  }

  /** Frees every lock and handle. Loads that are running still answer their callers. */
  async close(): Promise<void> {
    if (this.closed) return;
    this.state.isClosed = true;
    this.refreshes.close();
    this.verifier.close();
    await Promise.all([this.locks.close(), this.permits.close(), this.fleetModes.close(), this.writer.pending.wait()]);
    await this.cursors.close();
    await this.backend.close();
    this.timers.close();
    this.messages.publish({ kind: 'health' });
    this.telemetry.close();
  }
}
