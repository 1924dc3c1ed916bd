import type { Entry } from '../history.js';

export interface Violation {
  guarantee: 'G1' | 'G4' | 'G6' | 'G7';
  problem: string;
  evidence: Entry[];
}

/** What a check makes of one entry: nothing wrong, a violation, or a breach that a stated limit allows. */
export type Verdict = undefined | Violation | { allowedBy: string };

/** Of the verdicts on one entry, the one to report. */
export const worst = (verdicts: Verdict[]): Verdict =>
  verdicts.find((verdict) => verdict && 'problem' in verdict) ?? verdicts.find(Boolean);
