import { MemoryStore } from '../../lib/backends/generic/memory-store.js';
import { SIZES } from '../unit/support/app.js';
import { Dice } from '../unit/support/dice.js';
import { VirtualClock } from '../unit/support/virtual-clock.js';
import { checkBounds } from './checks/bounds.js';
import { checkInvalidationWins } from './checks/invalidation-wins.js';
import { checkOneLoad } from './checks/one-load.js';
import { History } from './history.js';
import { Process } from './process.js';
import { costsLoads, DURATION, type Fault, type Network, scenarioOf, TIMEOUT } from './scenario.js';
import { Traffic } from './traffic.js';

const FAULT_COUNT = 4;
/** Far longer than any call may take, and then the twenty timeouts for which a hung load keeps its slot. */
const COOL_DOWN = 10_000 + 20 * TIMEOUT;

/** Runs the history that a seed decides. */
export async function simulate(seed: number, network: Network = 'backend'): Promise<History> {
  const dice = new Dice(seed);
  const clock = new VirtualClock();
  const scenario = scenarioOf(dice, network);
  const history = new History(scenario, clock);
  const store = new MemoryStore(clock, SIZES);
  const world = { clock, dice, history, store };
  const traffic = new Traffic(world);
  const everyProcess: Process[] = [];
  const boot = () => everyProcess[everyProcess.push(new Process(everyProcess.length, world)) - 1]!;
  const running = Array.from({ length: scenario.processes }, boot);

  const scatter = <T>(count: number, kinds: readonly T[], act: (process: Process, kind: T, key: string) => unknown) => {
    for (let made = 0, time = 0; made < count && kinds.length > 0; made++) {
      // Half come right behind another, as they do in a stampede.
      time = dice.chance(0.5) ? time + dice.between(0, scenario.longestTrip) : dice.between(0, DURATION);
      clock.after(time, () => act(dice.pick(running), dice.pick(kinds), dice.pick(scenario.keys)));
    }
  };
  const strike = (process: Process, fault: Fault) => {
    const duration = dice.between(0, 600);
    if (fault === 'cut') return process.cutFor(duration);
    if (fault === 'outage') return running.forEach((each) => each.cutFor(duration));
    if (fault === 'full') return running.forEach((each) => each.refuseWritesFor(duration));
    running[running.indexOf(process)] = boot();
    return process[fault]();
  };
  scatter(scenario.readCount, scenario.reads, (process, kind, key) => traffic.read(process, kind, key));
  scatter(scenario.invalidationCount, scenario.invalidations, async (process, kind, key) => {
    await traffic.invalidate(process, kind, key);
    // The moment after an invalidation is when an old value is most likely to be about.
    void traffic.read(dice.chance(0.5) && running.includes(process) ? process : dice.pick(running), 'read', key);
  });
  scatter(FAULT_COUNT, scenario.faults, strike);
  scatter(scenario.store?.evictions ?? 0, [0.2, 0.2, 0.5, 1], (_process, share) => {
    // G4's stated limit: a tag that is evicted by itself forgets its invalidation, which a load with `resultTags` needs.
    const mayGo = (key: string) => share === 1 || !(scenario.hasResultTags && key.includes(':t:'));
    for (const records of [store['entries'], store['others']]) {
      for (const key of [...records.keys()]) if (mayGo(key) && dice.chance(share)) records.delete(key);
    }
  });

  await clock.advance(DURATION + COOL_DOWN);
  for (const process of everyProcess) await process.inspect();
  if (scenario.store) {
    // Its heartbeat goes on until then.
    for (const { app } of running) void app.engine.close();
    await clock.advance(COOL_DOWN);
  }
  if (clock.timers > 0) history.leftovers.push(`${clock.timers} timers are still set`);
  return history;
}

/** Each starts with the name of the guarantee that was broken. */
export function violationsIn(history: History): string[] {
  return [
    ...(costsLoads(history.scenario) ? [] : checkOneLoad(history)),
    ...checkInvalidationWins(history),
    ...checkBounds(history),
  ];
}
