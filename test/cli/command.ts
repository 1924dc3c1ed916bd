import { once } from 'node:events';
import { join } from 'node:path';
import { spawnOwned } from '../../scripts/lib/child.mjs';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import type { Fleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import type { Replica } from '../support/replica.js';

export const MAIN = join(projectRoot, 'dist/esm/cli/main.js');

/** A replica's options under which only a message can end a local copy within a test. */
export const LONG_LIVED = { local: { maxLag: '1h' }, defaults: { ttl: '1h', jitter: 0 } };

export interface Result {
  code: number;
  stdout: string;
  stderr: string;
}

/** Runs the built command, with no environment but `env`. */
export async function stampede(args: string[], env: Record<string, string> = {}): Promise<Result> {
  const child = spawnOwned(process.execPath, [MAIN, ...args], { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const result = { code: 0, stdout: '', stderr: '' };
  child.stdout!.setEncoding('utf8').on('data', (text) => (result.stdout += text));
  child.stderr!.setEncoding('utf8').on('data', (text) => (result.stderr += text));
  [result.code] = await once(child, 'close');
  return result;
}

/** The command, on the Redis and the namespace of the test at hand. */
export function commandOn(fleet: Fleet) {
  const run = (...args: string[]) =>
    stampede(['--namespace', fleet.namespace, ...args], { REDIS_URL: fleet.server.url });
  async function json(...args: string[]): Promise<any> {
    const result = await run('--json', ...args);
    expect(result).toMatchObject({ code: 0 });
    return JSON.parse(result.stdout);
  }
  return { run, json };
}

/** Leaves an entry in Redis and a copy in the replica. Its value is its key. */
export function store(replica: Replica, keys: string[], policy?: object): Promise<unknown> {
  return replica.run(
    ({ cache }, keys, policy) => Promise.all(keys.map((key: string) => cache.getOrSet(key, () => key, policy))),
    keys,
    policy,
  );
}

export function untilGone(replica: Replica, keys: string[], options?: object): Promise<void> {
  return until(async () =>
    (await Promise.all(keys.map((key) => replica.cache.get(key, options)))).every((value) => value === undefined),
  );
}

/** A failure that prints one line, and nothing as a result. */
export function failure(code: number, text: string) {
  const literal = text.replace(/[^\w ]/g, '\\$&');
  return { code, stdout: '', stderr: expect.stringMatching(new RegExp(`^.*${literal}.*\\n$`)) };
}
