import { types } from 'node:util';
import type { LoadContext } from '../engine/scope/load-context.js';
import { ABSENT } from '../engine/common/request.js';
import { CacheError } from '../errors.js';
import type { Address } from '../policy/address.js';
import { describe, invalidOption } from '../policy/checks.js';
import type { Policy } from '../policy/policy.js';
import { areEqual } from '../values/keys/equality.js';
import { isObject } from '../values/kinds.js';
import type { AppCache } from './app-cache.js';
import { assertKeyless, keylessWarning } from './keyless-call.js';
import { NameChecks } from './name-checks.js';

export const BATCH = 'CacheService.getOrSetMany';
const MAX_BATCH = 10_000;

export interface Batch<Id> {
  readonly ids: readonly Id[];
  readonly keyOf: (id: Id) => string;
  readonly loader: (ids: Id[], context: LoadContext) => unknown;
  readonly policy: Policy;
}

/** Gives the values by id, in the order asked. */
export async function readBatch<Id>(cache: AppCache, batch: Batch<Id>): Promise<Map<Id, unknown>> {
  const { ids } = batch;
  if (!Array.isArray(ids)) throw invalidIds(`the ids must be an array. They are ${describe(ids)}.`);
  const distinct = [...new Set<Id>(ids)];
  const hasObjects = distinct.some(isObject);
  const loader: Batch<Id>['loader'] = async (missing, context) => {
    const loaded = await batch.loader([...missing], context);
    // Ids may be asked for as text, and come back as the driver's objects.
    const isByValue = types.isMap(loaded) && (hasObjects || isObject(loaded.keys().next().value));
    return isByValue ? matchByKey(missing, loaded as Map<Id, unknown>, batch, cache) : loaded;
  };
  return (hasObjects ? readByValue : readDistinct)(cache, { ...batch, loader }, distinct);
}

async function readDistinct<Id>(cache: AppCache, batch: Batch<Id>, ids: Id[]): Promise<Map<Id, unknown>> {
  if (ids.length > MAX_BATCH) throw invalidIds(`a batch takes at most ${MAX_BATCH} ids. This one has ${ids.length}.`);
  const found = new Map<Id, unknown>();
  if (ids.length === 0) return found;
  const { keyOf, loader, policy } = batch;
  const keys = cache.skipsCache() ? undefined : keysOf(ids, batch, cache);
  const addressOf = (id: unknown): Address => cache.addressOf(keyOf(id as Id), policy);
  const values = await (keys
    ? cache.engine.getOrSetMany({
        ids,
        keys,
        policy,
        addressOf,
        load: (missing, context) => loader(missing as Id[], context),
      })
    : loadAll(ids, batch, cache.bypass(batch.policy, { calls: ids.length })));
  for (const [index, id] of ids.entries()) {
    if (values[index] !== ABSENT) found.set(id, values[index]);
  }
  return found;
}

/** A Map tells objects by identity, so the first of those that are equal stands for all, and each gets its value. */
async function readByValue<Id>(cache: AppCache, batch: Batch<Id>, ids: Id[]): Promise<Map<Id, unknown>> {
  const names = new NameChecks(BATCH, cache.warnOnce);
  const byKey = new Map<string, Id>();
  const firsts = ids.map((id) => firstWithKey(byKey, names.key(batch.keyOf(id)), id, cache));
  const values = await readDistinct(cache, batch, [...byKey.values()]);
  const found = new Map<Id, unknown>();
  for (const [index, first] of firsts.entries()) {
    if (values.has(first)) found.set(ids[index] as Id, values.get(first));
  }
  return found;
}

/** Keys a loader's Map by the objects that were asked for: a database driver makes its own. */
function matchByKey<Id>(ids: Id[], loaded: Map<Id, unknown>, { keyOf }: Batch<Id>, cache: AppCache): Map<Id, unknown> {
  if (ids.every((id) => loaded.has(id))) return loaded;
  const byKey = new Map<string, Id>();
  for (const id of loaded.keys()) {
    let key: string;
    try {
      key = keyOf(id);
    } catch {
      cache.warnOnce(`${BATCH}: "key" threw for an id in the loader's Map. Key it by ids like those that it is given.`);
      continue;
    }
    firstWithKey(byKey, key, id, cache);
  }
  const matched = new Map<Id, unknown>();
  for (const id of ids) {
    const key = keyOf(id);
    if (byKey.has(key)) matched.set(id, loaded.get(byKey.get(key) as Id));
  }
  return matched;
}

function firstWithKey<Id>(byKey: Map<string, Id>, key: string, id: Id, { classes }: AppCache): Id {
  if (!byKey.has(key)) byKey.set(key, id);
  const first = byKey.get(key) as Id;
  if (Object.is(first, id) || areEqual(first, id, classes)) return first;
  throw oneKeyForTwo(first, id);
}

/** `undefined` if the batch is to run uncached. */
function keysOf<Id>(ids: Id[], { keyOf, policy }: Batch<Id>, cache: AppCache): string[] | undefined {
  const names = new NameChecks(BATCH, cache.warnOnce);
  const byKey = new Map<string, Id>();
  try {
    for (const id of ids) {
      const key = names.key(keyOf(id));
      if (byKey.has(key)) throw oneKeyForTwo(byKey.get(key), id);
      byKey.set(key, id);
    }
    return [...byKey.keys()];
  } catch (thrown) {
    assertKeyless(thrown, cache);
    cache.engine.telemetry.uncacheable(policy.name, 'arguments', ids.length);
    return void cache.warnOnce(keylessWarning(thrown));
  }
}

async function loadAll<Id>(ids: Id[], { loader }: Batch<Id>, context: LoadContext): Promise<unknown[]> {
  const loaded = await loader(ids, context);
  if (!types.isMap(loaded)) throw invalidOption(BATCH, 'the loader must return a Map by id.');
  return ids.map((id) => (loaded.has(id) ? loaded.get(id) : ABSENT));
}

function oneKeyForTwo(one: unknown, other: unknown): CacheError {
  const remedy = isObject(one) ? ' If they are equal, add { type, key } for their class to "classes".' : '';
  return invalidIds(`"key" gives one key for two ids, ${describe(one)} and ${describe(other)}.${remedy}`);
}

function invalidIds(problem: string): CacheError {
  return new CacheError('INVALID_KEY', `${BATCH}: ${problem}`);
}
