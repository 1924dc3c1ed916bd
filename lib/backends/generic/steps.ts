// What each operation does to a key's record. They follow the Redis scripts, and one suite holds both to that.
import { ANY_ENTRY, type Change, type Claim, type ClaimRequest } from '../../protocol/backend.js';
import { type Entry, entryOf, expiredBy, type NewEntry } from '../../protocol/entry.js';
import { marksOf } from '../../protocol/marks.js';
import type { CacheRecord } from './record.js';

/** In the id of an entry that was marked stale, whose `storedAt` has not moved. */
const MARKED = 'Z0';

/** A lock whose fence has changed guards a load that can't commit any more. */
export function claim(record: CacheRecord, { token, replaces, lease, keepFor, force }: ClaimRequest): Claim {
  const { entry, lock, now } = record;
  if (entry && replaces !== entry.id && replaces !== ANY_ENTRY) return { kind: 'entry', entry };
  const isBusy = lock !== undefined && lock.fence === record.token;
  if (isBusy && !force) return { kind: 'busy', retryIn: Math.ceil(lock.until - now.latest) };
  const fence = record.keepToken(keepFor);
  if (!isBusy) record.setLock({ token, fence, until: now.earliest + lease });
  return entry ? { kind: 'granted', fence, isReplacing: true } : { kind: 'granted', fence };
}

export function renew(record: CacheRecord, token: string, lease: number): void {
  if (record.lock?.token === token) record.setLock({ ...record.lock, until: record.now.earliest + lease });
}

export function commit(
  record: CacheRecord,
  token: string,
  fence: string,
  newEntry: NewEntry,
): 'stored' | 'overtaken' | undefined {
  const isCurrent = record.token === fence;
  if (isCurrent) store(record, newEntry);
  const wasOwn = unlock(record, token);
  if (isCurrent) return 'stored';
  return wasOwn ? 'overtaken' : undefined;
}

/** Drops the entry if `outdatedFence` is current. Says whether there is anything to announce. */
export function release(record: CacheRecord, token: string, outdatedFence: string | undefined): boolean {
  const isOutdated = record.entry !== undefined && outdatedFence !== undefined && record.token === outdatedFence;
  if (isOutdated) [record.entry, record.isChanged] = [undefined, true];
  return unlock(record, token) || isOutdated;
}

export function add(record: CacheRecord, replaces: string, newEntry: NewEntry, isLate: boolean): boolean | 'late' {
  if ((record.entry?.id ?? replaces) !== replaces) return false;
  if (isLate) return 'late';
  store(record, newEntry);
  return true;
}

function store(record: CacheRecord, newEntry: NewEntry): void {
  record.replace(entryOf(newEntry, record.now.earliest));
}

/** Ends the freshness of `old` now, from when its stale windows count. */
function markStale(record: CacheRecord, old: Entry | undefined, newId: string): void {
  record.replace(old && expiredBy({ ...old, id: newId + MARKED + marksOf(old.id) }, record.now.earliest));
}

/** With no change, or a delete, it leaves no entry. */
export function apply(record: CacheRecord, change: Change | undefined, old: Entry | undefined): void {
  if (change?.kind === 'set') store(record, change.newEntry);
  else if (change?.kind === 'markStale') markStale(record, old, change.newId);
  else record.replace(undefined);
}

/** Whatever the clock of its writer said, an entry has been stored by now, and one that was marked is stale. */
export function localEntryOf(entry: Entry, storedAt: number, now: number): Entry {
  const local = entryOf(entry, Math.min(storedAt, now));
  return entry.id.includes(MARKED) ? expiredBy(local, now) : local;
}

function unlock(record: CacheRecord, token: string): boolean {
  const isOwn = record.lock?.token === token;
  if (isOwn) record.setLock(undefined);
  return isOwn;
}
