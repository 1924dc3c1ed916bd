import { CacheError } from '../../errors.js';
import { holdsObjectText, MAX_TAGS, objectTextIn } from '../../policy/address.js';
import { checkOption } from '../../policy/checks.js';
import { lifetimeCheck, type Policy } from '../../policy/policy.js';
import { jittered } from '../../policy/timing.js';
import { compress } from '../../protocol/compression.js';
import { NOT_FOUND, type NewEntry } from '../../protocol/entry.js';
import { nonce } from '../../support/nonce.js';
import { Capture, capture, Refusal, Snapshot, type TooLarge } from '../../values/encoding/snapshot.js';
import type { UncacheableReason } from './events.js';
import type { CacheRequest } from './request.js';
import type { EngineSettings } from './settings.js';
import { storedTags } from './tags.js';
import type { Telemetry } from './telemetry.js';

/** Room for `tags`, `resultTags` and those taken on during a load, each in a scope too. */
const MAX_ENTRY_TAGS = 5 * MAX_TAGS;

/** What is to be stored for a value, or with `notFoundTtl` for its absence. */
export interface Storable {
  readonly newEntry: NewEntry;
  readonly snapshot: Snapshot;
}

/** What a loader gave. It `isRefused` if it is too large, or can't be kept faithfully. `why` is for `stats()`. */
export type LoaderResult = {
  readonly storable?: Storable;
  readonly isRefused?: boolean;
  readonly why?: UncacheableReason;
} & (
  | { readonly kind: 'value'; readonly snapshot: Snapshot }
  /** No copy of it was made, so it is for one caller. `error` is what `onUncacheable: 'throw'` makes of that. */
  | { readonly kind: 'uncacheable'; readonly value: unknown; readonly error?: CacheError }
  | { readonly kind: 'absent' }
  | { readonly kind: 'error'; readonly error: unknown; readonly isFailure: boolean }
);

/** What is known of an entry apart from its value. A `set` knows only its tags. */
export interface EntryOptions {
  readonly tags: readonly string[];
  /** How long the load took. */
  readonly delta?: number;
  /** What the loader has set. */
  readonly ttl?: number;
  /** When the values that it was built from stop being fresh. */
  readonly freshUntil?: number;
  /** Whether several callers wait for it. */
  readonly isShared?: boolean;
}

/** A result whose value has been copied, and is yet to be written as text. */
export interface PendingResult {
  /** Roughly how much there is to write. */
  readonly bytes: number;
  finish(): LoaderResult;
}

export function finished(result: LoaderResult): PendingResult {
  return { bytes: 0, finish: () => result };
}

/** Turns a value, or the answer that there is none, into what is stored. Its tags have no versions yet. */
export class EntryFactory {
  constructor(
    private readonly settings: Pick<
      EngineSettings,
      'classes' | 'clock' | 'compressFrom' | 'entryMarks' | 'maxValueBytes' | 'notFound' | 'onUncacheable' | 'random'
    >,
    private readonly telemetry: Telemetry,
  ) {}

  /**
   * Reads at once all that the app may go on to change: the value and, through the policy's functions, the arguments
   * and the context. Throws what those functions throw.
   */
  begin(request: CacheRequest, value: unknown, options: EntryOptions): PendingResult {
    const { policy, self, args } = request;
    const { classes, maxValueBytes, random } = this.settings;
    const capture = new Capture(value, classes, maxValueBytes);
    if (capture.failure) return finished(this.unstored(policy, value, capture.failure, options));
    const ttl = options.ttl ?? ttlOf(request, value);
    const resultTags =
      ttl > 0 && policy.resultTags && storedTags(request, policy.resultTags.call(self, value, ...args));
    const tags = resultTags ? [...new Set([...options.tags, ...resultTags])] : options.tags;
    const finish = (): LoaderResult => {
      const snapshot = capture.finish();
      if (!(snapshot instanceof Snapshot)) return this.unstored(policy, value, snapshot, options);
      if (ttl === 0 || this.isMisnamed(request, tags))
        return { kind: 'value', snapshot, why: ttl === 0 ? 'ttl' : 'dependency' };
      const newEntry = this.entryOf(request, policy, snapshot, jittered(ttl, policy.jitter, random), tags, options);
      return newEntry
        ? { kind: 'value', snapshot, storable: { newEntry, snapshot } }
        : { kind: 'value', snapshot, why: 'dependency' };
    };
    return { bytes: capture.bytes, finish };
  }

