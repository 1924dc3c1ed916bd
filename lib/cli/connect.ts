import { asyncScheduler } from 'rxjs';
import { Engine } from '../engine/engine.js';
import { type EngineSettings, NO_CONTEXT } from '../engine/common/settings.js';
import { systemClock } from '../support/clock.js';
import { ClassRegistry } from '../values/classes.js';
import { ErrorCodec } from '../values/encoding/errors.js';
import type { Invocation } from './arguments.js';
import type { Cache } from './cache.js';
import { connectToPostgres } from './postgres.js';
import { connectToRedis } from './redis.js';
import { readPostgresOption } from './server-option.js';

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
  const connected = await (url === undefined ? connectToRedis(invocation) : connectToPostgres(url, invocation));
  return { ...connected, engine: new Engine(connected.backend, SETTINGS) };
}
