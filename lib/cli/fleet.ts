// The commands that speak to the running replicas.
import { describeOrder } from '../engine/fleet/fleet-modes.js';
import { isKnownTo, type Report as ReplicaReport } from '../engine/fleet/roll-call.js';
import type { CacheMode } from '../policy/cache-policy.js';
import { ORDERS } from '../protocol/board.js';
import { parseOrders } from '../protocol/orders.js';
import type { Invocation } from './arguments.js';
import type { Cache } from './cache.js';
import { nearNames } from './near.js';
import { counted, masked, quoted, type Report } from './output.js';
import { linesOf, totalsOf } from './totals.js';

const NOBODY = 'No replica answered. Those of release 0.2 never do, and take no mode.';

/** Sums the counters of the replicas that are running. */
export async function stats(cache: Cache, { expected }: Invocation): Promise<Report> {
  const reports = await cache.engine.rollCall.take(expected);
  const orders = parseOrders(await cache.backend.board!.update(ORDERS, () => undefined)).modes;
  // A lift says something only after an override for all names.
  const isAllSet = orders.some(({ name, mode }) => name === undefined && mode !== null);
  const modes = orders
    .filter(({ mode }) => mode !== null || isAllSet)
    .map(({ name, mode }) => ({ name: name && masked(name), mode }));
  const names = totalsOf(reports);
  const outages = reports.reduce((sum, report) => sum + report.outages, 0);
  const warnings = await checkAnswers(cache, reports, expected);
  if (reports.some(({ isPartial }) => isPartial)) warnings.push('A replica had no room to report all of its names.');
  const head = `${counted(reports.length, 'replica')}, with ${counted(outages, 'outage')} since they started.`;
  return {
    data: { replicas: reports.length, outages, modes, names: Object.fromEntries(names) },
    lines: [head, ...modes.map(describeOrder), ...linesOf(names)],
    warnings,
  };
}

/** `CacheService.setMode`. A replica reads the mode along with the roll call, so each that answers has it. */
export async function setMode(cache: Cache, { names: [word], name, expected }: Invocation): Promise<Report> {
  const mode = word === 'null' ? null : (word as CacheMode);
  const { fleetModes, rollCall } = cache.engine;
  await fleetModes.set(mode, name).catch((error: Error) => {
    throw new Error(`The change was not confirmed. ${error.message}`);
  });
  const reports = await rollCall.take(expected).catch((error: Error) => {
    throw new Error(`The mode is stored, but the replicas could not be asked about it. ${error.message}`);
  });
  const warnings = await checkAnswers(cache, reports, expected);
  if (name !== undefined && reports.length > 0 && !isKnownTo(reports, name)) {
    const known = reports.flatMap(({ names, declared }) => [...Object.keys(names), ...declared]);
    const near = nearNames(name, known).map(quoted).join(' or ');
    warnings.push(
      `No replica knows the name ${quoted(name)}. ${near ? `Did you mean ${near}?` : 'See those in "stats".'}`,
    );
  }
  const order = { name: name && masked(name), mode };
  return {
    data: { result: 'done', ...order, replicas: reports.length },
    lines: [describeOrder(order), `Confirmed by ${counted(reports.length, 'replica')}.`],
    warnings,
  };
}

/** A namespace in which replicas answer is the right one, however empty. */
async function checkAnswers(cache: Cache, reports: readonly ReplicaReport[], expected: number): Promise<string[]> {
  if (reports.length === 0) return [NOBODY, ...(await cache.checkNamespace())];
  return reports.length < expected ? [`Only ${reports.length} of ${expected} replicas answered.`] : [];
}
