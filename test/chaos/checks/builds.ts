// Two builds of an app side by side.
import type { Load, Read } from '../entries.js';
import { familyOf } from '../workload.mjs';
import type { Verdict } from './verdict.js';

/** G10: a method whose class differs between the builds gives only what its own build's code has made. */
export function checkShape(read: Read): Verdict {
  if (!read.value || familyOf(read.key).code !== 'changed' || read.value.shape === read.build) return undefined;
  return { guarantee: 'G10', problem: "a call got a value of the other build's shape", evidence: [read] };
}

/** Whether one entry answers both: they are of one build, or their class is the same in the two. */
export function haveSameCode(one: Load | Read, other: Load | Read): boolean {
  return one.build === other.build || familyOf(one.key).code !== 'changed';
}

/** Has the report count a verdict on a decorated method's load apart. */
export function byCode(verdict: Verdict, { key }: Load): Verdict {
  const { code } = familyOf(key);
  if (!verdict || !code) return verdict;
  const kind = ` (${code} class)`;
  return 'problem' in verdict ? { ...verdict, problem: verdict.problem + kind } : { excuse: verdict.excuse + kind };
}
