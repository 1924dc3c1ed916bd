/**
 * A Lua script that runs one step for each item of a batch, atomically. Its first two arguments are the channel and the
 * sender. It replies with Redis's time in microseconds, then with each step's result. If the server refused to
 * publish from it, the first reply is a pair: that time, and each channel with its payload.
 */
export interface Script {
  /** The name that it is defined under on a connection. */
  readonly command: string;
  readonly lua: string;
  /** Its last argument is a time by Redis's clock, after which it stores no value. */
  readonly hasDeadline: boolean;
  /** It is one that a failover must not lose. */
  readonly invalidates: boolean;
}
