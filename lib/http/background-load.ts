import type { IncomingMessage } from 'node:http';
import type { LoadContext } from '../index.js';
import { type Call, HandlerRun, type Outcome, outcomeOfStatus } from './handler-run.js';
import { rawRequestOf } from './platform.js';
import { Replay } from './replay.js';
import { keyOf } from './request-key.js';
import type { RequestKey } from './route.js';

/** Replays are known by their identity, which no client can send. */
const replays = new WeakMap<IncomingMessage, (call: Call) => boolean>();

/** If the call is a replay, runs its handler for the load that sent it. Says whether it has. */
export function runIfReplay(call: Call): boolean {
  return replays.get(rawRequestOf(call.request))?.(call) ?? false;
}

/** Loads by a replay of a request that can't carry the load itself, as one that has been answered. */
export async function loadByReplay(
  { route, request, response }: Call,
  key: RequestKey,
  load: LoadContext,
): Promise<Outcome> {
  const { cache, server, platform } = route.app;
  const scope = route.currentScope();
  const runningLoad = cache.currentLoad();
  const replay = new Replay(request, server, platform.classesOf(response));
  let outcome: Promise<Outcome> | undefined;

  // G10. The replay has met the middleware anew, and a load that it has lost sight of would inherit no tags.
  const isSame = (call: Call): boolean => {
    const own = call.route === route && keyOf(route, call.request);
    const hasKey = typeof own === 'object' && own.key === key.key && own.version === key.version;
    return hasKey && route.currentScope() === scope && cache.currentLoad() === runningLoad;
  };
  replays.set(replay.request, (call) => {
    if (outcome || !isSame(call)) {
      call.chain.forward();
      return true;
    }
    const run = new HandlerRun(call, key, load);
    outcome = run.outcome.then((ended) => {
      if (ended.kind === 'error' && !run.hasAnswered) {
        run.abandon(false);
        call.chain.error(ended.error);
      } else if (ended.kind === 'uncacheable' && ended.reason === 'stream') replay.close();
      return ended;
    });
    run.start();
    return true;
  });

  load.signal.addEventListener('abort', () => replay.close());
  await replay.run();
  if (outcome) return outcome;
  route.warnOnce(
    'a response was not renewed in the background, for the copy of its request was refused, or got another key or ' +
      'async context. Callers will wait for its loads.',
  );
  const refusal = outcomeOfStatus(route, replay.response.statusCode, 'status');
  // As a failure it keeps the old response. But it may be one client's rate limit, which `errorTtl` would give to all.
  return refusal.kind === 'error' && !route.sharesError(refusal.error) ? refusal : { kind: 'lost' };
}
