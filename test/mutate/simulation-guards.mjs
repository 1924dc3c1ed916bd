// The simulation must notice when one of these is gone, which also shows that its checks can fail.
import { simulation } from './checks.mjs';

const GENERIC = 'lib/backends/generic';
const TAGS = 'lib/engine/common/tags.ts';

const guard = (name, guarantee, file, replace, without) => ({
  name,
  file,
  replace,
  with: without,
  checks: [simulation(guarantee)],
});

/** @type {import('./guards.mjs').Guard[]} */
export const SIMULATION_GUARDS = [
  guard('tag-check', 'G4', TAGS, 'if (!isOnlyMarked(version, current[index])) return undefined;', 'continue;'),
  guard(
    'result-tags',
    'G4',
    `${GENERIC}/generic-backend.ts`,
    'this.tags.keep(tag, keepFor)',
    'this.tags.keep(tag, keepFor).then((state) => ({ ...state, invalidatedAt: -Infinity }))',
  ),
  guard('store-lock', 'G1', `${GENERIC}/steps.ts`, 'isBusy && !force', 'false'),
  guard('store-claim-reads', 'G1', `${GENERIC}/steps.ts`, 'replaces !== entry.id && replaces !== ANY_ENTRY', 'false'),
  guard('locks-freed-on-close', 'G7', 'lib/engine/engine.ts', 'this.locks.close(), ', ''),
  guard('listeners-removed', 'G7', 'lib/engine/common/messages.ts', 'listeners?.delete(listener)', 'listeners'),
];
