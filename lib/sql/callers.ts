import { AsyncLocalStorage, type AsyncResource } from 'node:async_hooks';
import type { IntegrationHost, LoadContext } from '../index.js';

const storage = new AsyncLocalStorage<readonly AsyncResource[]>();

/** For a library that gathers its callers' queries: what `send` sends is put down to the loads of these callers. */
export function sendFor<Result>(callers: readonly AsyncResource[], send: () => Result): Result {
  const [first] = callers;
  if (!first) return send();
  return first.runInAsyncScope(() => (callers.length === 1 ? send() : storage.run(callers, send)));
}

/** Calls `work` with each load that the query at hand is for, in that load's async context. */
export function forEachLoad(host: IntegrationHost, work: (load: LoadContext) => void): void {
  const visit = (): void => {
    const load = host.currentLoad();
    if (load) work(load);
  };
  const callers = storage.getStore();
  if (callers) for (const caller of callers) caller.runInAsyncScope(visit);
  else visit();
}
