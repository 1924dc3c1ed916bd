import type { SchedulerLike } from 'rxjs';
import type { Random } from '../../policy/timing.js';
import type { ClassRegistry } from '../../values/classes.js';
import type { ErrorCodec } from '../../values/encoding/errors.js';
import type { Sizes } from '../../protocol/entry.js';
import type { Clock } from '../../support/clock.js';

/** Wraps a background load, to give it a context of its own. */
export type AroundRefresh = (run: () => Promise<void>, refresh: { scope: string | undefined }) => unknown;

/** What the engine asks the app about the code at hand. */
export interface AppContext {
  /** Sees to it that reads of the async context are noted. Called before each load. */
  watch(): void;
  hasScope(): boolean;
  /** The tenant. */
  scope(): string | undefined;
  /** Whether it is in a transaction, whose rows may be rolled back. */
  isInTransaction(): boolean;
  aroundRefresh(): AroundRefresh | undefined;
  /** Resolves once the writing methods that are running now have ended; `undefined` if there are none. */
  writesUnderWay?(): Promise<unknown> | undefined;
}

/** For an engine with no app around it. */
export const NO_CONTEXT: AppContext = {
  watch() {},
  hasScope: () => false,
  scope: () => undefined,
  isInTransaction: () => false,
  aroundRefresh: () => undefined,
};

export interface EngineSettings {
  readonly clock: Clock;
  readonly random: Random;
  readonly logger: { log(message: string): void; warn(message: string): void };
  readonly classes: ClassRegistry;
  readonly local: (Sizes & { readonly maxLag: number }) | false;
  readonly lease: number;
  /** Without them, `maxConcurrentLoads: 'auto'` is no limit. */
  readonly hasAutoLimits: boolean;
  /** For tests: a hit waits for its verification, and a mismatch rejects it. */
  readonly verifiesInCall?: boolean;
  readonly refresh: { readonly scheduler: SchedulerLike; readonly concurrency: number; readonly maxQueued: number };
  readonly context: AppContext;
  /** Tags that start with one of these are inherited even without `inheritTags`, and are in no scope. */
  readonly autoTagPrefixes: readonly string[];
  /** Capital letters for each feature whose tags an entry must have been written with. They end its id. */
  readonly entryMarks: readonly string[];
  /** The errors that `notFoundTtl` stores, and how. */
  readonly notFound: { matches(error: unknown): boolean; readonly codec: ErrorCodec };
  readonly onUncacheable: 'warn' | 'throw';
  readonly onUnavailable: 'continue' | 'throw';
  readonly maxValueBytes: number;
  /** Texts of at least this many bytes are stored compressed. */
  readonly compressFrom?: number;
}
