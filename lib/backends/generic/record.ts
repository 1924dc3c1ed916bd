import { TAG_MEMORY } from '../../policy/policy.js';
import { type Entry, entryOf, lifetimeOf } from '../../protocol/entry.js';
import { nonce } from '../../support/nonce.js';

const FORMAT = '1 ';

interface Lock {
  readonly token: string;
  /** The one that its load began under. */
  readonly fence: string;
  readonly until: number;
}

/** The store's time now, which lies between these two. What is written counts from the first, and ends by the second. */
export interface StoreTime {
  readonly earliest: number;
  readonly latest: number;
}

/**
 * What one record of a store holds, while it is being looked at or changed. As text it is the format's number, these
 * fields as JSON, and after a line break the entry's text. Times are milliseconds by the store's clock.
 */
export class CacheRecord {
  /** The key or tag that it belongs to, which a shortened name doesn't show. */
  owner = '';
  /** Its guards' tokens when it was written. Its token and its entry hold only while they have those. */
  under = '';
  /** A key's fence, a tag's version, a guard's token, the list of a name's permits, or a note of the board. */
  token: string | undefined;
  tokenUntil = 0;
  lock: Lock | undefined;
  entry: Entry | undefined;
  /** Of a tag, erring late. It outlasts the token, for a running load may yet ask. */
  invalidatedAt: number | undefined;
  isChanged = false;
  /** Whether another write has come before one that was tried for the steps at hand. */
  isContested = false;

  /** Leaves out what has expired, and all of a text that can't be read. */
  constructor(
    text: string | undefined,
    readonly now: StoreTime,
  ) {
    const fields = text === undefined ? undefined : parse(text);
    if (!fields) return;
    const { owner, under, token, tokenUntil = 0, lock, entry, invalidatedAt } = fields;
    this.owner = owner;
    this.under = under ?? '';
    this.invalidatedAt = invalidatedAt;
    if (tokenUntil > now.latest) [this.token, this.tokenUntil] = [token, tokenUntil];
    if (lock && lock.until > now.latest) this.lock = lock;
    if (entry && endOf(entry) > now.latest) this.entry = entry;
  }

  /** Until when its guards must keep their tokens. */
  get guardedUntil(): number {
    return Math.max(this.tokenUntil, this.entry ? endOf(this.entry) : 0);
  }

  get until(): number {
    return Math.max(this.guardedUntil, this.lock?.until ?? 0, (this.invalidatedAt ?? -Infinity) + TAG_MEMORY);
  }

  /** Gives the token, made if missing, and keeps it for at least `keepFor`. `spare` saves the next caller a write. */
  keepToken(keepFor: number, spare = 0, make = nonce): string {
    if (this.token === undefined || this.tokenUntil < this.now.earliest + keepFor) {
      this.setToken(this.token ?? make(), keepFor + spare);
    }
    return this.token!;
  }

  setToken(token: string, keepFor: number): void {
    this.token = token;
    this.tokenUntil = this.now.earliest + keepFor;
    this.isChanged = true;
  }

  setLock(lock: Lock | undefined): void {
    this.lock = lock;
    this.isChanged = true;
  }

  /** Puts an entry, or none, in the place of the old one. The token goes, which overtakes every running load. */
  replace(entry: Entry | undefined): void {
    this.entry = entry;
    this.token = undefined;
    this.tokenUntil = 0;
    this.isChanged = true;
  }

  toText(): string {
    const { owner, under, token, tokenUntil, lock, entry, invalidatedAt } = this;
    const head = JSON.stringify({
      owner,
      under: under || undefined,
      token,
      tokenUntil: tokenUntil || undefined,
      lock,
      invalidatedAt,
      entry: entry && { ...entry, text: undefined },
    });
    return entry ? `${FORMAT}${head}\n${entry.text}` : FORMAT + head;
  }
}

export function holdsEntry(text: string): boolean {
  return text.includes('\n');
}

function endOf(entry: Entry): number {
  return entry.storedAt + lifetimeOf(entry);
}

type Fields = Partial<CacheRecord> & Pick<CacheRecord, 'owner'>;

function parse(text: string): Fields | undefined {
  if (!text.startsWith(FORMAT)) return undefined;
  const end = text.indexOf('\n');
  try {
    const fields = JSON.parse(text.slice(FORMAT.length, end < 0 ? undefined : end)) as Fields;
    const { owner, token = '', entry } = fields;
    if (typeof owner !== 'string' || typeof token !== 'string') return undefined;
    if (!entry) return fields;
    fields.entry =
      end >= 0 && isEntry(entry) ? entryOf({ ...entry, text: text.slice(end + 1) }, entry.storedAt) : undefined;
    return fields;
  } catch {
    return undefined;
  }
}

function isEntry({ id, storedAt, ttl, staleWhileRevalidate, staleIfError, delta, tagVersions }: Entry): boolean {
  return (
    typeof id === 'string' &&
    [storedAt, ttl, staleWhileRevalidate, staleIfError, delta].every(Number.isFinite) &&
    tagVersions.every(([tag, version]) => typeof tag === 'string' && typeof version === 'string')
  );
}
