import { CacheError } from '../../../lib/errors.js';
import { BUILT_IN_POLICY, checkPolicy, mergePolicy, policyChecks } from '../../../lib/policy/policy.js';

const WHERE = 'Products.find';
const DAY = 86_400_000;

const policyOf = (input: unknown, base = BUILT_IN_POLICY) => mergePolicy(base, checkPolicy(input, WHERE), WHERE);

function refusalOf(input: unknown): string {
  try {
    policyOf(input);
  } catch (error) {
    expect(error).toBeInstanceOf(CacheError);
    expect(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringMatching(/^Products\.find: .*$/) });
    return (error as Error).message;
  }
  throw new Error('It was accepted');
}

describe('durations, as people write them', () => {
  it.each<[unknown, number]>([
    [250, 250],
    [1000.6, 1001],
    ['60000', 60_000],
    ['250ms', 250],
    ['30s', 30_000],
    ['30 seconds', 30_000],
    ['30S', 30_000],
    [' 30s\n', 30_000],
    ['.5s', 500],
    ['1.1s', 1100],
    ['5m', 300_000],
    ['5 min', 300_000],
    ['5 Minutes', 300_000],
    ['1.5h', 5_400_000],
    ['2 hrs', 7_200_000],
    ['7d', 7 * DAY],
    ['90d', 90 * DAY],
    ['1 week', 7 * DAY],
  ])('%j is %d ms, as an option and as a whole policy', (ttl, milliseconds) => {
    expect(policyOf({ ttl }).ttl).toBe(milliseconds);
    expect(policyOf(ttl).ttl).toBe(milliseconds);
  });

  it.each([
    ...[0, '0s', -1, '-5s', 0.2, NaN, Infinity, '11y'],
    ...['', ' ', 'soon', 's', '5M', '1 month', '1h30m', '1,5s', '1e3', '0x10', 'PT5M', '5'.repeat(200)],
    ...[null, true, new Date(0), { seconds: 5 }],
  ])('%j is no ttl', (ttl) => expect(refusalOf({ ttl })).toContain('"ttl" must be a duration'));

  it('says, of a ttl of 0, that there is no "forever"', () => {
    expect(refusalOf({ ttl: 0 })).toMatch(/no "forever".*It is 0\.$/);
  });

  it.each(['timeout', 'wait', 'softTimeout'])('refuses a %s that would overflow a timer', (option) => {
    expect(policyOf({ [option]: '24d' })).toHaveProperty(option, 24 * DAY);
    expect(refusalOf({ [option]: 2 ** 31 })).toContain(`"${option}"`);
  });
});

describe('a policy', () => {
  it('has the documented defaults', () => {
    expect(policyOf(undefined)).toMatchObject({
      ...{
        ttl: 60_000,
        beta: 1,
        jitter: { fraction: 0.1 },
        refreshAhead: { fraction: 0 },
        timeout: 30_000,
        onWaitTimeout: 'throw',
      },
      ...{ staleWhileRevalidate: 0, staleIfError: 0, errorTtl: 0, local: true, immutable: false, name: 'default' },
    });
  });

  it('takes 0 and false for values, and undefined for unset', () => {
    const base = policyOf({ ttl: '5m', beta: 2, wait: '1s', staleIfError: '1h', scope: 'a', immutable: true });
    const own = { beta: 0, wait: 0, staleIfError: 0, scope: false, immutable: false, local: false };
    expect(policyOf({ ...own, ttl: undefined }, base)).toMatchObject({ ...own, ttl: 300_000 });
  });

  it.each<[string, unknown, unknown]>([
    ['jitter', 0, { fraction: 0 }],
    ['jitter', '0.25', { fraction: 0.25 }],
    ['jitter', '10s', { duration: 10_000 }],
    ['beta', '1.5', 1.5],
    ['local', 'false', false],
    ['maxConcurrentLoads', '5', 5],
    ['maxConcurrentLoads', ' Auto ', 'auto'],
    ['maxConcurrentLoads', false, false],
    ['maxConcurrentLoads', 'false', false],
    ['version', 0, '0'],
  ])('reads %s: %j', (option, written, read) => expect(policyOf({ [option]: written })).toHaveProperty(option, read));

  it.each<[string, unknown]>([
    ['beta', -1],
    ['beta', Infinity],
    ['beta', ''],
    ['jitter', 1],
    ['jitter', 1.5],
    ['jitter', 500],
    ['jitter', '10%'],
    ['refreshAhead', 1],
    ['refreshAhead', '-10s'],
    ['staleWhileRevalidate', true],
    ['staleIfError', -1],
    ['timeout', 0],
    ['onWaitTimeout', 'wait'],
    ['maxConcurrentLoads', 0],
    ['maxConcurrentLoads', true],
    ['maxConcurrentLoads', 1.5],
    ['tags', 'product'],
    ['tags', ['']],
    ['tags', [42]],
    ['resultTags', ['a']],
    ['version', ''],
    ['version', NaN],
    ['scope', true],
    ['scope', '\ud800'],
    ['local', 0],
    ['name', ''],
  ])('refuses %s: %j, and says what it accepts', (option, value) => {
    expect(refusalOf({ [option]: value })).toMatch(new RegExp(`"${option}" must be .+\\. It is .+\\.$`));
  });

  it.each(Object.keys(policyChecks))('refuses null for %s', (option) => {
    expect(refusalOf({ [option]: null })).toContain(`"${option}"`);
  });

  it.each(['tll', 'TTL', 'constructor', '__proto__'])('refuses the option %s, and lists the real ones', (option) => {
    expect(refusalOf({ [option]: 5 })).toMatch(new RegExp(`"${option}" is not an option.*ttl, beta`));
  });

  it.each([null, true, [['ttl']], () => 5])('refuses %j for its options', (input) => {
    expect(refusalOf(input)).toContain('the policy must be an object or a duration');
  });

  it('refuses options that contradict each other', () => {
    expect(refusalOf({ ttl: '10s', jitter: '10s' })).toMatch(/"jitter".*"ttl"/);
    expect(refusalOf({ timeout: '11m', resultTags: () => [] })).toMatch(/"resultTags".*"timeout"/);
  });

  it("G8: keeps a refused object's fields out of the error", () => {
    expect(refusalOf({ ttl: { password: 'hunter2' } })).not.toContain('hunter2');
    expect(refusalOf({ tags: [{ password: 'hunter2' }] })).not.toContain('hunter2');
  });
});
