import type { Clock } from '../../lib/support/clock.js';
import type { CacheStore } from '../../lib/backends/generic/cache-store.js';
import { InProcessBackend } from '../../lib/backends/generic/in-process-backend.js';
import { App, SIZES } from '../unit/support/app.js';
import { Connection } from '../unit/support/connection.js';
import type { Dice } from '../unit/support/dice.js';
import { leftovers } from '../unit/support/leftovers.js';
import { StoreLine } from '../unit/support/store-line.js';
import { type History, NEVER, type Trouble } from './history.js';
import { LEASE, MAX_LAG, REDIS_TIMEOUT } from './scenario.js';

/** One operation of the generic backend takes several trips to its store. */
const LEGS_PER_TRIP = 6;
/** A write that nobody waits for any more arrives up to this long after its line is mended. */
const LATEST_WRITE = 1500;

export interface World {
  readonly clock: Clock;
  readonly dice: Dice;
  readonly history: History;
  readonly store: CacheStore;
}

/** One engine on its own connection, and the things that can happen to it. */
export class Process {
  readonly app: App;
  /** Its timers never fire once it has crashed. */
  readonly clock: Clock;
  private readonly connection: Connection | StoreLine;
  private state: 'running' | 'closing' | 'closed' | 'crashed' = 'running';
  private isCut = false;
  private degraded: Trouble | undefined;

  constructor(
    readonly id: number,
    private readonly world: World,
  ) {
    const { clock, dice, store, history } = world;
    const { longestTrip, longestMessage, messageLoss } = history.scenario;
    this.clock = {
      now: () => clock.now(),
      after: (delay, run) => clock.after(delay, () => this.state === 'crashed' || run()),
    };
    const delayOf = (leg: string, longestLeg: number) => {
      if (leg === 'message' && dice.chance(messageLoss)) return Infinity;
      // Most are quick and a few are slow, which is what reorders them.
      return (leg === 'message' ? longestMessage : longestLeg) * dice.random() ** 3;
    };
    if (history.scenario.store) {
      const { without, skew } = history.scenario.store;
      const settings = { without, skew: dice.between(-skew, skew), random: dice.random, timeout: REDIS_TIMEOUT };
      this.connection = new StoreLine(store, this.clock, settings);
      this.connection.delays = (leg, heldFor) => {
        const isAbandoned = leg === 'write' && heldFor > 3 * REDIS_TIMEOUT;
        return isAbandoned ? dice.between(0, LATEST_WRITE) : delayOf(leg, longestTrip / LEGS_PER_TRIP);
      };
    } else {
      this.connection = new Connection(new InProcessBackend(store, clock), clock);
      this.connection.delays = (leg) => delayOf(leg, longestTrip);
    }
    const settings = { random: dice.random, lease: LEASE, local: { ...SIZES, maxLag: MAX_LAG } };
    this.app = new App(this.connection.store, this.clock, settings);
    this.app.engine.telemetry.events$.subscribe(({ type }) => {
      if (type === 'outage') this.degraded = this.suffer('degraded');
      if (type === 'recovery') this.recover();
    });
  }

  crash(): void {
    this.state = 'crashed';
    this.suffer('crash');
    this.connection.cut();
  }

  async close(): Promise<void> {
    const { history } = this.world;
    this.state = 'closing';
    const { start } = this.suffer('close');
    await this.app.engine.close();
    this.state = 'closed';
    // A line that was cut may have swallowed a release, and then only the lease ends the lock.
    if (history.troublesOf(this.id, 0, start.time).length === 1) this.reportLocks();
  }

  cutFor(duration: number): void {
    if (this.isCut) return;
    const trouble = this.suffer('cut');
    this.isCut = true;
    this.connection.cut();
    this.clock.after(REDIS_TIMEOUT, () => this.connection.fail());
    this.clock.after(REDIS_TIMEOUT + duration, () => {
      trouble.end = this.world.history.now();
      this.isCut = false;
      if (this.state !== 'closed') this.connection.mend();
    });
  }

  refuseWritesFor(duration: number): void {
    const trouble = this.suffer('full');
    this.connection.setFull(true);
    this.clock.after(duration, () => {
      trouble.end = this.world.history.now();
      this.connection.setFull(false);
    });
  }

  /** Records whatever it still holds. For when all has come to rest. */
  async inspect(): Promise<void> {
    const { history } = this.world;
    const { engine } = this.app;
    if (this.state === 'closing') history.leftovers.push(`process ${this.id} never finished closing`);
    if (this.state !== 'running') return;
    this.reportLocks();
    const look = () => leftovers(engine, this.connection.store);
    let held = look();
    if (held.length > 0) {
      // A store's heartbeat may be on its way. It is back within this time, and the next has not begun.
      await this.world.clock.advance(2 * history.scenario.longestTrip);
      held = look();
    }
    if (await Promise.race([engine.idle(), Promise.resolve('busy')])) held.push('work under way');
    if (engine.health().status !== 'up') held.push('an outage');
    history.leftovers.push(...held.map((what) => `process ${this.id} is left with ${what}`));
  }

  private reportLocks(): void {
    if (this.connection.locks.size > 0) this.world.history.leftovers.push(`process ${this.id} left a lock`);
  }

  private recover(): void {
    const { history } = this.world;
    const now = (this.degraded!.end = history.now());
    for (const queued of history.invalidations) {
      if (queued.process === this.id && queued.end !== NEVER && queued.applied === NEVER) queued.applied = now;
    }
  }

  private suffer(kind: Trouble['kind']): Trouble {
    const { history } = this.world;
    return history.begin(history.troubles, { process: this.id, kind });
  }
}
