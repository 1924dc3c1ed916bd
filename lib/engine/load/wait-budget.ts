import type { Policy } from '../../policy/policy.js';
import type { Wakeup } from './lock-wait.js';

/** After waiting through this many loads that failed or answered with an error, a caller loads for itself. */
const MAX_FRUITLESS = 2;
/** An overtaken load has a successor at once, so waiting on costs little, unless invalidations never stop. */
const MAX_OVERTAKEN = 8;

/** How much longer one caller will wait for other processes' loads. */
export class WaitBudget {
  /** What is left of `limit`. */
  left: number;
  readonly limit: number;
  private fruitless = 0;
  private overtaken = 0;

  constructor(
    private readonly policy: Policy,
    lease: number,
    private readonly isChurning: () => boolean,
  ) {
    this.left = this.limit = policy.wait ?? 2 * (policy.timeout + lease);
  }

  /** Whether the caller is to load even if the lock is busy. */
  get forcesLoad(): boolean {
    if (this.fruitless >= MAX_FRUITLESS || this.overtaken >= MAX_OVERTAKEN || this.isChurning()) return true;
    return this.left <= 0 && this.policy.onWaitTimeout === 'load';
  }

  get allowsWaiting(): boolean {
    return this.left > 0 && !this.forcesLoad;
  }

  /** `wakeup` is missing if the budget ran out. A holder that left says nothing about the load, and counts for nothing. */
  spend(duration: number, wakeup: Wakeup | undefined): void {
    this.left = wakeup === undefined ? 0 : this.left - duration;
    // A value that can't be stored will be no different when the next process loads it.
    if (wakeup === 'unstored') this.fruitless = MAX_FRUITLESS;
    else if (wakeup === 'overtaken') this.overtaken++;
    else if (wakeup === 'failed' || wakeup === 'answered' || wakeup === 'stored') this.fruitless++;
  }
}
