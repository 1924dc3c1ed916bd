import { createHash } from 'node:crypto';

const BYTES_PER_DRAW = 6;
const DRAWS_PER_BLOCK = 1024;

/** Random choices that a seed decides. */
export class Dice {
  private block = Buffer.alloc(0);
  private draws = 0;

  constructor(private readonly seed: number) {}

  /** In [0, 1), as `Math.random` gives. */
  readonly random = (): number => {
    const index = this.draws++ % DRAWS_PER_BLOCK;
    if (index === 0) {
      const hash = createHash('shake128', { outputLength: BYTES_PER_DRAW * DRAWS_PER_BLOCK });
      this.block = hash.update(`${this.seed} ${this.draws}`).digest();
    }
    return this.block.readUIntBE(index * BYTES_PER_DRAW, BYTES_PER_DRAW) / 256 ** BYTES_PER_DRAW;
  };

  chance(probability: number): boolean {
    return this.random() < probability;
  }

  between(least: number, most: number): number {
    return least + (most - least) * this.random();
  }

  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.random() * choices.length)]!;
  }
}
