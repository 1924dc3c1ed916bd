import type { Replica } from '../../support/replica.js';

/** The async contexts in which an idle replica sends its next commands to a port, seen where a tracing agent sees them. */
export function contextsOfHeartbeats(replica: Replica, port: number): Promise<string[]> {
  return replica.run(async ({ Redis, storage, sleep }, port) => {
    const contexts: string[] = [];
    const { sendCommand } = Redis.prototype;
    Redis.prototype.sendCommand = function (...args: unknown[]) {
      if (this.options.port === port) contexts.push(storage.getStore() ?? 'none');
      return sendCommand.apply(this, args);
    };
    while (contexts.length < 3) await sleep(20);
    Redis.prototype.sendCommand = sendCommand;
    return [...new Set(contexts)];
  }, port);
}
