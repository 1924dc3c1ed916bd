/** Once it is no longer waiting, its queue passes over it. */
export interface Waiter {
  readonly isWaiting: boolean;
  /** Hands it a permit, which it must give back to `from`. */
  admit(from: Pool): void;
}

/** Where permits come from. */
export interface Pool {
  /** `limit` is how many may be out, the waiter's own included. */
  acquire(waiter: Waiter, limit: number): void;
  release(): void;
  /** Call it when a waiter has given up, for it may have stood in the way of others. */
  advance(): void;
}

interface Place {
  readonly waiter: Waiter;
  readonly limit: number;
  next?: Place;
}

/** Hands out permits, first come first served. */
export class Semaphore implements Pool {
  private taken = 0;
  private first: Place | undefined;
  private last: Place | undefined;

  /** `onIdle` is called whenever no permit is out and nobody waits. */
  constructor(private readonly onIdle: () => void) {}

  hasRoom(limit: number): boolean {
    return !this.first && this.taken < limit;
  }

  acquire(waiter: Waiter, limit: number): void {
    const place: Place = { waiter, limit };
    if (this.first && this.last) this.last.next = place;
    else this.first = place;
    this.last = place;
    this.advance();
  }

  release(): void {
    this.taken--;
    this.advance();
  }

  advance(): void {
    while (this.first) {
      const { waiter, limit, next } = this.first;
      if (waiter.isWaiting && this.taken >= limit) return;
      this.first = next;
      if (!waiter.isWaiting) continue;
      this.taken++;
      waiter.admit(this);
    }
    if (this.taken === 0) this.onIdle();
  }
}
