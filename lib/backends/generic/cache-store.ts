/** What a `CacheStore` keeps under one key. It gives both fields back exactly as they were written. */
export interface StoreRecord {
  /** Unicode text of any length, with line breaks but without NUL. */
  readonly value: string;
  /** Up to 32 letters and digits. The cache makes a new one for each write, and never makes the same one twice. */
  readonly version: string;
}

/** One compare-and-set. */
export interface StoreWrite extends StoreRecord {
  /** Up to 250 printable ASCII characters, without spaces. Capitals and small letters differ. */
  readonly key: string;
  /** The version that the key's record must have for this to be written; `undefined` if it must have no record. */
  readonly expected: string | undefined;
  /** Whole milliseconds, from 1 up to many years, after which the record is of no use and should be removed. */
  readonly ttl: number;
}

/**
 * Where a fleet keeps its cache, in place of Redis: the module's `store` option. The cache builds its locks, fences and
 * tags on `read` and `write`, and a store needs to know nothing of them.
 *
 * A store may lose any record at any time, and may keep one past its ttl. It must never bring back a record that was
 * overwritten, so it reads from the server that it writes to.
 *
 * It needs no retries and no queue. A call that rejects, or takes longer than `redisTimeout`, starts an outage, in which
 * the cache leaves the store alone but for trying `open`, `read` and `write` until they work. An error's message is
 * logged, so it must hold no password and no value.
 */
export interface CacheStore {
  /** For log lines and `health()`, such as `'PostgreSQL at db:5432'`. Default `'the store'`. */
  readonly name?: string;
  /** The most bytes of UTF-8 that a record's `value` may have. Larger values are returned but not stored. */
  readonly maxValueBytes?: number;

  /**
   * Gives each key's record, in the order of `keys`, or `undefined` where there is none. It sees every write that has
   * resolved, in any process. There are 1 to 256 keys, all different, and at most four reads are under way at once.
   *
   * Of the keys that are also in `headsOnly` it may cut the value after its first line break, which saves sending the rest.
   * Once it has 4 MiB of values it may give a lone line break for each further one, which the cache then asks for again.
   */
  read(keys: readonly string[], headsOnly?: readonly string[]): Promise<readonly (StoreRecord | undefined)[]>;

  /**
   * Stores each record whose key has the `expected` version, and says for each, in order, whether it did. The comparison
   * and the write are one atomic step; the list as a whole need not be. A record that `read` no longer gives counts as none.
   * There are 1 to 256 writes, of different keys in ascending order, and at most four such calls are under way at once.
   */
  write(writes: readonly StoreWrite[]): Promise<readonly boolean[]>;

  /** Frees every connection and timer, without waiting for a server that doesn't answer. `open` may follow. */
  close(): Promise<void> | void;

  /**
   * Called before any other method, and again before each attempt to end an outage: the place to connect, to drop
   * connections that may be dead, and to make a table. `timeout` is `redisTimeout`, in milliseconds. At boot, a
   * `CacheError` with the code `INVALID_OPTION` fails the boot; any other error starts an outage.
   */
  open?(settings: { readonly timeout: number }): Promise<void> | void;

  /**
   * Gives, a page of about a thousand at a time, every key that starts with `prefix` and has a record throughout. Records are
   * written meanwhile. Without it, `clear()` leaves the old records to expire, and a partial `clear` is an error.
   */
  list?(prefix: string): AsyncIterable<readonly string[]>;

  /**
   * Sends a message to every subscriber of the channel, this process's too. It may be lost. A channel is up to 32 small
   * letters, digits and underscores, and a message is under 7,500 bytes of UTF-8. One call is under way at a time.
   * Without this and `subscribe`, waiters poll, and other processes keep their local copies for `local.maxLag`.
   */
  publish?(channel: string, message: string): Promise<void>;

  /**
   * Resolves once it is listening, to a function that stops that. It calls `onLost` if it knows that it has stopped by
   * itself, and need not reconnect. The cache sends itself messages to see that they arrive: while they don't, it polls,
   * and now and then stops the subscription and makes another.
   */
  subscribe?(channel: string, onMessage: (message: string) => void, onLost: () => void): Promise<() => void>;

  /**
   * The server's time, in milliseconds since 1970, with their fraction if it has one. It is asked about every two seconds.
   * Without it the hosts' own clocks must agree, and an entry is stored only if the tags that it got during its load are
   * known to have kept their versions.
   */
  now?(): Promise<number>;
}
