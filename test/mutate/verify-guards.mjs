import { chaos, spec } from './checks.mjs';

const engine = (title) => spec('test/unit/engine/verify.spec.ts', title);
const modes = (title) => spec('test/unit/engine/modes.spec.ts', title);
const app = (title) => spec('test/e2e/verify.spec.ts', title);
const route = (title) => spec('test/http/verify.spec.ts', title);
const CHAOS = chaos('verify: a false alarm');
const VERIFIED_CHAOS = {
  ...CHAOS,
  name: 'chaos with --verify',
  args: [...CHAOS.args.with(CHAOS.args.indexOf('20s'), '1m'), '--verify'],
};
const MISMATCHES = 'engine/verify/mismatches';

/** @type {import('./guards.mjs').Guard[]} */
// prettier-ignore
export const VERIFY_GUARDS = [
  ['grace', MISMATCHES, 'this.timers.after(GRACE, resolve)', 'resolve()', engine('on its way'), VERIFIED_CHAOS],
  ['versions', MISMATCHES, '!(await this.tags.areCurrent(versions))', 'false', engine('on its way')],
  ['ended-already', MISMATCHES, 'return isReplacing ?', 'return true ?', engine('has not heard')],
  ['marked-already', MISMATCHES, '!(await this.tags.areCurrent(entry.tagVersions))', 'false', engine('keeps its stale window')],
  ['lagging-part', MISMATCHES, '...entry.tagVersions, ...ofParts', '...entry.tagVersions', engine('lagging copy')],
  ['running-write', MISMATCHES, 'if (writes) await', 'if (false) await', app('takes long to end')],
  ['drop', MISMATCHES, "isReplacing ? 'unstored' :", "false ? 'unstored' :", engine('at once in every process')],
  ['pages', MISMATCHES, 'this.writer.delete([request.address])', 'Promise.resolve()', engine('wrong part')],
  ['private', 'engine/verify/comparer', '!dependencies.isPrivate && ', '', engine('is private')],
  ['parts', 'engine/verify/verifier', "hit.parent?.purpose !== 'verify' && ", '', engine('wrong part')],
  ['one-at-a-time', 'engine/verify/verifier', 'new Semaphore(1)', 'new Semaphore(2)', engine('one load at a time')],
  ['late', 'engine/verify/verifier', 'load.loaded?.late', 'undefined', engine('passed its timeout')],
  ['saturated', 'engine/admission/admission', 'this.waiting.size === 0 && this.hasRoom', 'this.hasRoom', engine('any name queue')],
  ['own-load', 'engine/verify/shadow', 'flight.leader !== request', 'false', modes('its own loader gave')],
  ['spared-parts', 'engine/read', 'this.tracker.current()?.isCheck', 'false', modes('five points')],
  ['off-key', 'engine/off', 'dependent?.takesKeys', 'false', modes("its part's key")],
  ['part-ttl', 'engine/common/own-code', 'now + lasts', 'Infinity', modes('fresh for no longer')],
  ['ended-context', 'engine/verify/verifier', '!this.refreshes.accepts(hit)', 'false', app('context that has ended')],
  ['variant', 'http/exchange', '!value.variant || matches(this.call, value.variant)', 'true', route('meets on its way')],
].map(([name, file, replace, replacement, ...checks]) => ({
  name: `verify-${name}`,
  file: `lib/${file}.ts`,
  replace,
  with: replacement,
  checks,
}));
