import { asideOf, keyTagOf, withoutKeyTags } from '../policy/address.js';
import { codeMarkIn, isOtherCode } from '../protocol/marks.js';
import type { Clock } from '../support/clock.js';
import type { ClassRegistry } from '../values/classes.js';
import { NEVER_CURRENT } from './load/dependencies.js';
import type { EarlyClaims } from './load/early-claims.js';
import type { CachedEntry } from './local/cached-entry.js';
import type { LookupResult, Lookups } from './local/lookup.js';
import type { CacheRequest } from './request.js';
import { type Tags, tagsFor } from './tags.js';

/** For this long, later loads can use the version that one has taken of a key. */
const KEY_VERSION_REUSE = 5000;

/** Finds the entry that may answer a request: one that its own code built, and that has the tags which it declares. */
export class Finder {
  private classesDigest: string | undefined;

  constructor(
    private readonly lookups: Lookups,
    private readonly tags: Tags,
    private readonly classes: ClassRegistry,
    private readonly clock: Clock,
  ) {}

  /** The local copy. */
  inProcess(request: CacheRequest, now: number): CachedEntry | undefined {
    let copy = this.lookups.inProcess(request, now);
    if (copy === undefined || isOtherCode(copy.code, request.source.code)) {
      this.moveAside(request);
      copy = this.lookups.inProcess(request, now);
    }
    if (copy === undefined || !this.suits(request, copy)) return undefined;
    return request.dependent?.takesKeys && !this.dependOnCopy(request, copy, now) ? undefined : copy;
  }

  async inStore(request: CacheRequest, earlyClaims?: EarlyClaims): Promise<LookupResult> {
    request.address = request.home;
    if (request.dependent?.takesKeys) await this.dependOnKey(request);
    this.lookups.arrive(request);
    return await this.again(request, earlyClaims);
  }

  /** The same, for a request that has arrived before. */
  async again(request: CacheRequest, earlyClaims?: EarlyClaims): Promise<LookupResult> {
    const { code } = request.source;
    request.address = request.home;
    let found = await this.lookups.read(request, earlyClaims);
    const isTaken = found.isOfOtherClasses || isOtherCode(found.entry?.code ?? codeMarkIn(found.id), code);
    // Two builds side by side would replace each other's entry at every call, so the second to come steps aside. It looks
    // there also once the first one's entry has gone, or it would load a value that it has.
    if (isTaken || (code !== undefined && !found.entry)) {
      this.moveAside(request);
      try {
        const aside = await this.lookups.read(request);
        if (isTaken || aside.entry) found = aside;
        else request.address = request.home;
      } finally {
        if (request.address !== request.home) earlyClaims?.release(request);
      }
    }
    if (!found.entry || this.suits(request, found.entry)) return found;
    request.othersTags = withoutKeyTags(found.entry.tags);
    return { ...found, entry: undefined, reason: 'unreadable' };
  }

  /** No invalidation of a tag that the entry lacks would end it. */
  suits(request: CacheRequest, entry: CachedEntry): boolean {
    if (isOtherCode(entry.code, request.source.code)) return false;
    const { tags } = request.policy;
    return (typeof tags !== 'function' && tags.length === 0) || !request.mayLoad || entry.hasTags(tagsFor(request));
  }

  private moveAside(request: CacheRequest): void {
    request.address = asideOf(
      request.home,
      (request.source.code ?? '') + (this.classesDigest ??= this.classes.digest()),
    );
  }

  /** The version comes before the read: 1. the part is read; 2. it is deleted; 3. its key's next version is taken. */
  private async dependOnKey(request: CacheRequest): Promise<void> {
    request.hold(this.classes);
    const tag = keyTagOf(request.home.key);
    const keepFor = request.parent!.policy.timeout + KEY_VERSION_REUSE;
    const keptUntil = this.clock.now() + keepFor;
    // The read that follows meets the same error, if it is one.
    const [taken] = await this.tags.read([tag], keepFor).catch(() => []);
    request.keyVersion = taken && { version: taken[1], keptUntil };
    request.dependent!.inherit({ tagVersions: [taken ?? [tag, NEVER_CURRENT]], freshUntil: Infinity });
  }

  /** Says whether the load can depend on the copy's key. In an outage it needs no version, as it stores nothing. */
  private dependOnCopy(request: CacheRequest, { keyVersion }: CachedEntry, now: number): boolean {
    const isKept = keyVersion !== undefined && keyVersion.keptUntil >= now + request.parent!.policy.timeout;
    if (!isKept && !this.lookups.isInOutage) return false;
    const version = isKept ? keyVersion.version : NEVER_CURRENT;
    request.dependent!.inherit({ tagVersions: [[keyTagOf(request.home.key), version]], freshUntil: Infinity });
    return true;
  }
}
