import { type Address, asideOf, keyTagOf, withoutKeyTags } from '../../policy/address.js';
import { codeMarkIn, isOtherCode } from '../../protocol/marks.js';
import { NEVER_CURRENT } from '../scope/dependencies.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import { beginsWithTagsOf, type Tags, tagsFor } from '../common/tags.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { LocalTier } from './local-tier.js';
import type { Found, Lookups } from './lookup.js';

/** For this long, later loads can use the version that one has taken of a key. */
const KEY_VERSION_REUSE = 5000;

type Claimed = Pick<Found, 'address' | 'entry'> & { readonly isRefresh: boolean };

/** Finds the entry that may answer a request: one that its own code built, and that has the tags which it declares. */
export class Finder {
  private classesDigest: string | undefined;

  constructor(
    private readonly lookups: Lookups,
    private readonly local: LocalTier,
    private readonly tags: Tags,
    private readonly settings: Pick<EngineSettings, 'classes' | 'clock'>,
  ) {}

  /** The local copy. */
  inProcess(request: CacheRequest, now: number): CachedEntry | undefined {
    if (!this.local.serves(request)) return undefined;
    let copy = this.lookups.inProcess(request, request.address, now);
    if (copy === undefined || isOtherCode(copy.code, request.source.code)) {
      copy = this.lookups.inProcess(request, this.asideOf(request), now);
    }
    if (copy === undefined || !this.suits(request, copy)) return undefined;
    return request.dependent?.takesKeys && !this.dependOnCopy(request, copy, now) ? undefined : copy;
  }

  inStore(request: CacheRequest): Promise<Found> {
    return this.lookups.read(request, request.address).then((found) => this.settle(request, found));
  }

  /**
   * What the request is to go on with, given what is in one record. Two builds side by side would replace each other's
   * entry at every call, so the second to come steps aside. It looks there also once the first one's entry has gone.
   */
  settle(request: CacheRequest, found: Found): Found | Promise<Found> {
    const isTaken = isTakenFrom(request, found);
    const mayHaveLeft = request.source.code !== undefined && !found.entry;
    const mayBeAside = found.address.id === request.address.id && (isTaken || mayHaveLeft);
    return mayBeAside ? this.lookAside(request, found, isTaken) : this.withOwnTags(request, found);
  }

  /** For a claim that is also a read, which would otherwise load what its build has, or is loading. Never rejects. */
  mayHaveAside(request: CacheRequest): Promise<boolean> | undefined {
    return request.source.code === undefined ? undefined : this.lookups.hasNews(this.asideOf(request));
  }

  /**
   * Whether a load that has claimed `address`, to replace `entry`, belongs in its build's other record by now. Or else:
   * 1. a process steps aside; 2. the other code's entry expires; 3. another finds both records free; 4. both load.
   */
  isMisplaced(request: CacheRequest, { address, entry, isRefresh }: Claimed): Promise<boolean> | undefined {
    if (address.id === request.address.id) {
      return entry && entry.address.id !== address.id ? this.lookups.hasNews(entry.address, entry) : undefined;
    }
    // A caller would be sent back to a fresh entry at once. A refresh just ends, and the next one goes home.
    if (!isRefresh && entry?.isFresh(this.settings.clock.now())) return undefined;
    return this.lookups.read(request, request.address).then((found) => !isTakenFrom(request, found));
  }

  /** No invalidation of a tag that the entry lacks would end it. */
  suits(request: CacheRequest, entry: CachedEntry): boolean {
    const { tags } = request.policy;
    if ((typeof tags !== 'function' && tags.length === 0) || !request.mayLoad) return true;
    return beginsWithTagsOf(request, entry.tags) || entry.hasTags(tagsFor(request, false));
  }

  /**
   * Has the load that makes the request depend on its key. The version comes before the read, or else: 1. the part is
   * read; 2. it is deleted; 3. its key's next version is taken.
   */
  async dependOnKey(request: CacheRequest): Promise<CacheRequest> {
    const tag = keyTagOf(request.address.key);
    const keepFor = request.parent!.policy.timeout + KEY_VERSION_REUSE;
    const keptUntil = this.settings.clock.now() + keepFor;
    // The read that follows meets the same error, if it is one.
    const [taken] = await this.tags.read([tag], keepFor).catch(() => []);
    request.dependent!.inherit({ tagVersions: [taken ?? [tag, NEVER_CURRENT]], freshUntil: Infinity });
    return taken ? request.with({ keyVersion: { version: taken[1], keptUntil } }) : request;
  }

  /** Has that load depend on the entry which the request is given. */
  passOn({ dependent, keyVersion }: CacheRequest, entry: CachedEntry): void {
    dependent!.inherit(entry);
    if (keyVersion) this.local.noteKeyVersion(entry, keyVersion);
  }

  /** Says whether the load can depend on the copy's key. In an outage it needs no version, as it stores nothing. */
  private dependOnCopy(request: CacheRequest, { keyVersion }: CachedEntry, now: number): boolean {
    const isKept = keyVersion !== undefined && keyVersion.keptUntil >= now + request.parent!.policy.timeout;
    if (!isKept && !this.lookups.isInOutage) return false;
    const version = isKept ? keyVersion.version : NEVER_CURRENT;
    request.dependent!.inherit({ tagVersions: [[keyTagOf(request.address.key), version]], freshUntil: Infinity });
    return true;
  }

  /** A load goes to the key's own record as soon as that is free, unless one is under way beside it. */
  private async lookAside(request: CacheRequest, own: Found, isTaken: boolean): Promise<Found> {
    const address = this.asideOf(request);
    const [isInUse, aside] = await Promise.all([
      isTaken || this.lookups.isLocked(address),
      this.lookups.read(request, address),
    ]);
    if (!aside.entry) return isInUse ? { ...aside, reason: own.isOfOtherClasses ? own.reason : aside.reason } : own;
    const stays = isInUse || aside.entry.isFresh(this.settings.clock.now());
    return this.withOwnTags(request, stays ? aside : { ...aside, address: own.address, id: own.id });
  }

  private withOwnTags(request: CacheRequest, found: Found): Found {
    if (!found.entry || this.suits(request, found.entry)) return found;
    return { ...found, entry: undefined, reason: 'unreadable', othersTags: withoutKeyTags(found.entry.tags) };
  }

  private asideOf({ address, source }: CacheRequest): Address {
    return asideOf(address, (source.code ?? '') + (this.classesDigest ??= this.settings.classes.digest()));
  }
}

/** Whether the record has an entry that other code, or other classes, built. */
function isTakenFrom({ source }: CacheRequest, { entry, id, isOfOtherClasses }: Found): boolean {
  return isOfOtherClasses || isOtherCode(entry?.code ?? codeMarkIn(id), source.code);
}
