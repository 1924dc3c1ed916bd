// The three sliders' settings. The lab's server imports this too, so it uses nothing of the browser's.

/** How each is written, and the strategies that it has an effect on. */
export const SETTINGS = {
  ttl: { format: (ms) => `${ms / 1000} s`, usedBy: ['cache-aside', 'decorator', 'lock', 'xfetch', 'stale', 'all'] },
  beta: { format: (beta) => beta.toFixed(1), usedBy: ['xfetch', 'all'] },
  jitter: { format: (fraction) => `${Math.round(fraction * 100)}%`, usedBy: ['lock', 'xfetch', 'stale', 'all'] },
};

const NAMES = Object.keys(SETTINGS);
const describe = (name, trial) => `${name} ${SETTINGS[name].format(trial[name])}`;

/** Those that the trial's strategy uses, such as "ttl 5 s". */
export function describeSettings(trial) {
  return NAMES.filter((name) => SETTINGS[name].usedBy.includes(trial.strategy)).map((name) => describe(name, trial));
}

/** Those that differ, with their new values. */
export function describeChanges(before, after) {
  return NAMES.filter((name) => before[name] !== after[name]).map((name) => describe(name, after));
}