  /** For a thrown "not found", or without one for an id that a batch's loader left out. It has no stale windows. */
  createNotFound(request: CacheRequest, options: EntryOptions, thrown?: { error: unknown }): Storable | undefined {
    const { policy } = request;
    const { classes, maxValueBytes, notFound } = this.settings;
    if (policy.notFoundTtl === 0 || options.ttl === 0 || (thrown && !notFound.matches(thrown.error))) return undefined;
    if (this.isMisnamed(request, options.tags)) return undefined;
    const data = thrown ? notFound.codec.encode(thrown.error, classes) : null;
    const snapshot = data instanceof Refusal ? data : capture(data, classes, maxValueBytes);
    if (!(snapshot instanceof Snapshot)) {
      const reason = snapshot instanceof Refusal ? snapshot.reason : 'It is over "maxValueBytes".';
      return void this.telemetry.warnOnce(
        `${policy.name}: "notFoundTtl" can't keep this error, so throw a NotFoundException in its place. ${reason}`,
      );
    }
    const brief = { ...policy, staleWhileRevalidate: 0, staleIfError: 0 };
    const stored = { text: NOT_FOUND + snapshot.text, fingerprint: snapshot.fingerprint };
    const newEntry = this.entryOf(request, brief, stored, policy.notFoundTtl, options.tags, options);
    return newEntry && { newEntry, snapshot };
  }

  /** The entry as the store is to have it. This process keeps the one that it gave. */
  packed(entry: NewEntry): NewEntry | Promise<NewEntry> {
    const { compressFrom } = this.settings;
    if (compressFrom === undefined || Buffer.byteLength(entry.text) < compressFrom) return entry;
    const text = compress(entry.text);
    return typeof text === 'string' ? { ...entry, text } : text.then((text) => ({ ...entry, text }));
  }

  /** One that is built from a stale value is stale from the start, and of use only if it has a stale window. */
  private entryOf(
    { source }: CacheRequest,
    { name, staleWhileRevalidate, staleIfError }: Policy,
    { text, fingerprint }: Pick<Snapshot, 'text' | 'fingerprint'>,
    ownTtl: number,
    tags: readonly string[],
    { delta = 0, freshUntil = Infinity }: EntryOptions,
  ): NewEntry | undefined {
    const ttl =
      freshUntil === Infinity
        ? ownTtl
        : Math.max(Math.min(ownTtl, Math.floor(freshUntil - this.settings.clock.now())), 0);
    if (freshUntil !== -Infinity && ttl < ownTtl / 2) {
      this.telemetry.logOnce(
        `${name}: an entry is fresh for under half of its ttl, since a cached part of it ends sooner. ` +
          'If it is meant to outlive its parts, write inheritTags: false.',
      );
    }
    if (freshUntil === -Infinity || ttl + staleWhileRevalidate + staleIfError === 0) return undefined;
    if (tags.length > MAX_ENTRY_TAGS) {
      return void this.telemetry.warnOnce(
        `${name}: a value was not stored, having over ${MAX_ENTRY_TAGS} tags and parts.`,
      );
    }
    const id = nonce() + this.settings.entryMarks.join('') + (source.code ?? '') + fingerprint;
    const tagVersions = tags.map((tag) => [tag, ''] as const);
    return { id, text, ttl, staleWhileRevalidate, staleIfError, delta: Math.ceil(delta), tagVersions };
  }

  /** Such a key stands for other calls too, and no invalidation that is meant for the entry names such a tag. */
  private isMisnamed({ key, policy }: CacheRequest, tags: readonly string[]): boolean {
    const kind = holdsObjectText(key) ? 'key' : tags.some(holdsObjectText) && 'tag';
    if (kind) this.telemetry.warnOnce(`${objectTextIn(kind, policy.name)} The value was not stored.`);
    return kind !== false;
  }

  private unstored(policy: Policy, value: unknown, cause: Refusal | TooLarge, options: EntryOptions): LoaderResult {
    if (cause instanceof Refusal) return this.refuse(policy, value, cause);
    const { maxValueBytes } = this.settings;
    this.telemetry.warnOnce(`${policy.name}: a value was not stored, being over "maxValueBytes" (${maxValueBytes}).`);
    // Copying it is costly, and needed only where callers must be kept apart.
    if (!options.isShared) return { kind: 'uncacheable', value, isRefused: true, why: 'size' };
    const snapshot = cause.snapshot();
    return snapshot instanceof Refusal
      ? this.refuse(policy, value, snapshot)
      : { kind: 'value', snapshot, isRefused: true, why: 'size' };
  }

  private refuse({ name }: Policy, value: unknown, { reason }: Refusal): LoaderResult {
    const message = `${name}: the value can't be cached. ${reason}`;
    if (this.settings.onUncacheable === 'throw') {
      return { kind: 'uncacheable', value, error: new CacheError('UNCACHEABLE_VALUE', message), why: 'value' };
    }
    this.telemetry.warnOnce(message);
    return { kind: 'uncacheable', value, isRefused: true, why: 'value' };
  }
}

/** What the policy gives a value, before jitter. */
export function ttlOf({ policy: { ttl, name }, self, args }: CacheRequest, value: unknown): number {
  if (typeof ttl === 'number') return ttl;
  return checkOption(lifetimeCheck, ttl.call(self, value, ...args), 'ttl', `${name}, from its function`);
}
