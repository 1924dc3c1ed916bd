import { keyInTag, tagsOf } from '../../policy/address.js';
import { TAG_MEMORY } from '../../policy/policy.js';
import type { Backend, TagState } from '../../protocol/backend.js';
import { lifetimeOf, type NewEntry, type TagVersion } from '../../protocol/entry.js';
import type { Message } from '../../protocol/message.js';
import { isOnlyMarked } from '../../protocol/tag-version.js';
import { SingleFlight } from '../../support/single-flight.js';
import type { Inheritance } from '../scope/dependencies.js';
import type { InvalidationLog, Timestamp } from './invalidation-log.js';
import type { MessageRouter } from './messages.js';
import type { CacheRequest } from './request.js';

/** Tags by row are too many to remember for long. A load that takes longer is judged by their broader tags too. */
const BRIEF_MEMORY = 30_000;

/** Checks tags for a request's entry, and gives their names in the store: unscoped, and with `scopeTags` scoped too. */
export function storedTags({ address: { tagScope } }: CacheRequest, tags: unknown, areKept?: boolean): string[] {
  const unscoped = tagsOf(tags, undefined, areKept);
  return tagScope === undefined ? unscoped : [...unscoped, ...tagsOf(tags, tagScope, areKept)];
}

/** The tags that a policy gives before the value is known. */
export function tagsFor(request: CacheRequest, areKept?: boolean): readonly string[] {
  const { tags } = request.policy;
  return typeof tags === 'function' || tags.length > 0 ? storedTags(request, declaredTags(request), areKept) : tags;
}

/** Gives the load that makes a request the tags which that declares, whatever comes of it. */
export function passOnTags(request: CacheRequest): void {
  request.dependent?.inherit(unversioned(tagsFor(request)));
}

/** Tags that were named only after their load had begun. */
export function unversioned(tags: readonly string[]): Inheritance {
  return { tagVersions: tags.map((tag) => [tag, undefined]), freshUntil: Infinity };
}

/** Spares most hits the checking of their tags: an entry lists its policy's first, and most are stored as they are written. */
export function beginsWithTagsOf(request: CacheRequest, stored: readonly string[]): boolean {
  const tags = declaredTags(request);
  if (request.address.tagScope !== undefined || !Array.isArray(tags) || tags.length > stored.length) return false;
  return tags.every((tag, index) => tag === stored[index] && stored[index]![0] !== '@');
}

function declaredTags({ policy: { tags }, self, args, held }: CacheRequest): unknown {
  return typeof tags === 'function' ? tags.call(self, ...(held?.asCalled() ?? args)) : tags;
}

/**
 * Reads and compares the versions of tags. Those who ask about one tag at once share one question, but only until it is
 * sent: an earlier one could miss an invalidation that a later caller knows of.
 */
export class Tags {
  /** Each gives the broader tag that is invalidated with a tag, if it knows of one. */
  readonly broadenings: ((tag: string) => string | undefined)[] = [];
  private readonly unsentReads = new SingleFlight<Promise<string | undefined>>();
  private readonly unsentKeeps = new SingleFlight<{ keepFor: number; state: Promise<TagState> }>();

  constructor(
    private readonly backend: Backend,
    private readonly messages: MessageRouter,
    private readonly log: InvalidationLog,
    private readonly lease: number,
  ) {}

  /**
   * Until when an entry with these versions may be fresh: `Infinity` if they are current, the time of the first mark if
   * a tag was marked stale, and `undefined` if one was invalidated.
   */
  async freshUntil(versions: readonly TagVersion[]): Promise<number | undefined> {
    const current = (await this.versionsOf(versions.map(([tag]) => tag))).map(([, version]) => version);
    const marked: TagVersion[] = [];
    for (const [index, [tag, version]] of versions.entries()) {
      if (current[index] === version) continue;
      if (!isOnlyMarked(version, current[index])) return undefined;
      marked.push([tag, version]);
    }
    if (marked.length === 0) return Infinity;
    const times = await Promise.all(marked.map(([tag, version]) => this.backend.markedAt(tag, version)));
    return times.every((time) => time !== undefined) ? Math.min(this.log.timestamp().time, ...times) : undefined;
  }

  async versionsOf(tags: readonly string[]): Promise<[tag: string, version: string | undefined][]> {
    const versions = await Promise.all(
      tags.map((tag) => this.unsentReads.join(tag, (end) => sendSoon(end, () => this.backend.readTag(tag)))),
    );
    return tags.map((tag, index) => [tag, versions[index]]);
  }

