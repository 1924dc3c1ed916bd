import { simulation, spec } from './checks.mjs';

const file = (name) => `lib/backends/generic/${name}.ts`;
const contract = (title) => spec('test/contract/backends.spec.ts', `the in-process store ${title}`);
const backend = (title) => spec('test/stores/generic-backend.spec.ts', title);
const storeSimulation = (guarantee) => simulation(guarantee, 'stores');

/** @type {import('./guards.mjs').Guard[]} */
export const STORE_GUARDS = [
  {
    name: 'store-fence',
    file: file('steps'),
    replace: 'const isCurrent = record.token === fence;',
    with: 'const isCurrent = true;',
    checks: [storeSimulation('G4')],
  },
  {
    name: 'store-lost-race',
    file: file('records'),
    replace: 'if (!(await this.connection.write(written))) return undefined;',
    with: 'await this.connection.write(written);',
    checks: [storeSimulation('G[14]')],
  },
  {
    name: 'store-guards',
    file: file('records'),
    replace: 'if (record.under !== under) record.replace(undefined);',
    with: '',
    checks: [storeSimulation('G4')],
  },
  {
    name: 'store-evicted-guard',
    file: file('records'),
    replace: 'if (record.guardedUntil > guardedUntil) {',
    with: 'if (false) {',
    checks: [backend('brings back no entry and no load')],
  },
  {
    name: 'store-wrong-guess',
    file: file('records'),
    replace: 'if (isGuess) continue;',
    with: '',
    checks: [backend('missing when this process last looked')],
  },
  {
    name: 'store-evicted-tombstone',
    file: file('records'),
    replace: '} else if (!old && record.entry) {',
    with: '} else if (false) {',
    checks: [backend('whose tombstone was evicted')],
  },
  {
    name: 'store-listed-record',
    file: file('records'),
    replace: 'update.place.owner !== place.owner',
    with: 'false',
    checks: [backend('a claim that meets a clear')],
  },
  {
    name: 'store-put-fence',
    file: file('generic-backend'),
    replace: 'isOvertaken || isLate(record)',
    with: 'isLate(record)',
    checks: [spec('test/contract/backends.spec.ts', 'G4: a set with a fence')],
  },
  {
    name: 'store-late-set',
    file: file('generic-backend'),
    replace: 'isContested ? 0 : LONGEST_QUEUE',
    with: 'LONGEST_QUEUE',
    checks: [backend('once its deadline has passed')],
  },
  {
    name: 'store-frozen-set',
    file: file('generic-backend'),
    replace: 'isContested ? 0 : LONGEST_QUEUE',
    with: 'isContested ? 0 : Infinity',
    checks: [backend('its process is frozen')],
  },
  {
    name: 'store-guard-before-fence',
    file: file('generic-backend'),
    replace: 'if (fence !== undefined) await rotating;',
    with: '',
    checks: [backend("a version's older value")],
  },
  {
    name: 'store-own-guard',
    file: file('generic-backend'),
    replace: 'tokens.at(-1) !== guardToken || ',
    with: '',
    checks: [backend('overtakes it between')],
  },
  {
    name: 'store-cleared-guards',
    file: file('layout'),
    replace: "['k', 'g', 't']",
    with: "['k', 't']",
    checks: [backend('a clear follows the check of its fence')],
  },
  {
    name: 'store-cleared-generation',
    file: file('generic-backend'),
    replace: 'tokens[0] !== generation',
    with: 'false',
    checks: [backend('a clear follows the check of its fence')],
  },
  {
    name: 'store-ended-version',
    file: file('generic-backend'),
    replace: 'wasValid ? stored.entry : undefined',
    with: 'stored.entry',
    checks: [backend('no deleted version')],
  },
  {
    name: 'store-entry-from-the-future',
    file: file('steps'),
    replace: 'entry.id.includes(MARKED)',
    with: 'false',
    checks: [backend('marked stale is not fresh')],
  },
  {
    name: 'store-without-clock',
    file: file('tag-records'),
    replace: 'hasClock ? undefined :',
    with: 'true ? undefined :',
    checks: [backend('a late tag is not vouched for')],
  },
  {
    name: 'store-clear-range',
    file: file('clear'),
    replace: 'if (range && !isInRange(keyInTag(record.owner) ?? record.owner, range)) return 0;',
    with: '',
    checks: [contract('G4: a clear of the scope')],
  },
  {
    name: 'store-echo',
    file: file('channel'),
    replace: 'this.silentBeats >= BEATS_UNTIL_LOST',
    with: 'false',
    checks: [backend('turn waiters to polling')],
  },
  {
    name: 'store-missed-messages',
    file: file('channel'),
    replace: "this.onMessage({ kind: 'all' });",
    with: '',
    checks: [backend('missed while the subscription was lost')],
  },
];
