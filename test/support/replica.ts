import type { ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import type { CacheEvent } from '../../lib/engine/common/events.js';
import { endChild, spawnOwned, untilOutput } from '../../scripts/lib/child.mjs';
import { previousRelease } from '../../scripts/lib/previous-release.mjs';
import { until } from './gate.js';
import { Origin } from './origin.js';
import { Channel } from './replica/channel.mjs';

const MAIN = fileURLToPath(new URL('replica/main.mjs', import.meta.url));
const OTHER_RELEASE = new URL('replica/other-release.mjs', import.meta.url);

/** Which build of the package a replica runs: that of this checkout, or the last that was released. */
export type Release = 'current' | 'previous';

/** Runs in the replica, so it is an arrow function that uses only its parameters. `scope` is in replica/main.mjs. */
export type Task<T = any> = (scope: any, ...args: any[]) => T | Promise<T>;

/** The options of `forRoot`, with the app's other `imports` and `providers`; or a task that returns them. */
export type AppOptions = Record<string, unknown> | Task;

/** How one call ended, and how many milliseconds it took. */
export interface Outcome {
  value?: any;
  error?: { name: string; message: string; code?: string };
  duration: number;
}

/** A real process that runs a Nest app on the built package. */
export class Replica {
  /** The options that `boot` starts from. */
  defaults: Record<string, unknown> = {};
  /** Set when the process has ended without being told to, as it does on an unhandled rejection. */
  crash?: Error;
  /** The app's `CacheService`, with every method asynchronous. */
  readonly cache: Record<string, any> = new Proxy({}, { get: (_, method: string) => this.forward(method) });
  private readonly origins: Origin[] = [];
  private readonly channel: Channel;
  private isEnding = false;

  private constructor(
    readonly index: number,
    readonly release: Release,
    private readonly child: ChildProcess,
  ) {
    this.channel = new Channel(child, (origin: number, ids: unknown[], context: unknown) =>
      this.origins[origin]!.load({ replica: index, ids, context }),
    );
    let stderr = '';
    child.stderr!.on('data', (chunk) => (stderr += chunk));
    child.once('close', (code, signal) => {
      const error = new Error(`Replica ${index} ended with ${signal ?? code}.\n${stderr}`);
      if (!this.isEnding) this.crash = error;
      this.channel.close(error);
    });
  }

  static async start(index = 0, { release = 'current' }: { release?: Release } = {}): Promise<Replica> {
    const flags = release === 'previous' ? flagsToUse(await previousRelease()) : [];
    const child = spawnOwned(process.execPath, ['--expose-gc', ...flags, MAIN], {
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      serialization: 'advanced',
    });
    const replica = new Replica(index, release, child);
    await untilOutput(child, /replica ready/);
    return replica;
  }

  get isAlive(): boolean {
    return !this.isEnding && !this.crash;
  }

  /** Among `args`, at any depth, a function arrives as its source and an `Origin` as a loader. */
  run<T>(task: Task<T>, ...args: unknown[]): Promise<T> {
    const result = this.channel.call(this.encode(task), this.encode(args));
    // Tests start a call, act, and only then await it: it may reject in between, or be lost with a killed replica.
    result.catch(() => {});
    return result;
  }

  /** Adds the exports of an .mjs file to the `scope` of later tasks. */
  extend(file: URL): Promise<void> {
    return this.run(({ extend }, url) => extend(url), file.href);
  }

  boot(options: AppOptions = {}, ...args: unknown[]): Promise<void> {
    return this.run(
      async (scope, defaults, given, args) =>
        scope.boot({ ...defaults, ...(typeof given === 'function' ? await given(scope, ...args) : given) }),
      this.defaults,
      options,
      args,
    );
  }

  /** `app.close()`. The process stays, and can boot another app. */
  close(): Promise<void> {
    return this.run(({ close }) => close());
  }

  /** Makes `count` calls of `getOrSet` in one tick. */
  burst(count: number, key: string, loader: unknown, policy?: unknown): Promise<Outcome[]> {
    return this.run(
      ({ cache }, length, args) => {
        const call = async () => {
          const start = performance.now();
          const outcome = await cache.getOrSet(...args).then(
            (value: unknown) => ({ value }),
            (error: any) => ({ error: { name: error?.name, message: error?.message, code: error?.code } }),
          );
          return { ...outcome, duration: performance.now() - start };
        };
        return Promise.all(Array.from({ length }, call));
      },
      count,
      [key, loader, policy],
    );
  }

  /** What `events$` has emitted since `boot`. */
  events(type?: CacheEvent['type']): Promise<any[]> {
    return this.run(({ events }, type) => events.filter((event: CacheEvent) => !type || event.type === type), type);
  }

  /** What Nest's logger has been given since `boot`. */
  logs(): Promise<{ level: string; text: string }[]> {
    return this.run(({ logs }) => logs);
  }

  /** Stops it from running, with its sockets open. */
  freeze(): void {
    this.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.child.kill('SIGCONT');
  }

  kill(): Promise<void> {
    this.isEnding = true;
    return endChild(this.child);
  }

  /** Closes the IPC channel and resolves to the exit code, which comes only if nothing else keeps the process alive. */
  async letExit(deadline?: number): Promise<number> {
    this.isEnding = true;
    this.child.disconnect();
    await until(() => this.child.exitCode !== null, deadline);
    return this.child.exitCode!;
  }

  private forward(method: string) {
    return (...args: unknown[]) => this.run(({ cache }, method, args) => cache[method](...args), method, args);
  }

  private encode(value: any): unknown {
    if (typeof value === 'function') return { $source: String(value) };
    if (Array.isArray(value)) return value.map((item) => this.encode(item));
    if (value instanceof Origin) {
      if (!this.origins.includes(value)) this.origins.push(value);
      return { $origin: this.origins.indexOf(value) };
    }
    if (value?.constructor !== Object) return value;
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, this.encode(field)]));
  }
}

/** Node's flags for a process that takes the package from `folder`. */
function flagsToUse(folder: string): string[] {
  const args = JSON.stringify([OTHER_RELEASE, { data: folder }]);
  const source = `import { register } from 'node:module'; register(...${args});`;
  return ['--import', `data:text/javascript,${encodeURIComponent(source)}`];
}
