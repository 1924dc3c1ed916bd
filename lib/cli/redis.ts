// What the commands read of Redis, beyond what a replica does. It writes nothing.
import type { ClusterOptions } from 'ioredis';
import { kindOfRecord, literal } from '../backends/redis/protocol/layout.js';
import { script } from '../backends/redis/protocol/script.js';
import { RedisBackend } from '../backends/redis/redis-backend.js';
import { MGET } from '../backends/redis/transport/batcher.js';
import { isReplyError } from '../backends/redis/transport/reasons.js';
import { KEYS_PER_SCAN, scan } from '../backends/redis/transport/scan.js';
import type { Server } from '../backends/redis/transport/server.js';
import type { RedisTarget } from '../backends/redis/transport/target.js';
import { Address } from '../policy/address.js';
import type { Invocation } from './arguments.js';
import { type Connected, emptyNamespace, MAX_SCANNED, type Sample } from './cache.js';
import { readServerOption } from './server-option.js';

/** Entries, locks and fences of any namespace. Not tags: invalidating one in a misspelt namespace makes its record. */
const ANY_RECORD = '*:{*}:[elfg]*';

/** Gives the lock's remaining lease, and 1 if the fence that its load began under is still there. */
const lockState = script('lockState', {
  keys: ['lockKey', 'fenceKey'],
  args: [],
  step: `
  local lock, fence = read(lockKey, fenceKey)
  return { redis.call('PTTL', lockKey), lock and string.match(lock, ' (%w+)$') == fence and 1 or 0 }`,
});

export async function connectToRedis({ redis, namespace, timeout }: Invocation): Promise<Connected> {
  let target = readServerOption(redis);
  let backend = await open(target, namespace, timeout);
  if (await isOneOfSeveralMasters(backend)) {
    await backend.close();
    const { natMap } = target.options as ClusterOptions;
    target = { ...target, cluster: { seeds: [target.options], natMap } };
    backend = await open(target, namespace, timeout);
  }
  const { batcher, layout, topology } = backend;

  return {
    backend,

    readLock: (address) =>
      batcher.run(lockState, [layout.lock(address), layout.fence(address)], [], (reply) => {
        const [leaseLeft, isCurrent] = reply as [number, number];
        return leaseLeft > 0 ? { leaseLeft, overtaken: !isCurrent } : undefined;
      }),

    mayHaveVersions: ({ key }) => batcher.run(MGET, [layout.fence({ key, version: 'any' })], [], Boolean),

    async *listAddresses(prefix): AsyncGenerator<Address[]> {
      // With no scope the pattern takes in every scope.
      const pattern = layout.pattern({ scope: undefined, prefix });
      for (const { connection } of topology.masters()) {
        for await (const { keys } of scan((command) => connection.send(command), pattern)) {
          yield keys
            .filter((record) => kindOfRecord(record) === 'entry')
            .map(
              (record) => new Address(layout.ownerOf(record), record.slice(record.lastIndexOf('}:e') + '}:e:'.length)),
            );
        }
      }
    },

    localTimeOf: async (tag, time) => (await topology.serverFor(layout.tag(tag))).clock.earliestLocal(time),

    async listVersions({ key }): Promise<Sample> {
      const start = `${layout.entry({ key, version: '' })}:`;
      const { names = [], isComplete = false } =
        (await sample(await topology.serverFor(start), `${literal(start)}*`)) ?? {};
      const own = [...new Set(names)].filter((name) => layout.ownerOf(name) === key);
      return { names: own.map((name) => name.slice(start.length)), isComplete };
    },

    checkNamespace: () => checkNamespace(backend, target, namespace),
  };
}

async function open(target: RedisTarget, namespace: string, timeout: number): Promise<RedisBackend> {
  const backend = new RedisBackend({ target, quorum: [], namespace, timeout });
  await backend.opened();
  if (backend.topology.masters().some(({ connection }) => connection.isUp)) return backend;
  const reason = backend.outageReason;
  await backend.close();
  throw new Error(`Could not connect to ${reason}.`);
}

/** Asked rather than left to an option: `clear` on one node of a Cluster would leave the others, and could succeed. */
async function isOneOfSeveralMasters({ topology }: RedisBackend): Promise<boolean> {
  try {
    const ranges = await topology.masters()[0]!.connection.send((client) => client.cluster('SLOTS'));
    return new Set(ranges.map(([, , master]) => master?.[2])).size > 1;
  } catch (error) {
    // It is no Cluster, or has a user who may not ask; on a Cluster, the app's user may.
    if (isReplyError(error)) return false;
    throw error;
  }
}

/** Every command succeeds in a namespace that nobody uses, so this warns of one. An empty cache is no error, though. */
async function checkNamespace(backend: RedisBackend, target: RedisTarget, namespace: string): Promise<string[]> {
  const own = target.keyPrefix + namespace;
  const namespaceOf = (record: string): string => record.slice(0, record.indexOf(':{'));
  const masters = backend.topology.masters().filter(({ connection }) => connection.isUp);
  const samples = await Promise.all(
    masters.map((server) => sample(server, ANY_RECORD, (record) => namespaceOf(record) === own)),
  );
  const found = new Set(samples.flatMap((taken) => taken?.names.map(namespaceOf) ?? []));
  if (found.has(own) || samples.includes(undefined)) return [];

  const among = samples.every((taken) => taken?.isComplete) ? '' : `among the first ${MAX_SCANNED} keys `;
  return [emptyNamespace(own, `${among}at ${target.label}`, found)];
}

/** The records that match, until one `isEnough`; or `undefined` if this user may not scan. */
async function sample(
  { connection }: Server,
  pattern: string,
  isEnough: (record: string) => boolean = () => false,
): Promise<Sample | undefined> {
  const names: string[] = [];
  let scanned = 0;
  try {
    for await (const { keys, isLast } of scan((command) => connection.send(command), pattern)) {
      names.push(...keys);
      scanned += KEYS_PER_SCAN;
      if (!isLast && (scanned >= MAX_SCANNED || keys.some(isEnough))) return { names, isComplete: false };
    }
  } catch (error) {
    if (isReplyError(error)) return undefined;
    throw error;
  }
  return { names, isComplete: true };
}
