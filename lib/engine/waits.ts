import type { Address } from '../policy/address.js';
import { Deferred } from './deferred.js';
import type { Parts } from './parts.js';
import type { Ending, Notice } from './store.js';

/** Why a wait ended: how the load under the lock did, or `'unknown'` if it is simply time to look again. */
export type Wakeup = Ending | 'unknown';

/** The waits of this process for locks that are busy: one for each key, whatever the number of its callers. */
export class Waits {
  private readonly running = new Map<string, Wait>();

  constructor(private readonly parts: Parts) {}

  get(id: string): Wait | undefined {
    return this.running.get(id);
  }

  /**
   * Listens from before a claim is sent, since the notice travels on another connection:
   * 1. the claim finds the lock busy; 2. the holder commits; 3. the notice arrives; 4. the claim's reply arrives.
   */
  watch(address: Address): Wait {
    return new Wait(this.parts, this.running, address);
  }
}

export class Wait {
  endsAt = -Infinity;
  private wakeup: Wakeup | undefined;
  private woken: Deferred<Wakeup> | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly parts: Parts,
    private readonly running: Map<string, Wait>,
    private readonly address: Address,
  ) {
    parts.notices.on(address.id, this.hear);
    if (address.version) parts.notices.on(address.key, this.hear);
  }

  /** The lock is busy: waits for news of it, or for `retryIn`. Gives the wait that callers are to share. */
  begin(retryIn: number): Wait {
    const earlier = this.running.get(this.address.id);
    if (earlier || this.wakeup) {
      this.end('unknown');
      return earlier ?? this;
    }
    this.running.set(this.address.id, this);
    this.endsAt = this.parts.settings.clock.now() + retryIn;
    this.cancelTimer = this.parts.timers.after(retryIn, () => this.end('unknown'));
    return this;
  }

  ended(): Promise<Wakeup> {
    return this.wakeup ? Promise.resolve(this.wakeup) : (this.woken ??= new Deferred()).promise;
  }

  end(wakeup: Wakeup): void {
    if (this.wakeup) return;
    const { id, key, version } = this.address;
    this.wakeup = wakeup;
    this.parts.notices.off(id, this.hear);
    if (version) this.parts.notices.off(key, this.hear);
    if (this.running.get(id) === this) this.running.delete(id);
    this.cancelTimer?.();
    this.woken?.resolve(wakeup);
  }

  private readonly hear = (notice: Notice): void => {
    if (notice.kind === 'ended') {
      if (notice.id === this.address.id) this.end(notice.ending);
    } else if (notice.kind !== 'tag') {
      this.end(notice.kind === 'key' ? 'overtaken' : 'unknown');
    }
  };
}
