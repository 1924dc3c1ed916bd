// What a run records. Times are those of `now()` in workload.mjs.

/** One that is still open ends at `Infinity`. */
export interface Span {
  start: number;
  end: number;
}

/** A process's number is never given to another. */
export interface ProcessSpan extends Span {
  process: number;
  /** Whether it is of the process's second app, which makes the nested calls, and has connections and outages of its own. */
  isNested?: boolean;
  /** The same for its third, which verifies every hit. */
  isVerified?: boolean;
  /** Which build of the app the process runs, if the keys are those of a decorated method. */
  build?: string;
}

/** Where a cached value came from. For a `set` or an `add`, `began` is the start of that call; for a `put`, its write. */
export interface Value {
  key: string;
  version?: string;
  source: 'load' | 'set' | 'put';
  process: number;
  began: number;
  ended: number;
  /** The build whose process loaded it, and the build that the code which made it belongs to. */
  build?: string;
  shape?: string;
  /** The cached values that it was built from. */
  parts?: Value[];
}

/** One of the `keys` of a call. `error` is `'origin'` for a loader's own failure. */
export interface Read extends ProcessSpan {
  type: 'read';
  operation: 'getOrSet' | 'getOrSetMany' | 'get' | 'refresh' | 'prefetch';
  key: string;
  keys: string[];
  version?: string;
  isLocal: boolean;
  value?: Value;
  /** What `getOrSetEntry` said of it. */
  isFresh?: boolean;
  /** How a nested call came by it. */
  served?: 'hit' | 'miss' | 'joined load';
  /** What the caller got, if that is not what was cached. */
  damage?: string;
  error?: string;
}

/** It has neither result nor error if its process ended first. An `add` that finds an entry is `'declined'`. */
export interface Invalidation extends ProcessSpan {
  type: 'invalidation';
  operation: 'delete' | 'set' | 'add' | 'put' | 'markStale' | 'invalidateTags' | 'markTagsStale' | 'clear';
  /** When the method of a `put` wrote to the origin. */
  wrote?: number;
  keys: string[];
  version?: string;
  result?: 'done' | 'queued' | 'declined';
  error?: string;
}

/** One key of a loader's run. `asked` is the start of the call that caused it, so its claim came after that. */
export interface Load extends ProcessSpan {
  type: 'load';
  key: string;
  version?: string;
  asked: number;
  /** When that call last stopped waiting for a lock. Its claim came after that too. */
  woken?: number;
  /** `moved`: its context named another tenant at its start or end. `unknown`: its process ended first. */
  outcome: 'loaded' | 'failed' | 'moved' | 'unknown';
  isForced: boolean;
  hasCallersContext: boolean;
}

/** The moment at which a process reported that the value of one of its loads was stored. */
export interface Commit extends ProcessSpan {
  type: 'commit';
  key: string;
}

/** The time for which a process reported `degraded`. It ends with a recovery, or with the process. */
export interface Outage extends ProcessSpan {
  type: 'outage';
  reason: string;
  hasRecovered?: boolean;
}

export interface Recovery extends ProcessSpan {
  type: 'recovery';
}

/** What a fault does to the processes and keys that it touches. */
export type Effect =
  /** Commands are lost or refused, until the process has connected again. */
  | 'disconnects'
  /** Some commands are refused, and only while it lasts. */
  | 'refuses'
  /** Messages are lost or late, for every key. */
  | 'deafens'
  /** A replica is promoted, and processes repeat their recent invalidations, of any key. */
  | 'replaces'
  /** Every record is lost. */
  | 'empties'
  /** Two servers take writes, and those of one are thrown away. */
  | 'splits'
  /** Records move between servers, so a scan can miss them. */
  | 'moves';

/** A planned fault. Without a `process` it touches them all, and likewise without `keys`. */
export interface Fault extends Span {
  type: 'fault';
  name: string;
  effects: Effect[];
  process?: number;
  keys?: string[];
  /** When its undoing began: a restart takes a while, and accepts connections before it ends. */
  liftedAt?: number;
}

/** A measured time in which a process did not run. Without a `process` it is the proxies or a server, which all need. */
export interface Stall extends Span {
  type: 'stall';
  process?: number;
}

/** From when a process began to close, or gave its last report, until it was gone. */
export interface Death extends ProcessSpan {
  type: 'death';
  /** The keys, without their scopes, whose locks it may have left. */
  locks: string[];
  /** It closed its app, before the cache would have given up waiting for its invalidations to hold. */
  isOrderly?: boolean;
  problem?: { kind: 'crashed' | 'did not shut down'; detail: string };
}

/** A look at a process. `oldest` is the call or load that has been running for longest. */
export interface Sample extends ProcessSpan {
  type: 'sample';
  heapUsed: number;
  oldest?: { start: number };
  /** Since when `stats()` has shown queued loads at every look. */
  queuedSince?: number;
}

/** A log line, error or event that holds a cached value or the password. */
export interface Leak extends ProcessSpan {
  type: 'leak';
  text: string;
}

/** A record in Redis once every app has closed, with its `PTTL`. */
export interface Leftover extends Span {
  type: 'leftover';
  name: string;
  ttl: number;
  /** In Redis, its name tells. */
  isLock?: boolean;
}

/** The cache has reported that an entry differed from the origin. */
export interface Mismatch extends ProcessSpan {
  type: 'mismatch';
  key: string;
}

/** How many hits a process has verified in its life; or that one of them differed from the origin. */
export type Verification = ProcessSpan & ({ type: 'verified'; count: number } | { type: 'difference' });

export type Entry =
  | Mismatch
  | Verification
  | Read
  | Invalidation
  | Load
  | Commit
  | Outage
  | Recovery
  | Fault
  | Stall
  | Death
  | Sample
  | Leak
  | Leftover;
