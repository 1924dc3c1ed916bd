import { Deferred } from './deferred.js';

/** Counts work that is under way, so that one can wait for all of it to end. */
export class Activity {
  private count = 0;
  private ended: Deferred<void> | undefined;

  begin(): void {
    this.count++;
  }

  end(): void {
    if (--this.count > 0) return;
    this.ended?.resolve();
    this.ended = undefined;
  }

  idle(): Promise<void> {
    return this.count === 0 ? Promise.resolve() : (this.ended ??= new Deferred()).promise;
  }
}
