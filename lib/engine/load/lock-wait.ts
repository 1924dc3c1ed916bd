import type { Address } from '../../policy/address.js';
import { Deferred } from '../../support/deferred.js';
import type { Timers } from '../../support/timers.js';
import type { MessageRouter } from '../common/messages.js';
import type { LockOutcome, Message } from '../../protocol/message.js';

/** Why a wait ended: how the load under the lock did, or `'unknown'` if it is simply time to look again. */
export type Wakeup = LockOutcome | 'unknown';

/** The waits of this process for locks that are busy: one for each key, whatever the number of its callers. */
export class LockWaits {
  private readonly running = new Map<string, LockWait>();

  constructor(
    private readonly messages: MessageRouter,
    private readonly timers: Timers,
    /** Told once how each wait has ended. */
    private readonly onEnd: (id: string, wakeup: Wakeup, duration: number) => void,
  ) {}

  get(id: string): LockWait | undefined {
    return this.running.get(id);
  }

  /**
   * Listens from before a claim is sent, since the message travels on another connection:
   * 1. the claim finds the lock busy; 2. the holder commits; 3. the message arrives; 4. the claim's reply arrives.
   */
  watch(address: Address): LockWait {
    return new LockWait(this.messages, this.timers, this.running, address, this.onEnd);
  }
}

export class LockWait {
  endsAt = -Infinity;
  private begunAt = 0;
  private wakeup: Wakeup | undefined;
  private woken: Deferred<Wakeup> | undefined;
  private cancelTimer: (() => void) | undefined;

  constructor(
    private readonly messages: MessageRouter,
    private readonly timers: Timers,
    private readonly running: Map<string, LockWait>,
    private readonly address: Address,
    private readonly onEnd: (id: string, wakeup: Wakeup, duration: number) => void,
  ) {
    messages.on(address.id, this.onMessage);
    if (address.version) messages.on(address.key, this.onMessage);
  }

  /** The lock is busy: waits for news of it, or for `retryIn`. Gives the wait that callers are to share. */
  begin(retryIn: number): LockWait {
    const earlier = this.running.get(this.address.id);
    if (earlier || this.wakeup) {
      this.end('unknown');
      return earlier ?? this;
    }
    this.running.set(this.address.id, this);
    this.begunAt = this.timers.now();
    this.endsAt = this.begunAt + retryIn;
    this.cancelTimer = this.timers.after(retryIn, () => this.end('unknown'));
    return this;
  }

  ended(): Promise<Wakeup> {
    return this.wakeup ? Promise.resolve(this.wakeup) : (this.woken ??= new Deferred()).promise;
  }

  end(wakeup: Wakeup): void {
    if (this.wakeup) return;
    const { id, key, version } = this.address;
    this.wakeup = wakeup;
    this.messages.off(id, this.onMessage);
    if (version) this.messages.off(key, this.onMessage);
    if (this.running.get(id) === this && this.running.delete(id))
      this.onEnd(id, wakeup, this.timers.now() - this.begunAt);
    this.cancelTimer?.();
    this.woken?.resolve(wakeup);
  }

  private readonly onMessage = (message: Message): void => {
    if (message.kind === 'ended') {
      if (message.id === this.address.id) this.end(message.outcome);
    } else if (message.kind !== 'tag') {
      this.end(message.kind === 'key' ? 'overtaken' : 'unknown');
    }
  };
}
