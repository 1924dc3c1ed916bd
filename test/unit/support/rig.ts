import type { LoadContext } from '../../../lib/engine/scope/load-context.js';
import type { EngineSettings } from '../../../lib/engine/common/settings.js';
import { InProcessBackend } from '../../../lib/backends/generic/in-process-backend.js';
import { MemoryStore } from '../../../lib/backends/generic/memory-store.js';
import { App, type Options, SIZES } from './app.js';
import { Connection } from './connection.js';
import { leftovers } from './leftovers.js';
import { VirtualClock } from './virtual-clock.js';

const AN_HOUR = 3_600_000;

/** Its nth load gives `vn`. `takes` and `error` apply to the loads that begin while they are set. */
class Origin {
  takes = 0;
  error: unknown;
  /** When each load began. */
  readonly starts: number[] = [];
  /** The keys that each load of a batch was asked for. */
  readonly batches: string[][] = [];
  readonly signals: AbortSignal[] = [];
  mostAtOnce = 0;
  private running = 0;

  readonly load = async ({ signal }: LoadContext): Promise<string> => {
    const { takes, error } = this;
    const value = `v${this.starts.push(clock.now())}`;
    this.signals.push(signal);
    this.mostAtOnce = Math.max(this.mostAtOnce, ++this.running);
    await (takes === Infinity ? new Promise(() => {}) : clock.sleep(takes));
    this.running--;
    if (error !== undefined) throw error;
    return value;
  };

  /** Gives `key:vn` for each key. */
  readonly loadMany = async (keys: string[], context: LoadContext): Promise<Map<string, string>> => {
    this.batches.push(keys);
    const value = await this.load(context);
    return new Map(keys.map((key) => [key, `${key}:${value}`]));
  };

  get loads(): number {
    return this.starts.length;
  }
}

// Each test that imports these gets new ones.
export let clock: VirtualClock;
let shared: MemoryStore;
/** The backend of `app`. */
export let store: InProcessBackend;
export let origin: Origin;
/** An app on the in-process store, with the default settings. */
export let app: App;
let apps: App[];

export function newApp(settings?: Partial<EngineSettings>): App {
  return apps[apps.push(new App(store, clock, settings)) - 1]!;
}

/** Another process on the same store, over a connection that the test controls. */
export function newReplica(settings?: Partial<EngineSettings>): App & { connection: Connection } {
  const connection = new Connection(new InProcessBackend(shared, clock), clock);
  const replica = Object.assign(new App(connection.store, clock, settings), { connection });
  apps.push(replica);
  return replica;
}

/** Reads a key from the origin, and lets time pass until it is answered. */
export function read(options?: Options, reader = app, key = 'k'): Promise<unknown> {
  return clock.run(reader.read(key, origin.load, options));
}

/** Starts that read, and gives an object that gets `at`, and `value` or `error`, when it is answered. */
export function startRead(options?: Options, reader = app, key = 'k') {
  return watch(reader.read(key, origin.load, options));
}

export function watch(promise: Promise<unknown>): { at?: number; value?: unknown; error?: any } {
  const outcome = {};
  promise.then(
    (value) => Object.assign(outcome, { value, at: clock.now() }),
    (error) => Object.assign(outcome, { error, at: clock.now() }),
  );
  return outcome;
}

export function times<T>(count: number, make: (index: number) => T): T[] {
  return Array.from({ length: count }, (_, index) => make(index));
}

beforeEach(() => {
  clock = new VirtualClock();
  shared = new MemoryStore(clock, SIZES);
  store = new InProcessBackend(shared, clock);
  origin = new Origin();
  apps = [];
  app = newApp();
});

// G7, after every test: no lock, flight, wait, timer or job is left.
afterEach(async () => {
  const open = apps.filter(({ engine }) => !engine.closed);
  if (store.outageReason) store.setOutage(undefined);
  await clock.advance(AN_HOUR);
  expect(clock.timers).toBe(0);
  expect(open.flatMap((each) => leftovers(each.engine, each.store))).toEqual([]);
  await clock.run(Promise.all(apps.map(({ engine }) => engine.idle())));
});
