import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { PEAK, Traffic } from '../site/traffic.mjs';
import { Sampler } from './sampler.mjs';

const REQUESTS_PER_SECOND = 50;
const BURST_SIZE = 1000;
/** The page that a burst loads must outlast it, or its row would count a second expiry. index.html says so too. */
const MIN_BURST_TTL_MS = 15_000;
const MAX_BURST_ROWS = 100;
const RESTART_DELAY_MS = 3000;

/**
 * Keeps steady traffic on a site, and does to it what the lab's page asks. See experiment.ts.
 *
 * A burst or a change of trial waits until every earlier request is answered. So each request is sent and answered
 * under one strategy, and none meets the queue that another strategy left in the database.
 */
export class LiveExperiment {
  #site;
  #traffic;
  #sampler;
  /** The trial last asked for. */
  #trial;
  /** The table's rows, oldest first. */
  #bursts = [];
  /** The burst that is waiting or running. A flush at peak is one too. */
  #burst;
  /** Aborted from a request for a burst or a change, until steady traffic resumes. */
  #steady = new AbortController();
  #redisIsUp = true;
  #redisIsChanging = false;

  constructor(site) {
    this.#site = site;
    this.#traffic = new Traffic(site);
    this.#sampler = new Sampler(site, this.#traffic);
  }

  async start(trial) {
    await this.#site.start(trial);
    for (const strategy of ['decorator', 'cache-aside']) await this.#traffic.warmUp(strategy, BURST_SIZE);
    await this.#traffic.begin(trial);
    this.#trial = trial;
  }

  /** Runs for as long as the process does. */
  run() {
    return Promise.all([this.#sendTraffic(), this.#sampler.run()]);
  }

  state(time) {
    if (!this.#trial) return undefined;
    return {
      trial: this.#trial,
      strategyInForce: this.#site.trial.strategy,
      traffic: this.#burst?.hasBegun ? this.#burst.kind : this.#steady.signal.aborted ? 'paused' : 'steady',
      samples: this.#sampler.samples.filter((sample) => sample.time > time),
      bursts: this.#bursts,
      replicas: this.#site.replicas.map((replica) => replica.url !== undefined),
      store: { name: this.#site.storeName, isUp: this.#redisIsUp, isOurs: this.#site.privateRedis !== undefined },
      possibleActions: this.possibleActions(),
      requestsPerSecond: REQUESTS_PER_SECOND,
      burstSize: BURST_SIZE,
      peakPerSecond: PEAK.perSecond,
    };
  }

  configure(trial) {
    this.#trial = trial;
    this.#steady.abort();
  }

  possibleActions() {
    if (!this.#trial) return [];
    const { replicas, liveReplicas, privateRedis } = this.#site;
    return [
      !this.#burst && 'burst',
      !this.#burst && privateRedis && this.#redisIsUp && 'flush-redis',
      replicas.length > 1 && liveReplicas.length === replicas.length && 'kill-replica',
      privateRedis && !this.#redisIsChanging && (this.#redisIsUp ? 'stop-redis' : 'start-redis'),
    ].filter(Boolean);
  }

  act(action) {
    const run = {
      burst: async () => this.#askForBurst('burst'),
      'flush-redis': async () => this.#askForBurst('flush'),
      'kill-replica': () => this.#killReplica(),
      'stop-redis': () => this.#switchRedis(false),
      'start-redis': () => this.#switchRedis(true),
    }[action];
    run().catch((error) => console.error(`"${action}" failed: ${error.message}`));
  }

  async #sendTraffic() {
    for (;;) {
      await this.#traffic.withCheapRoute(() => this.#traffic.steady(REQUESTS_PER_SECOND, this.#steady.signal));
      while (this.#burst || !this.#isInForce(this.#trial)) {
        const trial = this.#burst?.trial ?? this.#trial;
        await (this.#isInForce(trial) ? this.#fire(this.#burst) : this.#change(trial));
      }
      this.#steady = new AbortController();
    }
  }

  #isInForce(trial) {
    return isDeepStrictEqual({ ...trial }, { ...this.#site.trial });
  }

  async #change(trial) {
    // A sample bears one strategy's name, so the last answers of this one must have theirs first.
    await once(this.#sampler, 'sample');
    await this.#traffic.begin(trial);
  }

  #askForBurst(kind) {
    this.#burst = { number: (this.#bursts.at(-1)?.number ?? 0) + 1, kind, trial: this.#trial, notes: [] };
    this.#bursts = [...this.#bursts, this.#burst].slice(-MAX_BURST_ROWS);
    this.#steady.abort();
  }

  async #fire(burst) {
    const { kind, trial, notes } = burst;
    await this.#site.configure({ ...trial, ttl: Math.max(trial.ttl, MIN_BURST_TTL_MS) });
    await (kind === 'flush' ? this.#site.fill() : this.#site.expire());
    if (!this.#redisIsUp) notes.push('Redis down');
    if (this.#site.replicas.some(({ url }) => !url)) notes.push('a replica down');
    if (kind === 'burst') this.#sampler.mark(`burst ${burst.number}`);
    burst.hasBegun = true;

    const send = () =>
      kind === 'flush'
        ? this.#traffic.flushAtPeak(PEAK.seconds, () => this.#note('Redis flushed'))
        : this.#traffic.burst(BURST_SIZE);
    const { queries, page, cheap } = await this.#traffic.record(() => this.#traffic.withCheapRoute(send));

    const { errors, lost } = page;
    burst.result = { queries, errors, lost, p99: page.percentile(99), cheapP99: cheap.percentile(99) };
    this.#burst = undefined;
    await this.#site.configure(trial);
  }

  /** The one with the most queries under way, which may well hold the lock. It comes back, as under an orchestrator. */
  async #killReplica() {
    const [replica] = this.#site.liveReplicas.sort((a, b) => b.pool.busy - a.pool.busy);
    const name = `replica ${this.#site.replicas.indexOf(replica) + 1}`;
    this.#note(`${name} killed`);
    await replica.kill();
    await sleep(RESTART_DELAY_MS);
    await this.#site.startReplica(replica);
    this.#note(`${name} back`);
  }

  async #switchRedis(up) {
    const redis = this.#site.privateRedis;
    this.#redisIsChanging = true;
    await (up ? redis.restart() : redis.kill()).finally(() => (this.#redisIsChanging = false));
    this.#redisIsUp = up;
    this.#note(up ? 'Redis back' : 'Redis stopped');
  }

  /** On the charts, and in the row of a burst that it falls into. */
  #note(event) {
    this.#sampler.mark(event);
    if (this.#burst?.hasBegun) this.#burst.notes.push(event);
  }
}
