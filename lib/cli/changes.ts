import type { Writer } from '../engine/write/write.js';
import { type Address, addressOf, tagsOf, unqualify } from '../policy/address.js';
import type { Invocation } from './arguments.js';
import type { Cache } from './cache.js';
import { describeKey, searchNearKeys } from './near.js';
import { counted, inScope, masked, progressPrinter, quoted, type Report } from './output.js';

/** A look at a key brings its value, so only so many are in memory at once. */
const LOOKED_AT_ONCE = 64;
/** Of the keys that had no entry, so many are named, with their near matches. */
const MAX_EXPLAINED = 10;

/** A key that has no entry is deleted all the same: a replica may have a copy, or a `@CachePut` under way. */
export async function deleteKeys(cache: Cache, { names, scope }: Invocation): Promise<Report> {
  const keys = [...new Set(names)];
  const addresses = keys.map((key) => addressOf(key, scope, undefined));
  const wereThere: boolean[] = [];
  for (let start = 0; start < keys.length; start += LOOKED_AT_ONCE) {
    const slice = addresses.slice(start, start + LOOKED_AT_ONCE);
    wereThere.push(...(await Promise.all(slice.map((address) => isThere(cache, address)))));
  }
  const warnings = await change(cache, (writer) => writer.delete(addresses));

  const deleted = keys.filter((_, index) => wereThere[index]);
  const missing = keys.filter((_, index) => !wereThere[index]);
  const findNear = missing.length > 0 ? await searchNearKeys(cache) : undefined;
  const absent = await Promise.all(
    missing.map(async (key, index) => ({ key: masked(key), near: index < MAX_EXPLAINED ? await findNear!(key) : [] })),
  );
  const lines = [
    ...(deleted.length > 0 ? [`Deleted ${listed(deleted, 'key')}${inScope(scope)}.`] : []),
    ...absent
      .slice(0, MAX_EXPLAINED)
      .flatMap(({ key, near }) => [
        `The key ${quoted(key)} had no entry${inScope(scope)}.`,
        ...near.map((other) => `  Near match: ${describeKey(other)}`),
      ]),
    ...(absent.length > MAX_EXPLAINED ? [`Nor had ${absent.length - MAX_EXPLAINED} more.`] : []),
  ];
  return { data: { result: 'done', absent }, lines, warnings };
}

export async function invalidate(cache: Cache, { names, scope, stale }: Invocation): Promise<Report> {
  const tags = tagsOf(names, scope);
  const unused = await checkTags(cache, tags, scope);
  const warnings = await change(cache, (writer) => (stale ? writer.markTagsStale(tags) : writer.invalidateTags(tags)));
  const named = listed(names, 'tag') + inScope(scope);
  const lines = [stale ? `Marked ${named} stale.` : `Invalidated ${named}.`];
  return { data: { result: 'done' }, lines, warnings: [...unused, ...warnings] };
}

export async function clear(cache: Cache, { prefix, scope }: Invocation): Promise<Report> {
  const range = prefix === undefined && scope === undefined ? undefined : { scope, prefix: prefix ?? '' };
  const printProgress = progressPrinter();
  let removed = 0;
  const warnings = await change(cache, (writer) =>
    writer.clear(range, (soFar) => {
      removed = soFar;
      printProgress(`Clearing: ${counted(removed, 'entry', 'entries')} removed so far.`);
    }),
  );
  const keys = prefix === undefined ? 'all keys' : `the keys that start with ${quoted(prefix)}`;
  const where = range && scope === undefined ? ' outside any scope' : inScope(scope);
  const lines = [`Cleared ${keys}${where}: ${counted(removed, 'entry', 'entries')}.`];
  return { data: { result: 'done', removed }, lines, warnings };
}

/** Throws unless the server has applied it. Gives warnings. */
async function change({ engine }: Cache, apply: (writer: Writer) => Promise<unknown>): Promise<string[]> {
  await apply(engine.writer).catch((error: Error) => {
    throw new Error(`The change was not confirmed, so run this again. ${error.message}`);
  });
  // A user who may not use the channel changes Redis, and tells nobody.
  const health = engine.health();
  if (health.status === 'up') return [];
  return [`The server has the change, but replicas may keep their copies for up to "local.maxLag". ${health.reason}.`];
}

/** Whether a key has an entry in any version, or a load under way. One that can't be read is left for the change to fail on. */
async function isThere(cache: Cache, address: Address): Promise<boolean> {
  const looks = [cache.backend.read(address), cache.readLock(address), cache.mayHaveVersions(address)];
  return (await Promise.allSettled(looks)).some((look) => look.status === 'rejected' || look.value);
}

/** A tag has a record for as long as an entry has the tag. One that can't be read is left for the change to fail on. */
async function checkTags({ backend }: Cache, tags: readonly string[], scope: string | undefined): Promise<string[]> {
  const records = await Promise.allSettled(tags.map((tag) => backend.readTag(tag)));
  const unused = tags.filter((_, index) => records[index]?.status === 'fulfilled' && !records[index].value);
  if (unused.length === 0) return [];
  const others = unused.length > 1 ? `, nor ${unused.length - 1} more` : '';
  const hint = scope === undefined ? '' : ' Tags have scopes only with "context.scopeTags".';
  return [`No entry had the tag ${quoted(unqualify(unused[0]!).name)}${inScope(scope)}${others}.${hint}`];
}

function listed(names: readonly string[], kind: string): string {
  return names.length === 1 ? `the ${kind} ${quoted(names[0]!)}` : counted(names.length, kind);
}
