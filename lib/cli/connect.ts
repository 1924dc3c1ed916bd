import type { ClusterOptions } from 'ioredis';
import { asyncScheduler } from 'rxjs';
import { RedisBackend } from '../backends/redis/redis-backend.js';
import { isReplyError } from '../backends/redis/transport/reasons.js';
import type { RedisTarget } from '../backends/redis/transport/target.js';
import { Engine } from '../engine/engine.js';
import { type EngineSettings, NO_CONTEXT } from '../engine/common/settings.js';
import { systemClock } from '../support/clock.js';
import { ClassRegistry } from '../values/classes.js';
import { ErrorCodec } from '../values/encoding/errors.js';
import type { Invocation } from './arguments.js';
import type { Cache, Connected } from './cache.js';
import { checkNamespace } from './namespace.js';
import { connectToPostgres } from './postgres.js';
import { listAddresses, mayHaveVersions, readLock, readVersions } from './records.js';
import { readPostgresOption, readServerOption } from './server-option.js';

/** Nothing is loaded here, so only `onUnavailable` matters: a queued change would end with this process. */
const SETTINGS: EngineSettings = {
  onUnavailable: 'throw',
  clock: systemClock,
  random: Math.random,
  logger: { log() {}, warn() {} },
  classes: new ClassRegistry(),
  local: false,
  lease: 1,
  hasAutoLimits: false,
  refresh: { scheduler: asyncScheduler, concurrency: 1, maxQueued: 1 },
  context: NO_CONTEXT,
  entryMarks: [],
  autoTagPrefixes: [],
  notFound: { matches: () => false, codec: new ErrorCodec([]) },
  onUncacheable: 'throw',
  maxValueBytes: 1,
};

export async function connect(invocation: Invocation): Promise<Cache> {
  const url = readPostgresOption(invocation);
  const { table, namespace, timeout } = invocation;
  const connected = await (url === undefined
    ? connectToRedis(invocation)
    : connectToPostgres({ url, table, namespace, timeout }));
  return { ...connected, engine: new Engine(connected.backend, SETTINGS) };
}

async function connectToRedis({ redis, namespace, timeout }: Invocation): Promise<Connected> {
  let target = readServerOption(redis);
  let backend = await open(target, namespace, timeout);
  if (await isOneOfSeveralMasters(backend)) {
    await backend.close();
    const { natMap } = target.options as ClusterOptions;
    target = { ...target, cluster: { seeds: [target.options], natMap } };
    backend = await open(target, namespace, timeout);
  }
  return {
    backend,
    readLock: (address) => readLock(backend, address),
    mayHaveVersions: (address) => mayHaveVersions(backend, address),
    listAddresses: (prefix) => listAddresses(backend, prefix),
    localTimeOf: async (tag, time) =>
      (await backend.topology.serverFor(backend.layout.tag(tag))).clock.earliestLocal(time),
    readVersions: (address) => readVersions(backend, address),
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
