// Runs in each process: keeps the entries of entries.ts until they are collected.
import { inspect } from 'node:util';
import { hasSecret } from './contents.mjs';
import { LEASE, now } from './workload.mjs';

export const ORIGIN_FAILURE = new Error('The origin failed.');

export class Recording {
  #process;
  #apps = [];
  #entries = [];
  #open = new Set();
  /** By key, without its scope: when a background load was last queued. */
  #refreshedAt = new Map();
  #queuedSince;

  constructor(process) {
    this.#process = process;
  }

  /** `app` is the scope of a replica's tasks. Its outages are recorded with `fields`. */
  watch(app, fields) {
    this.#apps.push(app);
    const { status, reason } = app.cache.health();
    if (status === 'degraded') this.add({ type: 'outage', reason, ...fields });
    app.cache.events$.subscribe((event) => {
      if (event.type === 'outage' || event.type === 'recovery') this.add({ ...event, ...fields });
      if (event.type === 'refresh') this.#refreshedAt.set(/\w+:\d+$/.exec(event.key)[0], now());
    });
  }

  add(fields) {
    const at = now();
    this.#entries.push({ process: this.#process, start: at, end: at, ...fields });
  }

  /** Notes a call or load that has begun, and gives the function that ends it. */
  begin(fields) {
    this.#open.add(fields);
    return () => this.#open.delete(fields);
  }

  /** Runs a call, which is given its start, and says when that was and how it ended. */
  async attempt(call, run) {
    const start = now();
    const end = this.begin({ ...call, start });
    try {
      return { start, result: await run(start), end: now() };
    } catch (error) {
      if (error?.code === 'CACHE_UNAVAILABLE') return { start, error: `unavailable: ${error.message}` };
      return { start, error: error === ORIGIN_FAILURE ? 'origin' : String(error?.stack ?? error) };
    } finally {
      end();
    }
  }

  /** Hands over what was recorded since the last time. */
  drain() {
    const [logs, events] = ['logs', 'events'].map((list) => this.#apps.flatMap((app) => app[list].splice(0)));
    const texts = [
      ...logs.map(({ text }) => text),
      ...events.map((event) => (event.error ? inspect(event) : JSON.stringify(event))),
      ...this.#entries.map(({ error = '' }) => error),
    ];
    for (const text of texts.filter(hasSecret)) this.add({ type: 'leak', text });
    const [oldest] = this.#open;
    const names = this.#apps.flatMap(({ cache }) => Object.values(cache.stats().names));
    this.#queuedSince = names.some(({ queued }) => queued > 0) ? (this.#queuedSince ?? now()) : undefined;
    this.add({ type: 'sample', heapUsed: process.memoryUsage().heapUsed, oldest, queuedSince: this.#queuedSince });
    return this.#entries.splice(0);
  }

  /** What the end of the process is about to cut short, and the keys, without scopes, whose locks it may then hold. */
  unfinished() {
    const open = [...this.#open].map((fields) => ({ process: this.#process, ...fields }));
    const refreshed = [...this.#refreshedAt].filter(([, at]) => now() - at < LEASE).map(([key]) => key);
    return { open, refreshed };
  }
}
