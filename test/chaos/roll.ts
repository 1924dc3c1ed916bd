import type { Release } from '../support/replica.js';
import type { Member } from './member.js';

/** A deploy that takes the members one by one to this release, and then a rollback, spread over a run. */
export class Roll {
  private readonly steps: (readonly [Member, Release])[];
  private done = 0;

  constructor(
    members: readonly Member[],
    private readonly print: (line: string) => void,
  ) {
    const releases: Release[] = ['current', 'previous'];
    this.steps = releases.flatMap((release) => members.map((member) => [member, release] as const));
  }

  get isOver(): boolean {
    return this.done === this.steps.length;
  }

  /** Takes the next step, if it is due when this share of the run is over. One at most, so that every mix meets faults. */
  async advance(share: number): Promise<void> {
    if (this.isOver || share * (this.steps.length + 1) < this.done + 1) return;
    const [member, release] = this.steps[this.done]!;
    await member.shutDown();
    member.settings.release = release;
    await member.boot();
    this.print(`Deploy ${++this.done} of ${this.steps.length}: a process now runs the ${release} release`);
  }
}
