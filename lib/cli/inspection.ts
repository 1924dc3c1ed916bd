// The result of `inspect`, as `--json` gives it and as lines of text. Times are in milliseconds.
import { TAG_MEMORY } from '../policy/policy.js';
import type { LockState } from './cache.js';
import { describeKey, type NearKey } from './near.js';
import { counted, duration, inScope, quoted } from './output.js';

export interface TagDetails {
  readonly tag: string;
  readonly scope: string | undefined;
  readonly state: 'valid' | 'stale' | 'invalidated';
  /** Since its last invalidation, while the store remembers that. */
  readonly invalidatedAgo?: number;
}

export type EntryDetails =
  | { readonly state: 'absent' | 'unreadable' }
  | {
      readonly state: 'fresh' | 'stale' | 'expired' | 'invalidated';
      readonly notFound: boolean;
      readonly age: number;
      readonly freshFor: number;
      /** Until its stale windows have ended too, when the store drops it. One that is invalidated stays for as long. */
      readonly expiresIn: number;
      readonly bytes: number;
      readonly compressedBytes: number | undefined;
      readonly tags: readonly TagDetails[];
      /** The keys of the cached calls that it was built from. */
      readonly parts: readonly (Omit<TagDetails, 'tag'> & { readonly key: string })[] | undefined;
      /** As it is stored. */
      readonly value: unknown;
    };

export type Inspection = EntryDetails & {
  readonly key: string;
  readonly scope: string | undefined;
  readonly version: string | undefined;
  readonly lock: LockState | undefined;
  readonly otherVersions: readonly string[];
  /** For a key that has no entry in any version. */
  readonly near: readonly NearKey[] | undefined;
};

type Row = readonly [label: string, text: string | undefined];

const LABEL_WIDTH = 12;

export function linesOf(inspection: Inspection): string[] {
  const { key, scope, version, state, lock, otherVersions, near = [] } = inspection;
  const entry = 'age' in inspection ? inspection : undefined;
  const rows: Row[] = [
    ['Key', quoted(key) + inScope(scope)],
    ['Version', version && quoted(version)],
    ['State', entry?.notFound ? `${state}, a stored "not found"` : state],
    ['Age', entry && duration(entry.age)],
    ['Fresh for', entry && duration(entry.freshFor)],
    ['Expires in', entry && duration(entry.expiresIn)],
    ['Size', entry && counted(entry.bytes, 'byte')],
    ['Compressed', entry?.compressedBytes === undefined ? undefined : `to ${counted(entry.compressedBytes, 'byte')}`],
    ...(entry?.tags ?? []).map((tag): Row => ['Tag', describeTag(tag)]),
    ...(entry?.parts ?? []).map(({ key, scope, state }): Row => ['Part', `${quoted(key)}${inScope(scope)}: ${state}`]),
    ['Lock', lock ? describeLock(lock) : 'free'],
    ...otherVersions.map((other): Row => ['Also under', `--version ${quoted(other)}`]),
    ...near.map((other): Row => ['Near match', describeKey(other)]),
    ['Value', JSON.stringify(entry?.value)],
  ];
  return rows.flatMap(([label, text]) => (text === undefined ? [] : label.padEnd(LABEL_WIDTH) + text));
}

function describeTag({ tag, scope, state, invalidatedAgo }: TagDetails): string {
  const when =
    invalidatedAgo === undefined
      ? ` over ${TAG_MEMORY / 60_000} minutes ago, or evicted`
      : ` ${duration(invalidatedAgo)} ago`;
  return `${quoted(tag)}${inScope(scope)}: ${state}${state === 'invalidated' ? when : ''}`;
}

function describeLock({ leaseLeft, overtaken }: LockState): string {
  return `held by ${overtaken ? 'an overtaken' : 'a'} load, with ${duration(leaseLeft)} of its lease left`;
}
