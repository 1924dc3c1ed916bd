import type { Entry } from '../entries.js';

export interface Violation {
  guarantee: `G${number}` | 'staleIfError' | 'verify';
  problem: string;
  evidence: Entry[];
}

/** What a check makes of one entry: nothing wrong, a violation, or a breach that a stated limit excuses. */
export type Verdict = undefined | Violation | { excuse: string };

/** Of the verdicts on one entry, the one to report. */
export const worst = (verdicts: Verdict[]): Verdict =>
  verdicts.find((verdict) => verdict && 'problem' in verdict) ?? verdicts.find(Boolean);
