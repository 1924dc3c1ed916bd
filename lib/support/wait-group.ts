import { Deferred } from './deferred.js';

/** Counts work that is under way, so that one can wait for all of it to end. */
export class WaitGroup {
  private count = 0;
  private ended: Deferred<void> | undefined;

  get isBusy(): boolean {
    return this.count > 0;
  }

  add(): void {
    this.count++;
  }

  done(): void {
    if (--this.count > 0) return;
    this.ended?.resolve();
    this.ended = undefined;
  }

  wait(): Promise<void> {
    return this.count === 0 ? Promise.resolve() : (this.ended ??= new Deferred()).promise;
  }
}
