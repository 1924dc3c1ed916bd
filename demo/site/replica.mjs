import { fileURLToPath } from 'node:url';
import { endChild, spawnOwned } from '../../scripts/lib/child.mjs';

const ENTRY = fileURLToPath(new URL('../../dist/demo/comparison/replica.js', import.meta.url));
const IDLE = { busy: 0, waiting: 0, limit: 0, queued: 0 };

/** A process that runs the sample app. It can be killed and started again. */
export class Replica {
  /** Where it listens, while it is fit for traffic. */
  url;
  /** Its pool's connections in use, and the callers who wait for one; the cache's limit on loads of articles, and its queue. */
  pool = IDLE;
  /** How many queries for the home page or an article it has sent to the database, in all its lives. */
  queries = 0;
  /** Resolves once its process has ended, for whatever reason. */
  ended = Promise.resolve();
  #child;
  #replies = new Map();
  #lastId = 0;

  /** It loads its code while `settings`, a promise, is pending. `currentTrial` is a function, since that may change meanwhile. */
  async start(settings, currentTrial) {
    this.#child = spawnOwned(process.execPath, [ENTRY], { stdio: ['ignore', 'inherit', 'inherit', 'ipc'] });
    this.#child.on('message', (message) => this.#hear(message));
    this.ended = new Promise((resolve) => this.#child.once('disconnect', resolve)).then(() => this.#forget());
    const url = await this.ask({ type: 'start', settings: await settings });
    if (!url) throw new Error('A replica ended before it was ready.');
    for (let trial; trial !== currentTrial();) await this.ask({ type: 'configure', trial: (trial = currentTrial()) });
    if (this.#child.connected) this.url = url;
  }

  /** Resolves to the replica's answer, or to `undefined` if it ends first. */
  ask(command) {
    const id = ++this.#lastId;
    return new Promise((resolve) => {
      this.#replies.set(id, resolve);
      this.#child.send({ ...command, id }, (error) => error && this.#answer(id));
    });
  }

  /** Ends it as a crash would. */
  async kill() {
    this.url = undefined;
    if (this.#child) await endChild(this.#child);
    await this.ended;
  }

  #hear(message) {
    if (message.type === 'query') this.queries++;
    else if (message.type === 'pool') this.pool = message.use;
    else this.#answer(message.id, message.result);
  }

  #answer(id, result) {
    this.#replies.get(id)?.(result);
    this.#replies.delete(id);
  }

  #forget() {
    this.url = undefined;
    this.pool = IDLE;
    for (const id of this.#replies.keys()) this.#answer(id);
  }
}
