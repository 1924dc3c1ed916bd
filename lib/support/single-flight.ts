import { CompactingMap } from './compacting-map.js';

/** Runs one piece of work for a key at a time, and gives it to all who ask meanwhile. */
export class SingleFlight<Flight> {
  private readonly current = new CompactingMap<string, Flight>();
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
      if (this.current.get(key) === flight) this.current.delete(key);
      else this.overlapping.delete(key);
    });
    if (running) this.overlapping.add(key);
    this.current.set(key, flight);
    return flight;
  }
}
