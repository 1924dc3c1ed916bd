import { FIRST_SIZE, type Limit, nextLimit, type Round } from '../../../lib/engine/admission/limit.js';

const FLOOR = 4;
const roundOf = (running: number, time: number, fields?: Partial<Round>): Round => ({
  ...{ running, time, firstTime: time, margin: 0, isQueuing: true, isTimingOut: false, failed: 0 },
  ...fields,
});

/** The sizes of forty rounds on an origin that answers `room` loads at once, each in `takes`. */
function sizesOn(room: number, takes: number, limit: Limit, overhead = 0): number[] {
  return Array.from({ length: 40 }, () => {
    limit = nextLimit(limit, roundOf(limit.size, overhead + takes * Math.max(limit.size / room, 1)), FLOOR);
    return limit.size;
  });
}

describe("G11: the controller of maxConcurrentLoads: 'auto'", () => {
  it.each([
    ['that it knows', 10, 400, 0],
    ['whose usual time it has learned from a crowd', 10, 1280, 0],
    ['whose usual time it has not learned', 10, undefined, 0],
    ['that has become five times slower', 10, 80, 0],
    ['that is only a part of each load', 10, 500, 100],
    ['of 100', 100, 400, 0],
  ])('settles near the size of a pool %s', (_pool, room, usual, overhead) => {
    const settled = sizesOn(room, 400, { size: FIRST_SIZE, usual }, overhead).slice(20);
    const use = settled.reduce((sum, size) => sum + Math.min(size / room, 1), 0) / settled.length;
    expect(Math.max(...settled)).toBeLessThanOrEqual(3.2 * room);
    expect(use).toBeGreaterThan(0.9);
  });

  it('grows ever faster on an origin with no limit', () => {
    expect(sizesOn(Infinity, 200, { size: FIRST_SIZE }).slice(0, 3)).toEqual([64, 256, 1024]);
  });

  it('takes back a cut that made no load quicker', () => {
    expect(sizesOn(Infinity, 1000, { size: 40, usual: 200 }).slice(0, 3)).toEqual([18, 120, 480]);
  });

  it('stays near the size of a pool that gives up after a fixed wait', () => {
    let limit: Limit = { size: 256, usual: 400 };
    const sizes = Array.from({ length: 40 }, () => {
      const time = Math.min(400 * Math.max(limit.size / 10, 1), 2000);
      const failed = Math.max(1 - 50 / limit.size, 0);
      return (limit = nextLimit(limit, roundOf(limit.size, time, { failed }), FLOOR)).size;
    });
    expect(Math.max(...sizes.slice(5))).toBeLessThanOrEqual(32);
  });

  it('does not hold back an origin that fails as often with few loads', () => {
    let limit: Limit = { size: FIRST_SIZE, usual: 100 };
    for (let round = 0; round < 8; round++) limit = nextLimit(limit, roundOf(limit.size, 900, { failed: 0.4 }), FLOOR);
    expect(limit.size).toBeGreaterThan(1000);
  });

  it('never goes below its floor', () => {
    expect(Math.min(...sizesOn(1, 400, { size: FIRST_SIZE, usual: 400 }))).toBe(FLOOR);
  });

  it.each<[string, number, Round, number]>([
    ['cuts when loads time out, though they are quick', 20, roundOf(20, 100, { isTimingOut: true }), 9],
    ['does not cut for what chance can explain', 20, roundOf(20, 200, { margin: 90 }), 40],
    ['does not cut a few slow loads', 32, roundOf(5, 900, { isQueuing: false }), 32],
    ['gives up a size that is not in use', 1024, roundOf(20, 100, { isQueuing: false }), 60],
  ])('%s', (_what, size, round, next) => {
    expect(nextLimit({ size, usual: 100 }, round, FLOOR).size).toBe(next);
  });
});
