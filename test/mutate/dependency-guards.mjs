// What an entry is built from: the keys of its parts, its class's code, and the tags that its reader declares.
import { chaos, spec } from './checks.mjs';

const parts = (title) => spec('test/unit/engine/part-keys.spec.ts', title);
const suited = (title) => spec('test/unit/engine/suited-entries.spec.ts', title);
const code = (title) => spec('test/e2e/code.spec.ts', title);
const races = (title) => spec('test/contract/key-tag-races.spec.ts', title);
const partRaces = spec('test/unit/engine/part-races.spec.ts', 'G4');
const keyTags = spec('test/contract/backends.spec.ts', "the in-process store a key's tag");

/** @type {import('./guards.mjs').Guard[]} */
export const DEPENDENCY_GUARDS = [
  {
    name: 'key-of-part',
    file: 'lib/engine/read.ts',
    replace:
      'let request = this.arrived(call);\n    if (request.dependent?.takesKeys) request = this.arrived(await this.finder.dependOnKey(request));',
    with: 'const request = this.arrived(call);',
    checks: [parts('G4'), chaos('G4: a value was served after its invalidation (nested, by key)')],
  },
  {
    name: 'key-before-read',
    file: 'lib/engine/read.ts',
    replace:
      'let request = this.arrived(call);\n    if (request.dependent?.takesKeys) request = this.arrived(await this.finder.dependOnKey(request));',
    with: 'let request = this.arrived(call); if (request.dependent?.takesKeys) { const found = await this.finder.inStore(request); request = await this.finder.dependOnKey(request); return { request, found }; }',
    checks: [partRaces],
  },
  {
    name: 'key-of-copy',
    file: 'lib/engine/lookup/finder.ts',
    replace: '!this.dependOnCopy(request, copy, now)',
    with: 'false',
    checks: [parts('G4')],
  },
  {
    name: 'key-at-commit',
    file: 'lib/engine/common/tags.ts',
    replace: 'return inherited?.get(tag) !== version;',
    with: 'return false;',
    checks: [parts('G4')],
  },
  {
    name: 'key-in-log',
    file: 'lib/engine/common/invalidation-log.ts',
    replace: ': this.isKeyInvalidated(seq, key);',
    with: ': false;',
    checks: [parts('G4')],
  },
  {
    name: 'key-in-outbox',
    file: 'lib/protocol/outbox.ts',
    replace: "if (key !== undefined) return this.distrust('key', key);",
    with: '',
    checks: [partRaces],
  },
  {
    name: 'key-tag-after-clear',
    file: 'lib/backends/redis/protocol/clear.ts',
    replace: "(record) => record.endsWith('}:g'),",
    with: '',
    checks: [races('a clear')],
  },
  {
    name: 'store-key-tag-last',
    file: 'lib/backends/generic/generic-backend.ts',
    replace: 'changing.then(() => this.tags.end(keyTagOf(key)))',
    with: 'Promise.all([changing, this.tags.end(keyTagOf(key))])',
    checks: [races('a change')],
  },
  {
    name: 'store-key-tag-range',
    file: 'lib/backends/generic/clear.ts',
    replace: 'keyInTag(record.owner) ?? record.owner',
    with: 'record.owner',
    checks: [keyTags],
  },
  {
    name: 'code-of-entry',
    file: 'lib/engine/common/new-entry.ts',
    replace: " + (source.code ?? '')",
    with: '',
    checks: [suited('its own code'), chaos("G10: a call got a value of the other build's shape")],
  },
  {
    name: 'code-steps-aside',
    file: 'lib/engine/lookup/finder.ts',
    replace: ' || isOtherCode(entry?.code ?? codeMarkIn(id), source.code)',
    with: '',
    checks: [suited('its own code')],
  },
  {
    name: 'code-looks-aside',
    file: 'lib/engine/lookup/finder.ts',
    replace: ' || mayHaveLeft',
    with: '',
    checks: [suited('its own code')],
  },
  {
    name: 'code-of-flight',
    file: 'lib/engine/load/flights.ts',
    replace: "source.code ?? ''",
    with: "''",
    checks: [suited('its own code')],
  },
  {
    name: 'lock-aside-at-read',
    file: 'lib/engine/lookup/finder.ts',
    replace: 'this.lookups.isLocked(address)',
    with: 'false',
    checks: [suited('its own code')],
  },
  {
    name: 'lock-aside-at-claim',
    file: 'lib/engine/lookup/lookup.ts',
    replace: 'isLocked || ',
    with: '',
    checks: [suited('its own code')],
  },
  {
    name: 'forced-load-stays',
    file: 'lib/engine/load/load.ts',
    replace: ' && !plan.force',
    with: '',
    checks: [suited('may wait no longer')],
  },
  {
    name: 'no-claim-beside-a-miss',
    file: 'lib/engine/load/flights.ts',
    replace: '!this.misses.has(address.id)',
    with: 'true',
    checks: [suited('calls that keep coming')],
  },
  {
    name: 'only-new-entries-count',
    file: 'lib/engine/load/flights.ts',
    replace: 'found.address.id === last.address.id && found.id !== last.id',
    with: 'true',
    checks: [suited('over slow connections')],
  },
  {
    name: 'misplaced-load',
    file: 'lib/engine/lookup/finder.ts',
    replace: '!isTakenFrom(request, found)',
    with: 'false',
    checks: [suited('its own code')],
  },
  {
    name: 'misplaced-refresh',
    file: 'lib/engine/lookup/finder.ts',
    replace: '!isRefresh && ',
    with: '',
    checks: [suited('its own code')],
  },
  {
    name: 'code-of-error',
    file: 'lib/engine/load/back-off.ts',
    replace: ' || isOtherCode(kept.code, request.source.code)',
    with: '',
    checks: [suited('its own code')],
  },
  {
    name: 'code-of-providers',
    file: 'lib/nest/binding/code-of.ts',
    replace: 'if (injected) reached.add(injected);',
    with: '',
    checks: [code('two builds')],
  },
  {
    name: 'code-of-parents',
    file: 'lib/nest/binding/code-of.ts',
    replace: ', ...sourcesOf(Reflect.getPrototypeOf(type))',
    with: '',
    checks: [code('two builds')],
  },
  {
    name: 'class-of-version',
    file: 'lib/nest/binding/binder.ts',
    replace: 'codeMark([type.name]);',
    with: 'codeMark([]);',
    checks: [code('share a key')],
  },
  {
    name: 'declared-tags',
    file: 'lib/engine/lookup/finder.ts',
    replace: 'entry.hasTags(tagsFor(request, false))',
    with: 'true',
    checks: [suited('lacks a tag')],
  },
  {
    name: 'declared-tags-of-flight',
    file: 'lib/engine/load/flights.ts',
    replace: '(!outcome.entry || this.finder.suits(request, outcome.entry))',
    with: 'true',
    checks: [suited('lacks a tag')],
  },
  {
    name: 'tags-of-both-readers',
    file: 'lib/engine/lookup/finder.ts',
    replace: ', othersTags: withoutKeyTags(found.entry.tags)',
    with: '',
    checks: [suited('lacks a tag')],
  },
];
