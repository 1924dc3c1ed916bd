// The result of `inspect`, as `--json` gives it and as lines of text. Times are in milliseconds.
import type { LockState } from './cache.js';
import { counted, inScope, quoted } from './output.js';

export interface TagDetails {
  readonly tag: string;
  readonly scope: string | undefined;
  readonly state: 'valid' | 'stale' | 'invalidated';
}

export type EntryDetails =
  | { readonly state: 'absent' | 'unreadable' }
  | {
      readonly state: 'fresh' | 'stale' | 'expired' | 'invalidated';
      readonly notFound: boolean;
      readonly age: number;
      readonly freshFor: number;
      /** Until its stale windows have ended too. */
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
};

type Row = readonly [label: string, text: string | undefined];

const LABEL_WIDTH = 12;
const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

export function linesOf(inspection: Inspection): string[] {
  const { key, scope, version, state, lock, otherVersions } = inspection;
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
    ...(entry?.tags ?? []).map(({ tag, scope, state }): Row => ['Tag', `${quoted(tag)}${inScope(scope)}: ${state}`]),
    ...(entry?.parts ?? []).map(({ key, scope, state }): Row => ['Part', `${quoted(key)}${inScope(scope)}: ${state}`]),
    ['Lock', lock ? describeLock(lock) : 'free'],
    ...otherVersions.map((other): Row => ['Also under', `--version ${quoted(other)}`]),
    ['Value', JSON.stringify(entry?.value)],
  ];
  return rows.flatMap(([label, text]) => (text === undefined ? [] : label.padEnd(LABEL_WIDTH) + text));
}

function describeLock({ leaseLeft, overtaken }: LockState): string {
  return `held by ${overtaken ? 'an overtaken' : 'a'} load, with ${duration(leaseLeft)} of its lease left`;
}

/** In its two largest units: the one of `ms` would show 89 minutes as an hour. */
function duration(time: number): string {
  const index = UNITS.findIndex(([, size]) => time >= size);
  if (index === -1) return `${time}ms`;
  return UNITS.slice(index, index + 2)
    .map(([unit, size], place) => `${Math.floor((place === 0 ? time : time % UNITS[index]![1]) / size)}${unit}`)
    .join(' ');
}
