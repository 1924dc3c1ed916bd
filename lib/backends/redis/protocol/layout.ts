/*
 * What is stored in Redis. Every later release must find and read it: add to it, never change it.
 *
 *   namespace:{key}:e          the entry        with a version: e:version
 *   namespace:{key}:l          the lock         with a version: l:version
 *   namespace:{key}:f          the fence        for all of its versions, and the entries built from it: g
 *   namespace:{key}:q          the lock on a quorum's server; with a version: q:version
 *   namespace:{tag}:t          the tag's version, as protocol/tag-version.ts describes it
 *   namespace:permits/name     the permits of a name, as protocol/permits.ts describes them
 *   namespace:board/name       a note of the board: see protocol/board.ts
 *   namespace:run              the run of the server that holds these records: see transport/restart-guard.ts
 *
 * The braces put a key's records in one Cluster slot. An entry is one line of fields, and then the value's text:
 *
 *   1 id storedAt fence ttl staleWhileRevalidate staleIfError delta [[tag, version], ...]
 *
 * 1 is the format, and storedAt is in milliseconds by Redis's clock. An entry with a version is valid while `g` holds
 * its fence; one without has "-" there. The scripts write the first four fields. A lock is:
 *
 *   owner waiters fence
 *
 * The owner is a token in small letters and digits. "P" and the name of its holder may follow: see `presence.ts`. The
 * waiters are senders between dashes, or "*" for the whole fleet. A lock that has no such field stands for "*".
 */
import type { NewEntry, Entry, TagVersion } from '../../../protocol/entry.js';
import { type Address, hintsOf, keyInTag, type KeyRange } from '../../../policy/address.js';
import { park, PARKED_FROM } from '../../../protocol/parked.js';
import type { ServerClock } from '../../../support/server-clock.js';
import type { RedisTarget } from '../transport/target.js';

const HEAD = /^1 ([A-Za-z0-9]+) (\d+) ([A-Za-z0-9-]+) /;
const WHOLE_HEAD = new RegExp(`${HEAD.source}(\\d+) (\\d+) (\\d+) (\\d+) ([^\\n]*)\\n`);
const NO_TAGS: readonly TagVersion[] = [];

type Place = Pick<Address, 'key' | 'version'>;

export class Layout {
  readonly channel: string;
  private readonly prefix: string;

  constructor({ keyPrefix, options }: RedisTarget, namespace: string) {
    this.prefix = `${keyPrefix}${namespace}:{`;
    // Unlike keys, channels are common to all of a server's databases.
    this.channel = `${keyPrefix}${namespace}:notices${options.db ? `:${options.db}` : ''}`;
  }

  /** The channel that one process alone subscribes to. */
  channelOf(sender: string): string {
    return `${this.channel}:${sender}`;
  }

  /** Matches every record of this namespace and none of another; with a range, at least those of its keys. */
  pattern(range?: KeyRange): string {
    const [start, part] = range ? hintsOf(range) : ['', ''];
    return `${literal(this.prefix + start)}*${part && `${literal(part)}*`}`;
  }

  /** The key or tag that a record of this namespace belongs to. */
  ownerOf(record: string): string {
    return record.slice(this.prefix.length, record.lastIndexOf('}:'));
  }

  entry({ key, version }: Place): string {
    return `${this.prefix}${key}}:e${version && `:${version}`}`;
  }

  lock({ key, version }: Place): string {
    return `${this.prefix}${key}}:l${version && `:${version}`}`;
  }

  /** The lock on a server of the quorum, which may be the main server too. */
  quorumLock({ key, version }: Place): string {
    return `${this.prefix}${key}}:q${version && `:${version}`}`;
  }

  fence({ key, version }: Place): string {
    return `${this.prefix}${key}}:${version ? 'g' : 'f'}`;
  }

  /** The entry, the lock and the fence, as most scripts take them. */
  records(address: Place): [string, string, string] {
    return [this.entry(address), this.lock(address), this.fence(address)];
  }

  /** Without braces, so that no namespace's `clear` matches it. */
  permits(name: string): string {
    return `${this.prefix.slice(0, -1)}permits/${encodeURIComponent(name.toWellFormed())}`;
  }

  /** Without braces too. */
  note(name: string): string {
    return `${this.prefix.slice(0, -1)}board/${name}`;
  }

  /** Without braces too. */
  get run(): string {
    return `${this.prefix.slice(0, -1)}run`;
  }

  /** The version of a key's tag is the fence of its versions, which every change removes and no load does. */
  tag(tag: string): string {
    const key = keyInTag(tag);
    return key === undefined ? `${this.prefix}${tag}}:t` : this.fence({ key, version: 'any' });
  }
}

export function literal(text: string): string {
  return text.replace(/[\\*?[\]]/g, '\\$&');
}

export function kindOfRecord(key: string): 'entry' | 'tag' | 'guard' {
  const letter = key[key.lastIndexOf('}:') + 2];
  if (letter === 'e') return 'entry';
  return letter === 't' ? 'tag' : 'guard';
}

/** An entry from its fifth field on. */
export function bodyOf({ ttl, staleWhileRevalidate, staleIfError, delta, tagVersions, text }: NewEntry): string {
  return `${ttl} ${staleWhileRevalidate} ${staleIfError} ${delta} ${JSON.stringify(tagVersions)}\n${text}`;
}

export interface StoredEntry extends Entry {
  readonly fence: string;
}

/** Whatever the scripts take for an entry is one here too, or a claim could never name it to be replaced. */
export function parseEntry(reply: unknown, clock: ServerClock): StoredEntry | undefined {
  if (!Buffer.isBuffer(reply)) return undefined;
  const textStart = reply.length < PARKED_FROM ? 0 : reply.indexOf('\n') + 1;
  const entry = parseRecord(reply.toString('utf8', 0, textStart || reply.length), clock);
  return entry && textStart > 0 && entry.storedAt > -Infinity ? park(entry, reply.subarray(textStart)) : entry;
}

function parseRecord(record: string, clock: ServerClock): StoredEntry | undefined {
  const whole = WHOLE_HEAD.exec(record);
  const head = whole ?? HEAD.exec(record);
  if (!head) return undefined;
  const tagVersions = whole && parseTagVersions(head[8] ?? '');
  return {
    id: head[1] ?? '',
    storedAt: tagVersions ? clock.earliestLocal(Number(head[2])) : -Infinity,
    fence: head[3] ?? '',
    ttl: Number(head[4] ?? 0),
    staleWhileRevalidate: Number(head[5] ?? 0),
    staleIfError: Number(head[6] ?? 0),
    delta: Number(head[7] ?? 0),
    tagVersions: tagVersions ?? NO_TAGS,
    text: tagVersions ? record.slice(head[0].length) : '',
  };
}

function parseTagVersions(json: string): readonly TagVersion[] | undefined {
  if (json === '[]') return NO_TAGS;
  try {
    const tagVersions: unknown = JSON.parse(json);
    return Array.isArray(tagVersions) && tagVersions.every(isTagVersion) ? tagVersions : undefined;
  } catch {
    return undefined;
  }
}

function isTagVersion(pair: unknown): pair is TagVersion {
  return Array.isArray(pair) && pair.length === 2 && pair.every((part) => typeof part === 'string');
}
