import { type Answer, EVERYONE } from './answer.js';
import type { Attempts } from './attempts.js';
import type { Call } from './call.js';
import type { Changes } from './changes.js';
import type { Plan } from './leases.js';
import { tagsFor } from './tags.js';

interface Flight {
  readonly startedAt: number;
  readonly tags: readonly string[];
  readonly answer: Promise<Answer>;
}

/** One attempt at a key at a time in this process, which all of its callers share. */
export class Flights {
  private readonly current = new Map<string, Flight>();
  /** The keys that have an overtaken flight still running beside the current one. */
  private readonly overlapping = new Set<string>();

  constructor(
    private readonly changes: Changes,
    private readonly attempts: Attempts,
  ) {}

  has(id: string): boolean {
    return this.current.has(id);
  }

  /** Joins the key's flight, or starts one with this call and plan. Rejects only if the call's `tags` throws. */
  join(call: Call, plan: Plan): Promise<Answer> {
    const { id, key } = call.address;
    const running = this.current.get(id);
    // Nobody need wait for a load that is known to be overtaken. But only one is left behind at a time, or a stream
    // of invalidations would be a stampede of its own.
    if (running && (this.overlapping.has(id) || !this.changes.since(running.startedAt, key, running.tags))) {
      return running.answer;
    }
    const tags = tagsFor(call);
    if (running) this.overlapping.add(id);
    const land = (answer: Answer): Answer => {
      if (this.current.get(id) === flight) this.current.delete(id);
      else this.overlapping.delete(id);
      return answer;
    };
    const flight: Flight = {
      startedAt: this.changes.next(),
      tags,
      answer: this.attempts
        .run(call, plan, tags)
        .then(land, (error) =>
          land({ result: { kind: 'error', error, isFailure: true }, askedAt: EVERYONE, leader: call }),
        ),
    };
    this.current.set(id, flight);
    return flight.answer;
  }
}
