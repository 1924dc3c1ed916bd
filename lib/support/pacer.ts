// Not the global one, which a test's fake timers would hold back.
import { setImmediate } from 'node:timers';
import { Deferred } from './deferred.js';

/** Work on so many bytes takes about as long as a step. */
export const BYTES_PER_STEP = 4000;

/** Spreads a burst of steps over turns of the event loop, in the order that they came. */
export class Pacer {
  /** In the last of `turns`, or in this turn if there are none. */
  private steps = 0;
  private readonly turns: Deferred<void>[] = [];

  constructor(private readonly stepsPerTurn: number) {}

  /** What a step, or work that is worth so many, must wait for; `undefined` if this turn has room for it. */
  turn(steps = 1): Promise<void> | undefined {
    if (this.steps === 0) setImmediate(this.endFirstTurn);
    if ((this.steps += steps) > this.stepsPerTurn) {
      this.turns.push(new Deferred());
      this.steps = steps;
    }
    return this.turns.at(-1)?.promise;
  }

  /** The first immediate can come before the loop has looked at its sockets again. */
  private readonly endFirstTurn = (): void => {
    if (this.turns.length > 0) setImmediate(this.openTurn);
    else this.steps = 0;
  };

  private readonly openTurn = (): void => {
    const next = this.turns.shift();
    if (!next) return void (this.steps = 0);
    setImmediate(this.openTurn);
    next.resolve();
  };
}
