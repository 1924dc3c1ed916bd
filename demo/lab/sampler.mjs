import { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

const SAMPLE_MS = 500;
const HISTORY_MS = 60_000;
const POOL_POLL_MS = 20;

/** Turns what happens on a site into the figures on the lab's charts. Emits "sample" after each. */
export class Sampler extends EventEmitter {
  /** The last minute's, oldest first. */
  samples = [];
  #site;
  #traffic;
  #events = [];

  constructor(site, traffic) {
    super();
    this.#site = site;
    this.#traffic = traffic;
  }

  /** Names this moment on the charts. */
  mark(event) {
    this.#events.push(event);
  }

  /** Runs for as long as the process does. */
  async run() {
    for (;;) {
      const pools = { poolBusy: 0, poolWaiting: 0, loadLimit: 0, loadsQueued: 0 };
      const { queries, page, cheap } = await this.#traffic.record(() => this.#watchPools(pools));
      const sample = {
        time: Math.round(performance.timeOrigin + performance.now()),
        strategy: this.#site.trial.strategy,
        events: this.#events.splice(0),
        queries,
        errors: page.errors,
        cheapErrors: cheap.errors,
        lost: page.lost + cheap.lost,
        ...pools,
        p50: page.percentile(50),
        p99: page.percentile(99),
        cheapP99: cheap.percentile(99),
      };
      this.samples = [...this.samples.filter(({ time }) => time >= sample.time - HISTORY_MS), sample];
      this.emit('sample');
    }
  }

  async #watchPools(peak) {
    const sum = (field) => this.#site.replicas.reduce((total, { pool }) => total + pool[field], 0);
    for (const end = performance.now() + SAMPLE_MS; performance.now() < end; await sleep(POOL_POLL_MS)) {
      peak.poolBusy = Math.max(peak.poolBusy, sum('busy'));
      peak.poolWaiting = Math.max(peak.poolWaiting, sum('waiting'));
      peak.loadLimit = Math.max(peak.loadLimit, sum('limit'));
      peak.loadsQueued = Math.max(peak.loadsQueued, sum('queued'));
    }
  }
}
