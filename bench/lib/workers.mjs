import { fileURLToPath } from 'node:url';
import { endChild, spawnOwned } from '../../scripts/lib/child.mjs';

const MAIN = fileURLToPath(new URL('../worker/main.mjs', import.meta.url));
const TASK_LIMIT_MS = 60_000;

const running = new Set();

/** A process of its own for one contender. It takes one task at a time. */
export class Worker {
  #child;

  constructor(id) {
    this.id = id;
    this.#child = spawnOwned(process.execPath, ['--expose-gc', MAIN], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      env: { ...process.env, NODE_ENV: 'production' },
    });
    running.add(this);
  }

  /** Runs the function that a file in worker/ exports as `task`. */
  run(task, options = {}) {
    return new Promise((resolve, reject) => {
      const fail = (reason) => reject(new Error(`${this.id} ${reason} in the task "${task}".`));
      const onExit = () => fail('ended');
      const timer = setTimeout(fail, TASK_LIMIT_MS, 'got stuck').unref();
      this.#child.once('exit', onExit).once('message', ({ result }) => {
        clearTimeout(timer);
        this.#child.off('exit', onExit);
        resolve(result);
      });
      this.#child.send({ task, options }, (error) => error && onExit());
    });
  }

  async kill() {
    running.delete(this);
    await endChild(this.#child);
  }
}

/** Starts the contender `id`. `options` are those of `open` in worker/subject.mjs. */
export async function startWorker(id, options) {
  const worker = new Worker(id);
  await worker.run('open', { id, ...options });
  return worker;
}

export const startWorkers = (ids, options) => Promise.all(ids.map((id) => startWorker(id, options)));

export const onAll = (workers, task, options) => Promise.all(workers.map((worker) => worker.run(task, options)));

export const killWorkers = () => Promise.all([...running].map((worker) => worker.kill()));
