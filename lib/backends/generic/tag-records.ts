import { LRUCache } from 'lru-cache';
import { TAG_MEMORY } from '../../policy/policy.js';
import type { TagState } from '../../protocol/backend.js';
import { softVersion, timeOfMark } from '../../protocol/tag-version.js';
import type { Clock } from '../../support/clock.js';
import { nonce } from '../../support/nonce.js';
import type { ServerClock } from '../../support/server-clock.js';
import type { Layout } from './layout.js';
import type { CacheRecord } from './record.js';
import type { Records } from './records.js';

const MAX_SEEN = 20_000;
/** A tag is kept this share longer than it was asked to be, so that a popular one is seldom written. */
const SPARE = 0.25;

type Tag = Pick<CacheRecord, 'token' | 'invalidatedAt'>;

/** The versions of tags, and when each was last invalidated. */
export class TagRecords {
  /**
   * Where the store has no clock, no other host's word says that an invalidation came before a load. That this process
   * had already seen the version that it made does.
   */
  private readonly firstSeen: LRUCache<string, { readonly version: string; readonly at: number }> | undefined;

  constructor(
    private readonly records: Records,
    private readonly layout: Layout,
    private readonly clock: Clock,
    private readonly serverClock: ServerClock,
    hasClock: boolean,
  ) {
    this.firstSeen = hasClock ? undefined : new LRUCache({ max: MAX_SEEN });
  }

  read(tag: string): Promise<string | undefined> {
    return this.records.read(this.layout.tag(tag), (record) => {
      if (this.firstSeen) this.timeOfInvalidation(tag, record);
      return record.token;
    });
  }

  async markedAt(tag: string, held: string): Promise<number | undefined> {
    const micros = timeOfMark(held, await this.read(tag));
    return micros === undefined ? undefined : this.serverClock.earliestLocal(micros / 1000);
  }

  async keep(tag: string, keepFor: number): Promise<TagState> {
    const kept = await this.records.update(this.layout.tag(tag), (record) => ({
      token: record.keepToken(keepFor, SPARE * keepFor, () => `0 ${nonce()}`),
      invalidatedAt: record.invalidatedAt,
    }));
    return { version: kept.token, invalidatedAt: this.timeOfInvalidation(tag, kept) };
  }

  /** Takes its version away, and leaves no record where there was none. */
  end(tag: string): Promise<void> {
    return this.records.update(this.layout.tag(tag), (record) => record.replace(undefined));
  }

  /** The new version is soft if it `marks` and there is one to be marked. */
  async advance(tag: string, marks: boolean): Promise<void> {
    const calledAt = this.clock.now();
    const advanced = await this.records.update(this.layout.tag(tag), (record): Tag => {
      const { earliest } = record.now;
      const micros = Math.floor(earliest * 1000);
      const marked = marks ? record.token : undefined;
      const token = marked ? softVersion(marked, micros, nonce()) : `${micros} ${nonce()}`;
      record.setToken(token, Math.max(TAG_MEMORY, marked ? record.tokenUntil - earliest : 0));
      record.invalidatedAt = Math.max(record.invalidatedAt ?? -Infinity, this.serverClock.latestOnServer(calledAt));
      return { token, invalidatedAt: record.invalidatedAt };
    });
    this.timeOfInvalidation(tag, advanced);
  }

  /** By this process's clock, erring late. */
  private timeOfInvalidation(tag: string, { token, invalidatedAt }: Tag): number {
    if (token === undefined || invalidatedAt === undefined) return -Infinity;
    // Whatever the clocks say, it has happened by now.
    if (!this.firstSeen) return Math.min(this.serverClock.latestLocal(invalidatedAt), this.clock.now());
    let seen = this.firstSeen.get(tag);
    if (seen?.version !== token) this.firstSeen.set(tag, (seen = { version: token, at: this.clock.now() }));
    return seen.at;
  }
}
