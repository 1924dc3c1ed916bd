import type { CacheStore } from '../../backends/generic/cache-store.js';
import { checkOptions, invalidOption, listCheck } from '../../policy/checks.js';
import { OPTIONAL, type OptionalPart } from './optional.js';
import { REQUIRED } from './required.js';
import { Breach, type Rule, Trial } from './trial.js';

/** One test of a store, for any test runner. */
export interface StoreTest {
  /** The rule that it tries, as a title for the test. */
  readonly name: string;
  /** Rejects with an error that says what the store did, and what it must do. */
  readonly run: () => Promise<void>;
}

/** The options of `storeContract`. */
export interface StoreContractOptions {
  /** The optional parts that the store lacks, so that no test passes for want of one. `publish` covers `subscribe`. */
  without?: readonly ('list' | 'publish' | 'now')[];
}

const PARTS = Object.keys(OPTIONAL) as OptionalPart[];

const parts = PARTS.map((part) => `'${part}'`).join(', ');
const checks = { without: listCheck(`an array of some of ${parts}`, (part) => PARTS.includes(part as OptionalPart)) };

/**
 * The tests that a `CacheStore` must pass. Each calls `makeStore` for two stores on one server, and opens and closes them.
 * They need real timers, and write only keys that start with `contract:`.
 *
 * @example
 * for (const { name, run } of storeContract(() => myStore(url), { without: ['list'] })) test(name, run);
 */
export function storeContract(makeStore: () => CacheStore, options: StoreContractOptions = {}): StoreTest[] {
  if (typeof makeStore !== 'function') {
    throw invalidOption('storeContract', 'give it a function that makes a store, such as () => myStore(url).');
  }
  const { without = [] } = checkOptions<{ without: unknown[] }>(checks, options, 'storeContract');
  const testOf = ([name, run]: Rule, part?: OptionalPart): StoreTest => ({
    name,
    run: () =>
      tryRule(makeStore, without, run, part).catch((error: unknown) => {
        if (!(error instanceof Breach)) throw error;
        throw new Error(`The contract is that a CacheStore ${name}. ${error.message}`, { cause: error.cause });
      }),
  });
  return [
    ...REQUIRED.map((rule) => testOf(rule)),
    ...PARTS.flatMap((part) => (without.includes(part) ? [] : OPTIONAL[part].map((rule) => testOf(rule, part)))),
  ];
}

async function tryRule(
  makeStore: () => CacheStore,
  without: readonly unknown[],
  run: Rule[1],
  part?: OptionalPart,
): Promise<void> {
  const trial = new Trial(makeStore);
  const { a, b } = trial;
  if (part && !a[part]) throw new Breach(`This one has no "${part}". If that is meant, name it in "without".`);
  const untried = PARTS.find((each) => a[each] && without.includes(each));
  if (untried) throw new Error(`The store has "${untried}", which the cache will use. Take it out of "without".`);
  const close = (): Promise<unknown> => Promise.all([a, b].map((store) => trial.call('close', () => store.close())));
  try {
    await Promise.all([trial.open(a), trial.open(b)]);
    await run(trial);
  } catch (error) {
    await close().catch(() => {});
    throw error;
  }
  await close();
}
