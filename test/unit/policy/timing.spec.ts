import { backOff, jittered, xfetch } from '../../../lib/policy/timing.js';
import { Dice } from '../support/dice.js';

const LARGEST_DRAW = 1 - 2 ** -53;
// Inside jest each use of a global is a slow look-up.
const { log, exp, sqrt, abs } = Math;

function sample(count: number, draw: () => number): number[] {
  return Array.from({ length: count }, draw);
}

const mean = (numbers: number[]) => numbers.reduce((sum, each) => sum + each) / numbers.length;

describe('G2: XFetch', () => {
  it.each([
    [10, 100, 1],
    [100, 100, 1],
    [300, 100, 1],
    [100, 40, 0.5],
    [300, 100, 2],
  ])('with %d ms left, delta %d and beta %d, fires with probability e^(-r / (delta * beta))', (left, delta, beta) => {
    const { random } = new Dice(1);
    const draws = 20_000;
    const expected = exp(-left / (delta * beta));
    const observed = mean(sample(draws, () => (xfetch(left, delta, beta, random) ? 1 : 0)));
    expect(abs(observed - expected)).toBeLessThan(4 * sqrt((expected * (1 - expected)) / draws));
  });

  // With n Poisson reads per load time and no lock, an expiry costs e^(1 / beta) loads, and the first of them starts
  // beta * (ln(n * beta) + 0.577) load times early.
  it.each([
    [0.5, 7.39, 2.24],
    [1, 2.72, 5.18],
    [2, 1.65, 11.75],
  ])('alone, with beta %d, causes %d loads, the first %d load times early', (beta, expectedLoads, expectedLead) => {
    const { random } = new Dice(2);
    const gap = () => -log(1 - random()) / 100;
    const leads: number[] = [];
    const loads = sample(600, () => {
      let left = 13 * beta;
      while (!xfetch(left, 1, beta, random)) left -= gap();
      leads.push(left);
      let count = 1;
      for (let since = gap(); since < 1; since += gap()) if (xfetch(left - since, 1, beta, random)) count++;
      return count;
    });
    expect(abs(mean(loads) / expectedLoads - 1)).toBeLessThan(0.12);
    expect(abs(mean(leads) / expectedLead - 1)).toBeLessThan(0.04);
  });

  it('skips the draw only where no draw could fire', () => {
    expect(xfetch(3670, 100, 1, () => LARGEST_DRAW)).toBe(true);
    expect(-100 * log(1 - LARGEST_DRAW)).toBeLessThan(3700);
    expect(xfetch(3700, 100, 1, () => expect('a draw').toBeUndefined() as never)).toBe(false);
  });

  it('never fires with a beta or a delta of 0, or on a draw of 0', () => {
    expect(xfetch(0.001, 100, 0, () => LARGEST_DRAW)).toBe(false);
    expect(xfetch(0.001, 0, 1, () => LARGEST_DRAW)).toBe(false);
    expect(xfetch(0.001, 100, 1, () => 0)).toBe(false);
  });
});

describe('jitter', () => {
  it.each([
    [70_000, { duration: 10_000 }, 60_000],
    [1001, { fraction: 0.1 }, 901],
  ])('spreads a ttl of %d evenly by %j, in whole milliseconds and never upwards', (ttl, jitter, least) => {
    const { random } = new Dice(3);
    const ttls = sample(4000, () => jittered(ttl, jitter, random));
    expect(ttls.filter((each) => !Number.isInteger(each) || each < least || each > ttl)).toEqual([]);
    for (const share of [0.25, 0.5, 0.75]) {
      expect(mean(ttls.map((each) => Number(each < least + share * (ttl - least))))).toBeCloseTo(share, 1);
    }
  });

  it('leaves at least 1 ms, even of a ttl that a function made shorter than the jitter', () => {
    expect(jittered(1, { fraction: 0.99 }, () => LARGEST_DRAW)).toBe(1);
    expect(jittered(5, { duration: 10_000 }, () => LARGEST_DRAW)).toBe(1);
  });
});

describe('back-off', () => {
  it('doubles from 250 ms to 10 s, however long the failures go on', () => {
    const delays = [1, 2, 3, 6, 7, 5000].map((failures) => backOff(failures, () => 0));
    expect(delays).toEqual([250, 500, 1000, 8000, 10_000, 10_000]);
  });

  it('is up to a quarter shorter at random, so that processes drift apart', () => {
    expect(backOff(3, () => LARGEST_DRAW)).toBeCloseTo(750);
  });
});