  async areCurrent(versions: readonly TagVersion[]): Promise<boolean> {
    return (await this.freshUntil(versions)) === Infinity;
  }

  /** Reads the tags' versions, and has the store keep them for longer than `duration`. */
  read(tags: readonly string[], duration: number): Promise<TagVersion[]> {
    return this.keep(tags, duration).then((states) => states.map(({ version }, index) => [tags[index]!, version]));
  }

  /**
   * Gives the entry with its tags' versions as they are now, or `undefined` if one was invalidated since its load had
   * `begun`. A tag that was `known` then must have kept its version. Any other is judged by when the store last saw it
   * invalidated, and by the version that it was `inherited` with. That version alone would not do: 1. the load reads a
   * row; 2. the row's tag is invalidated; 3. the load reads a part that has the tag, in its new version.
   */
  async reread(
    entry: NewEntry,
    known: readonly TagVersion[],
    begun?: Timestamp,
    inherited?: ReadonlyMap<string, string | undefined>,
  ): Promise<NewEntry | undefined> {
    const tags = entry.tagVersions.map(([tag]) => tag);
    const states = await this.keep(tags, lifetimeOf(entry));
    const before = new Map(known);
    const now = this.log.timestamp().time;
    const isOvertaken = states.some(({ version, invalidatedAt }, index) => {
      const tag = tags[index]!;
      if (keyInTag(tag) !== undefined) return inherited?.get(tag) !== version;
      if ((inherited?.get(tag) ?? version) !== version) return true;
      if (before.has(tag)) return before.get(tag) !== version;
      // Under a test's fake timers the clock stands still, and only the log tells.
      if (invalidatedAt === begun?.time) return this.log.isInvalidated(begun.seq, '', [tag]);
      // The store forgets an invalidation after `TAG_MEMORY`.
      return begun !== undefined && Math.max(invalidatedAt, now - TAG_MEMORY) > begun.time;
    });
    if (isOvertaken) return undefined;
    if (begun && now - begun.time >= BRIEF_MEMORY) {
      const broader = new Set(tags.flatMap((tag) => (before.has(tag) ? [] : this.broaderTagsOf(tag))));
      const broaderStates = await this.keep([...broader], 0);
      if (broaderStates.some(({ invalidatedAt }) => invalidatedAt > begun.time)) return undefined;
    }
    return { ...entry, tagVersions: states.map(({ version }, index) => [tags[index]!, version]) };
  }

  /** For how long the store must remember the invalidation of each of these, when they are invalidated together. */
  memoriesOf(tags: readonly string[]): (tag: string) => number {
    const all = new Set(tags);
    return (tag) => (this.broaderTagsOf(tag).some((broader) => all.has(broader)) ? BRIEF_MEMORY : TAG_MEMORY);
  }

  /** Calls `onChange` when one of the tags gets another version. Gives a function that stops watching. */
  watch(versions: readonly TagVersion[], onChange: () => void): () => void {
    const listener = (message: Message): void => {
      if (message.kind !== 'tag') return;
      // The message may be of an invalidation from before the versions were read.
      this.areCurrent(versions.filter(([tag]) => tag === message.tag)).then(
        (isCurrent) => isCurrent || onChange(),
        () => {},
      );
    };
    for (const [tag] of versions) this.messages.on(tag, listener);
    return () => versions.forEach(([tag]) => this.messages.off(tag, listener));
  }

  private broaderTagsOf(tag: string): string[] {
    return this.broadenings.flatMap((broaden) => broaden(tag) ?? []);
  }

  private keep(tags: readonly string[], duration: number): Promise<TagState[]> {
    const keepFor = duration + this.lease;
    const states = tags.map((tag) => {
      const unsent = this.unsentKeeps.join(tag, (end) => ({
        keepFor,
        state: sendSoon(end, (): Promise<TagState> => this.backend.keepTag(tag, unsent.keepFor)),
      }));
      unsent.keepFor = Math.max(unsent.keepFor, keepFor);
      return unsent.state;
    });
    return Promise.all(states);
  }
}

/** Lets those who are at the same step join first. */
function sendSoon<T>(end: () => void, send: () => Promise<T>): Promise<T> {
  return Promise.resolve().then(() => {
    end();
    return send();
  });
}
