import type { Target } from './call.js';
import type { Parts } from './parts.js';
import type { Wait } from './waits.js';

/** After sitting through this many loads that gave it nothing, a caller loads for itself rather than queue on. */
const MAX_SETBACKS = 2;

/** How much longer one caller will wait for other processes' loads. */
export class Patience {
  /** What is left of the policy's `wait`. */
  private left: number;
  private setbacks = 0;
  readonly limit: number;

  constructor(
    private readonly parts: Parts,
    private readonly target: Target,
  ) {
    const { wait, timeout } = target.policy;
    this.left = this.limit = wait ?? 2 * (timeout + parts.settings.lease);
  }

  /** Whether the caller is to load even if the lock is busy. */
  get insists(): boolean {
    return this.setbacks >= MAX_SETBACKS || (this.left <= 0 && this.target.policy.onWaitTimeout === 'load');
  }

  get lasts(): boolean {
    return this.left > 0 && !this.insists;
  }

  async sitThrough(wait: Wait): Promise<void> {
    const { settings, timers, telemetry } = this.parts;
    const since = settings.clock.now();
    const wakeup = await telemetry.span('wait', this.target, () =>
      since + this.left >= wait.endsAt ? wait.ended() : timers.within(this.left, wait.ended()),
    );
    const duration = settings.clock.now() - since;
    this.left = wakeup === undefined ? 0 : this.left - duration;
    // A value that can't be stored will be no different when the next process loads it.
    if (wakeup === 'unstored') this.setbacks = MAX_SETBACKS;
    // A holder that left says nothing about the load, and one waiter takes over as if it had died.
    else if (wakeup !== undefined && wakeup !== 'unknown' && wakeup !== 'abandoned') this.setbacks++;
    telemetry.record(this.target, { type: 'wait', duration });
  }
}
