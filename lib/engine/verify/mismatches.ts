import { keyTagOf } from '../../policy/address.js';
import type { Policy } from '../../policy/policy.js';
import { loadedAtOf, type TagVersion } from '../../protocol/entry.js';
import type { Timers } from '../../support/timers.js';
import type { WaitGroup } from '../../support/wait-group.js';
import type { Difference } from '../../values/encoding/difference.js';
import type { CachedEntry } from '../common/cached-entry.js';
import type { Health } from '../common/health.js';
import type { InvalidationLog } from '../common/invalidation-log.js';
import type { CacheRequest } from '../common/request.js';
import type { EngineSettings } from '../common/settings.js';
import type { Tags } from '../common/tags.js';
import type { Telemetry } from '../common/telemetry.js';
import type { Locks } from '../load/lock.js';
import type { LocalTier } from '../lookup/local-tier.js';
import type { Dependencies } from '../scope/dependencies.js';
import type { Writer } from '../write/write.js';

/** How long an invalidation may follow its write, and still explain a difference. */
export const GRACE = 5000;
/** A further difference ends its entry, but is not reported. */
const MAX_AWAITED = 1000;

/** Ends an entry that differs from the origin, and reports that unless an invalidation explains it. */
export class Mismatches {
  /** The records whose invalidation is being waited for. */
  private readonly awaited = new Set<string>();

  constructor(
    private readonly locks: Locks,
    private readonly tags: Tags,
    private readonly local: LocalTier,
    private readonly writer: Writer,
    private readonly log: InvalidationLog,
    private readonly health: Health,
    private readonly telemetry: Telemetry,
    private readonly timers: Timers,
    private readonly pending: WaitGroup,
    private readonly settings: Pick<EngineSettings, 'context' | 'verifiesInCall'>,
  ) {}

  /** Gives the message of a mismatch, if it is one. `parts` are those of the load that differs. Never rejects. */
  async judge(
    request: CacheRequest,
    entry: CachedEntry,
    difference: Difference,
    parts: Dependencies,
  ): Promise<string | undefined> {
    const { address, checkedSeq } = entry;
    const age = Math.max(Math.round(this.timers.now() - loadedAtOf(entry.stored)), 0);
    const writes = this.settings.context.writesUnderWay?.();
    this.pending.add();
    try {
      const versions = await this.end(request.policy, entry, parts);
      if (!versions || !(await this.waitForInvalidation(address.id, request.policy, writes))) return undefined;
      if (!(await this.tags.areCurrent(versions)) || this.health.isClosed) return undefined;
      // A `clear` ends an entry and its key's version one after the other, so the versions alone can miss it.
      if (this.log.isInvalidated(checkedSeq, address.key, entry.tags)) return undefined;

      const message = messageOf(request.policy, difference);
      // For the pages that were built from it.
      const deleting = this.writer.delete([request.address]);
      this.telemetry.mismatch(request, { age, path: difference.path }, message);
      await deleting.catch(() => {});
      return message;
    } catch {
      // In an outage, invalidations are queued, and nothing can be told.
      return undefined;
    } finally {
      this.pending.done();
    }
  }

  /**
   * Drops the entry as a load that stores nothing does, which no process takes for an invalidation. Gives the versions
   * that one would change; `undefined` if the entry had ended already. The key's version is taken first, or else:
   * 1. the store still has the entry; 2. its key is invalidated; 3. the key's next version is taken.
   */
  private async end(policy: Policy, entry: CachedEntry, parts: Dependencies): Promise<TagVersion[] | undefined> {
    const { address, stored } = entry;
    this.local.drop(address.id);
    const ofParts = [...parts.tagVersions].filter((pair): pair is [string, string] => pair[1] !== undefined);
    const known = [...entry.tagVersions, ...ofParts];
    const kept = [keyTagOf(address.key), ...known.map(([tag]) => tag)];
    const [ofKey] = await this.tags.read(kept, policy.timeout + GRACE);
    if (!(await this.tags.areCurrent(entry.tagVersions))) return undefined;
    const claim = await this.locks.claim(policy, { address, tags: [], entry, replaces: stored.id, force: false });
    if (claim.kind !== 'granted') return undefined;
    const { isReplacing } = claim.lease;
    await this.locks.release(claim.lease, isReplacing ? 'unstored' : 'abandoned');
    this.local.drop(address.id);
    return isReplacing ? [ofKey!, ...known] : undefined;
  }

  /**
   * Says whether it has waited. 1. a write changes the row; 2. the load reads it, and differs; 3. the write invalidates.
   * A call in a test can't wait for either a clock or another call.
   */
  private async waitForInvalidation(
    id: string,
    policy: Policy,
    writes: Promise<unknown> | undefined,
  ): Promise<boolean> {
    if (this.settings.verifiesInCall) return writes === undefined;
    if (this.awaited.has(id) || this.awaited.size >= MAX_AWAITED) return false;
    this.awaited.add(id);
    if (writes) await this.timers.within(policy.timeout, writes);
    await new Promise<void>((resolve) => this.timers.after(GRACE, resolve));
    this.awaited.delete(id);
    return true;
  }
}

function messageOf({ name, verify: { rate, ignore } }: Policy, { path, pattern }: Difference): string {
  const excuse = `If that path may differ, write verify: { rate: ${rate}, ignore: ${JSON.stringify([...ignore, pattern])} }.`;
  // With no field in it, such as `[]`, the pattern would leave nothing to compare.
  const hasField = pattern.replaceAll('[]', '') !== '';
  return (
    `${name}: a cached value differed from the origin's ${path ? `at ${path}` : 'as a whole'}, and no invalidation ` +
    `explains that, so its entry was ended. Look for a write that doesn't invalidate it, or an input that its key lacks. ` +
    (hasField ? excuse : 'If the value may be out of date, write verify: 0.')
  );
}
