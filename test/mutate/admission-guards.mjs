import { spec } from './checks.mjs';
import { guardOfRow } from './row.mjs';

const engine = (title) => spec('test/unit/engine/admission.spec.ts', title);
const late = (title) => spec('test/unit/engine/late-loads.spec.ts', title);
const cold = (title) => spec('test/simulation/cold.spec.ts', title);
const CONTROLLER = spec('test/unit/engine/limit.spec.ts', 'the controller');
const LATE_ARGUMENTS = spec('test/e2e/wrong-arguments.spec.ts', 'after its timeout');
const CUT_NAMES = spec('test/e2e/small-heap.spec.ts', 'was cut from');

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const ADMISSION_GUARDS = [
  ['further-cuts', 'engine/admission/limit', 'hasHelped && isStillFull', 'false', CONTROLLER],
  ['cut-in-vain', 'engine/admission/limit', '!hasHelped && room === undefined', 'false', CONTROLLER],
  ['failures', 'engine/admission/limit', 'isFailing && size > floor', 'false', CONTROLLER],
  ['shared-limit', 'engine/admission/admission', '!lane.isAuto || shared.hasRoom', 'true', cold('fifty names')],
  ['outdated-times', 'engine/admission/admission', 'shared.limit.usual! < SLOW', 'true', cold('slower together')],
  ['overdue', 'engine/admission/admission', '!lane.isOverdue(ticket, this.shared.movedAt, now)', 'true', cold('wait for each other')],
  ['short-patience', 'engine/admission/lane', 'Math.min(patience, atMost)', 'patience', engine('a DataLoader')],
  ['healthy-burst', 'engine/admission/admission', '!isAuto || !isQuick', 'true', cold('short timeout')],
  ['overtaken-flight', 'engine/load/flights', ' && !this.isOvertaken(running)', '', engine('overtaken load')],
  ['first-stall', 'engine/admission/admission', 'gauge.widen();', ';', cold('200 keys of 20 s')],
  ['hang', 'engine/admission/admission', 'gauge.resize(gauge.floor);', '', engine('a few loads a second')],
  ['idle', 'engine/admission/admission', 'lane.gauge.forgetIfIdle(now);', '', engine('a few loads a second')],
  ['quick-name', 'engine/admission/admission', '(lane.usual ?? this.usual ?? 1)', '1', engine('of a quick name')],
  ['demand', 'engine/admission/slot', 'this.lane.queue.raise(ticket);', '', engine('in order of demand')],
  ['nested-demand', 'engine/admission/slot', 'slot.addDemand(untold);', ';', engine('callers of the pages')],
  ['stale', 'engine/read', ' || this.admission.isSaturated(request.policy)', '', engine('within staleIfError')],
  ['late-slot', 'engine/load/run', 'if (!late) this.finish', 'this.finish', engine('no more than maxConcurrentLoads')],
  ['late-signal', 'engine/load/run', 'settled && !this.hasTakenSignal', 'settled', late('its signal')],
  ['late-arguments', 'engine/load/run', 'stopWatching ??= watch();', '', LATE_ARGUMENTS],
  ['late-fence', 'engine/load/lock', 'this.backend.claim(address, claim), ', '', late('failed its callers')],
  ['churn', 'engine/load/wait-budget', ' || this.isChurning()', '', cold('faster than it loads')],
  ['churn-end', 'engine/lookup/lookup', 'entry?.isFresh(asked.time)', 'false', engine('stored between them')],
  ['churn-gap', 'engine/common/churn', ' && lastAt - duration - streak.lastAt <= MAX_GAP', '', engine('far apart')],
  ['own-text', 'support/own-text', 'text.length < SHORTEST_SLICE', 'true', CUT_NAMES],
].map(guardOfRow('admission-'));
