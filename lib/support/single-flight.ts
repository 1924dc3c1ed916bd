/** Fewer deletions than this are not worth a new map. */
const MIN_DELETIONS = 64;

/** Runs one piece of work for a key at a time, and gives it to all who ask meanwhile. */
export class SingleFlight<Flight> {
  private current = new Map<string, Flight>();
  private deletions = 0;
  /** The keys that have an obsolete flight still running beside the current one. */
  private readonly overlapping = new Set<string>();

  constructor(private readonly isObsolete: (flight: Flight) => boolean = () => false) {}

  get(key: string): Flight | undefined {
    return this.current.get(key);
  }

  /**
   * The flight that `start` gives must call `end` before its result is known to anyone, and not before `start` returns.
   * Nobody need wait for an obsolete flight. But only one is left behind at a time, or they would pile up.
   */
  join(key: string, start: (end: () => void) => Flight): Flight {
    const running = this.current.get(key);
    if (running && (this.overlapping.has(key) || !this.isObsolete(running))) return running;
    const flight: Flight = start(() => {
      if (this.current.get(key) === flight) this.delete(key);
      else this.overlapping.delete(key);
    });
    if (running) this.overlapping.add(key);
    this.current.set(key, flight);
    return flight;
  }

  /**
   * V8 links each table that a `Map` outgrows to the next, so a long-lived one keeps what has passed through it alive
   * until a full collection. So this moves to a new `Map` now and then.
   */
  private delete(key: string): void {
    this.current.delete(key);
    if (++this.deletions < MIN_DELETIONS + 2 * this.current.size) return;
    this.current = new Map(this.current);
    this.deletions = 0;
  }
}
