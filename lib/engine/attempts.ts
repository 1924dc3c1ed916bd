import type { Answer } from './answer.js';
import type { Call } from './call.js';
import { type Lease, Leases, type Plan } from './leases.js';
import { Loading } from './loading.js';
import { Loads, type Seat } from './loads.js';
import type { Lookups } from './lookups.js';
import type { Parts } from './parts.js';
import type { Claim } from './store.js';
import type { Waits } from './waits.js';

/** One try at getting a key's value: claim it, and if the claim is granted, load and commit. */
export class Attempts {
  private readonly leases: Leases;
  private readonly loads: Loads;

  constructor(
    private readonly parts: Parts,
    private readonly lookups: Lookups,
    private readonly waits: Waits,
  ) {
    this.leases = new Leases(parts);
    this.loads = new Loads(parts);
  }

  async run(call: Call, plan: Plan, tags: readonly string[]): Promise<Answer> {
    const seat = this.loads.reserve(call);
    try {
      // The slot comes before the lock, so that no other process waits while this one queues.
      if (seat.admitted) await seat.admitted.catch((error: unknown) => this.timedOutInQueue(call, tags, error));
      const asked = this.parts.changes.moment();
      const wait = this.waits.watch(call.address);
      const lease = this.leases.open(call, plan);
      let claim: Claim | undefined;
      try {
        claim = await lease.claim;
      } catch (error) {
        this.parts.carryOn(error);
      } finally {
        if (claim?.kind !== 'busy') wait.end('unknown');
      }

      if (claim?.kind === 'busy') {
        return { result: { kind: 'busy', wait: wait.begin(claim.retryIn) }, askedAt: asked.order, leader: call };
      }
      if (claim?.kind !== 'entry') return await this.load(call, seat, claim && lease, tags);

      seat.leave();
      const sighting = await Promise.resolve(this.lookups.check(call, claim.entry, asked)).catch((error: unknown) => {
        this.parts.carryOn(error);
        return { id: claim.entry.id, copy: undefined };
      });
      this.parts.local.update(call, sighting.copy, asked.order);
      return { result: { kind: 'found', sighting }, askedAt: asked.order, leader: call };
    } finally {
      seat.leave();
    }
  }

  /** Loads for one caller alone, as if there were no cache. */
  async runAlone(call: Call): Promise<unknown> {
    const seat = this.loads.reserve(call);
    try {
      // Awaited even without a slot to wait for, so that the rest of its batch can gather.
      await seat.admitted;
      return await seat.load();
    } finally {
      seat.leave();
      this.parts.telemetry.record(call, { type: 'load', outcome: 'unstored', duration: seat.duration });
    }
  }

  close(): Promise<void> {
    return this.leases.close();
  }

  private load(call: Call, seat: Seat, lease: Lease | undefined, tags: readonly string[]): Promise<Answer> {
    return new Loading(this.parts, this.leases, call, tags, lease).run(seat);
  }

  private timedOutInQueue(call: Call, tags: readonly string[], error: unknown): never {
    this.parts.failures.record(call, error, this.parts.changes.next(), tags);
    this.parts.telemetry.record(call, { type: 'failure', error });
    throw error;
  }
}
