import { contenders } from '../contenders.mjs';
import { values } from './values.mjs';

const TEN_MINUTES = 600_000;

/** The one cache that this process runs, and the origin behind it. Tasks replace `origin` to suit them. */
export const subject = { cache: undefined, value: undefined, origin: undefined, loads: 0 };

let keysMade = 0;

/** A key that nothing has asked for yet. */
export const newKey = () => `new:${process.pid}:${keysMade++}`;

export async function open({
  id,
  url,
  namespace = id,
  ttl = TEN_MINUTES,
  guarded = false,
  tagged = contenders[id].tagged,
  value = 'product',
  settings,
}) {
  await subject.cache?.close();
  subject.value = values[value];
  subject.origin ??= subject.value.make;
  const { library, ...options } = contenders[id];
  const { open } = await import(`../libraries/${library}.mjs`);
  subject.cache = await open({ ...options, url, namespace, ttl, guarded, tagged, load, settings });
}

async function load(key) {
  subject.loads++;
  return subject.origin(key);
}

/** Runs `work`, and fails unless it made as many loads as `expected` says: a "hit" that loads is no hit. */
export async function expectLoads(work, expected) {
  const before = subject.loads;
  const result = await work();
  const loads = subject.loads - before;
  if (loads !== expected(result)) throw new Error(`Expected ${expected(result)} loads, and counted ${loads}.`);
  return result;
}
