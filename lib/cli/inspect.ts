import { keyInTag, unqualify } from '../policy/address.js';
import { COMPRESSED, decompress } from '../protocol/compression.js';
import { type Entry, expiredBy, lifetimeOf, loadedAtOf, NOT_FOUND, type TagVersion } from '../protocol/entry.js';
import { timeOfInvalidation } from '../protocol/tag-version.js';
import { systemClock } from '../support/clock.js';
import type { Invocation } from './arguments.js';
import { type Cache, MAX_SCANNED } from './cache.js';
import { type EntryDetails, type Inspection, linesOf, type TagDetails } from './inspection.js';
import { searchNearKeys } from './near.js';
import { masked, type Report } from './output.js';
import { addressWith, readVersions } from './versions.js';

/** The letters before a value's JSON. */
const MARKERS = new RegExp(`^${NOT_FOUND}?[jt]`);
/** The app's `maxValueBytes` is not known here. */
const MAX_INFLATED = 256 * 1024 * 1024;

/** Judges an entry as a replica would, short of decoding it: that would need the app's classes. */
export async function inspect(cache: Cache, invocation: Invocation): Promise<Report> {
  const { names, scope, version, value: showsValue } = invocation;
  const { backend } = cache;
  const key = names[0]!;
  const address = addressWith(key, scope, version);
  const [entry, lock, { names: versions, isComplete }] = await Promise.all([
    backend.read(address),
    cache.readLock(address),
    readVersions(cache, address),
  ]);
  // A cached response always has a version, and nobody knows it by heart.
  if (!entry && !lock && version === undefined && versions.length === 1)
    return inspect(cache, { ...invocation, version: versions[0] });
  const details: EntryDetails = entry ? await detailsOf(cache, entry, showsValue) : { state: 'absent' };
  const isUnknown = !entry && !lock && versions.length === 0;
  const inspection: Inspection = {
    key: masked(key),
    scope: scope && masked(scope),
    version: version && masked(version),
    ...details,
    lock,
    otherVersions: versions.filter((other) => other !== version),
    near: isUnknown ? await (await searchNearKeys(cache))(key) : undefined,
  };
  const warnings = isComplete
    ? []
    : [`Other versions may be missing: they are found by name, among up to ${MAX_SCANNED} keys.`];
  return { data: inspection, lines: linesOf(inspection), warnings };
}

/** An entry's state, times, size and tags. */
export async function detailsOf(cache: Cache, stored: Entry, showsValue = false): Promise<EntryDetails> {
  const { storedAt, tagVersions } = stored;
  const isCompressed = stored.text.startsWith(COMPRESSED);
  const text = isCompressed ? await decompress(stored.text, MAX_INFLATED) : stored.text;
  const value = jsonOf(text);
  if (value === undefined) return { state: 'unreadable' };
  const checked = await Promise.all(tagVersions.map((tagVersion) => checkTag(cache, tagVersion)));
  const tags = checked.filter(({ isKey }) => !isKey).map(({ tag }) => tag);
  const parts = checked.filter(({ isKey }) => isKey).map(({ tag: { tag: key, ...rest } }) => ({ key, ...rest }));
  const isInvalidated = checked.some(({ tag }) => tag.state === 'invalidated');
  const entry = checked.reduce((aged, { markedAt = Infinity }) => expiredBy(aged, markedAt), stored);
  const elapsed = Math.max(Math.round(systemClock.now() - storedAt), 0);
  const byAge = elapsed < entry.ttl ? 'fresh' : elapsed < entry.ttl + entry.staleWhileRevalidate ? 'stale' : 'expired';
  return {
    state: isInvalidated ? 'invalidated' : byAge,
    notFound: text.startsWith(NOT_FOUND),
    age: elapsed + Math.round(storedAt - loadedAtOf(stored)),
    freshFor: isInvalidated ? 0 : Math.max(entry.ttl - elapsed, 0),
    expiresIn: Math.max(lifetimeOf(entry) - elapsed, 0),
    bytes: Buffer.byteLength(text),
    compressedBytes: isCompressed ? stored.text.length : undefined,
    tags,
    parts: parts.length > 0 ? parts : undefined,
    value: showsValue ? value : undefined,
  };
}

async function checkTag(
  cache: Cache,
  [stored, version]: TagVersion,
): Promise<{ tag: TagDetails; isKey: boolean; markedAt?: number }> {
  const key = keyInTag(stored);
  const isKey = key !== undefined;
  const { name: tag, scope } = unqualify(key ?? stored);
  const current = await cache.backend.readTag(stored);
  if (current === version) return { tag: { tag, scope, state: 'valid' }, isKey };
  const markedAt = await cache.backend.markedAt(stored, version);
  if (markedAt !== undefined) return { tag: { tag, scope, state: 'stale' }, isKey, markedAt };
  // A key's version doesn't say when it was made.
  const micros = current === undefined || isKey ? 0 : timeOfInvalidation(current);
  const at = micros > 0 ? await cache.localTimeOf(stored, micros / 1000) : undefined;
  const invalidatedAgo = at === undefined ? undefined : Math.max(Math.round(systemClock.now() - at), 0);
  return { tag: { tag, scope, state: 'invalidated', invalidatedAgo }, isKey };
}

function jsonOf(text: string): unknown {
  try {
    return MARKERS.test(text) ? JSON.parse(text.replace(MARKERS, '')) : undefined;
  } catch {
    return undefined;
  }
}
