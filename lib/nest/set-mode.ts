import { isKnownTo } from '../engine/fleet/roll-call.js';
import { type Check, checkOption, checkOptions, invalidOption } from '../policy/checks.js';
import type { CacheMode } from '../policy/cache-policy.js';
import { labelCheck, modeCheck } from '../policy/policy.js';
import { isObject } from '../values/kinds.js';
import type { AppCache } from './app-cache.js';
import { loggerOf } from './cache-name.js';

/** What `setMode` is to reach. */
export interface ModeOptions {
  /** One `name`, as `stats()` has it. One that is `undefined` is an error: for all names, leave it out. */
  name?: string;
}

const WHERE = 'CacheService.setMode';
const modeOrLiftCheck: Check<CacheMode | null> = {
  accepts: `${modeCheck.accepts}, or null to leave it to the policy`,
  parse: (value) => (value === null ? null : modeCheck.parse(value)),
};

/** Checks the arguments of `CacheService.setMode`, carries it out, and warns if it can have no effect. */
export async function setMode(cache: AppCache, givenMode: unknown, options: unknown = {}): Promise<void> {
  const mode = checkOption(modeOrLiftCheck, givenMode, 'mode', WHERE);
  const name = nameIn(options);
  const { engine, settings } = cache;
  const logger = loggerOf(settings.name);
  if (!settings.enabled) return logger.warn(`${WHERE} has no effect on any replica: here "enabled" is false.`);
  await engine.fleetModes.set(mode, name);
  if (name === undefined || isKnownTo([cache.report()], name)) return;
  const others = await engine.rollCall.take().catch(() => undefined);
  if (!others || isKnownTo(others, name)) return;
  logger.warn(
    `${WHERE}: no running replica knows the name ${JSON.stringify(name)}. Is it misspelt? ` +
      `A method's name is "Class.method", unless its policy has a "name".`,
  );
}

function nameIn(options: unknown): string | undefined {
  if (!isObject(options)) throw invalidOption(WHERE, "a name goes in an object, as in { name: 'Products.find' }.");
  checkOptions({ name: labelCheck }, options, WHERE);
  // Elsewhere `undefined` keeps an option's default. Here that would reach more than was meant.
  return 'name' in options ? checkOption(labelCheck, options.name, 'name', WHERE) : undefined;
}
