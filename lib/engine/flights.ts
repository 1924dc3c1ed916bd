import { type Landing, EVERYONE } from './landing.js';
import type { Attempts } from './attempts.js';
import type { Call } from './call.js';
import type { History } from './history.js';
import type { ClaimTerms } from './leases.js';
import { tagsFor } from './tags.js';

interface Flight {
  readonly startedOrder: number;
  readonly tags: readonly string[];
  readonly landing: Promise<Landing>;
}

/** One attempt at a key at a time in this process, which all of its callers share. */
export class Flights {
  private readonly current = new Map<string, Flight>();
  /** The keys that have an overtaken flight still running beside the current one. */
  private readonly overlapping = new Set<string>();

  constructor(
    private readonly history: History,
    private readonly attempts: Attempts,
  ) {}

  has(id: string): boolean {
    return this.current.has(id);
  }

  /** Joins the key's flight, or starts one with this call and terms. Rejects only if the call's `tags` throws. */
  join(call: Call, terms: ClaimTerms): Promise<Landing> {
    const { id, key } = call.address;
    const running = this.current.get(id);
    // Nobody need wait for a load that is known to be overtaken. But only one is left behind at a time, or a stream
    // of invalidations would be a stampede of its own.
    if (running && (this.overlapping.has(id) || !this.history.isInvalidated(running.startedOrder, key, running.tags))) {
      return running.landing;
    }
    const tags = tagsFor(call);
    if (running) this.overlapping.add(id);
    const land = (landing: Landing): Landing => {
      if (this.current.get(id) === flight) this.current.delete(id);
      else this.overlapping.delete(id);
      return landing;
    };
    const flight: Flight = {
      startedOrder: this.history.next(),
      tags,
      landing: this.attempts
        .run(call, terms, tags)
        .then(land, (error) =>
          land({ result: { kind: 'error', error, isFailure: true }, askedOrder: EVERYONE, leader: call }),
        ),
    };
    this.current.set(id, flight);
    return flight.landing;
  }
}
