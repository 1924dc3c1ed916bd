import { readFileSync } from 'node:fs';
import type { CachedClass } from '../../lib/index.js';
import { Box, User } from '../unit/values/helpers.js';

export class Renamed {
  readonly id = 1;
}

export const classes: CachedClass[] = [
  User,
  { type: Box, encode: (box) => box.open(), decode: (data) => new Box(data) },
  { type: Renamed, name: 'billing.Account' },
];

/** Released builds wrote these, and replicas of two releases must meet on them: add samples, but never change one. */
export function samplesIn<Sample>(file: string): Record<string, Sample> {
  return JSON.parse(readFileSync(new URL(`samples/${file}`, import.meta.url), 'utf8'));
}
