import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { PEAK, requestsAtPeak, Traffic } from '../site/traffic.mjs';
import { describeChanges } from './public/settings.js';
import { Sampler } from './sampler.mjs';

const REQUESTS_PER_SECOND = 50;
/** The page that a burst loads must outlast it, or its row would count a second expiry. */
const MIN_BURST_TTL_MS = 15_000;
const MAX_BURST_ROWS = 100;
const RESTART_DELAY_MS = 1500;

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
  #size;
  #isReady = false;
  /** The trial last asked for. */
  #trial;
  /** The table's rows, oldest first. */
  #bursts = [];
  /** The burst that is waiting or running. A flush at peak is one too. */
  #burst;
  /** The answers that the running burst has had. */
  #answers;
  /** Aborted from a request for a burst or a change, until steady traffic resumes. */
  #steady = new AbortController();
  /** The replica that the page has had killed, until its end is noted. */
  #killed;
  #redisIsUp = true;
  #redisIsChanging = false;

  /** @param {{ burst: number, flushSeconds: number }} size */
  constructor(site, trial, size) {
    this.#site = site;
    this.#trial = trial;
    this.#size = size;
    this.#traffic = new Traffic(site);
    this.#sampler = new Sampler(site, this.#traffic);
  }

  async start() {
    const trial = this.#trial;
    await this.#site.start(trial);
    for (const strategy of ['decorator', 'cache-aside']) await this.#traffic.warmUp(strategy, this.#size.burst / 2);
    await this.#traffic.begin(trial);
    this.#isReady = true;
  }

  /** Runs for as long as the process does. */
  run() {
    const supervising = this.#site.replicas.map((replica) => this.#supervise(replica));
    return Promise.all([this.#sendTraffic(), this.#sampler.run(), ...supervising]);
  }

  state(time) {
    if (!this.#isReady) return { starting: this.#site.step };
    return {
      trial: this.#trial,
      strategyInForce: this.#site.trial.strategy,
      traffic: this.#burst?.hasBegun ? this.#burst.kind : this.#steady.signal.aborted ? 'paused' : 'steady',
      samples: this.#sampler.samples.filter((sample) => sample.time > time),
      bursts: this.#bursts,
      progress: { pending: this.#traffic.pending, answered: this.#answers?.count },
      replicas: this.#site.replicas.map((replica) => replica.url !== undefined),
      store: { name: this.#site.storeName, isUp: this.#redisIsUp, isOurs: this.#site.privateRedis !== undefined },
      possibleActions: this.possibleActions(),
      requestsPerSecond: REQUESTS_PER_SECOND,
      burstSize: this.#size.burst,
      peakPerSecond: PEAK.perSecond,
    };
  }

  configure(trial) {
    this.#trial = trial;
    this.#steady.abort();
  }

  possibleActions() {
    if (!this.#isReady) return [];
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
    for (const change of describeChanges(this.#site.trial, trial)) this.#sampler.mark(change);
    await this.#traffic.begin(trial);
  }

  #askForBurst(kind) {
    const number = (this.#bursts.at(-1)?.number ?? 0) + 1;
    const size = kind === 'flush' ? requestsAtPeak(this.#size.flushSeconds) : this.#size.burst;
    const ttl = Math.max(this.#trial.ttl, MIN_BURST_TTL_MS);
    this.#burst = { number, kind, size, trial: this.#trial, ttl, notes: [] };
    this.#bursts = [...this.#bursts, this.#burst].slice(-MAX_BURST_ROWS);
    this.#steady.abort();
  }

  async #fire(burst) {
    const { kind, size, trial, ttl, notes } = burst;
    await this.#site.configure({ ...trial, ttl });
    await (kind === 'flush' ? this.#site.fill() : this.#site.expire());
    if (!this.#redisIsUp) notes.push('Redis down');
    if (this.#site.replicas.some(({ url }) => !url)) notes.push('a replica down');
    if (kind === 'burst') this.#sampler.mark(`burst ${burst.number}`);
    burst.hasBegun = true;

    const send = () =>
      kind === 'flush'
        ? this.#traffic.flushAtPeak(this.#size.flushSeconds, () => this.#note('Redis flushed'))
        : this.#traffic.burst(size);
    const { queries, page, cheap } = await this.#traffic.record(({ page }) => {
      this.#answers = page;
      return this.#traffic.withCheapRoute(send);
    });

    burst.result = {
      queries,
      errors: page.errors,
      p99: page.percentile(99),
      cheapErrors: cheap.errors,
      cheapP99: cheap.percentile(99),
      lost: page.lost + cheap.lost,
    };
    this.#burst = this.#answers = undefined;
    await this.#site.configure(trial);
  }

  /** The one with the most queries under way, which may well hold the lock. */
  #killReplica() {
    const [replica] = this.#site.liveReplicas.sort((a, b) => b.pool.busy - a.pool.busy);
    this.#killed = replica;
    return replica.kill();
  }

  /** Starts a replica again whenever it ends, as an orchestrator would. */
  async #supervise(replica) {
    const name = `replica ${this.#site.replicas.indexOf(replica) + 1}`;
    for (;;) {
      await replica.ended;
      this.#note(`${name} ${this.#killed === replica ? 'killed' : 'died'}`);
      if (this.#killed === replica) this.#killed = undefined;
      while (!replica.url) {
        await sleep(RESTART_DELAY_MS);
        await this.#site.startReplica(replica).catch((error) => console.error(`${error.message} Trying again.`));
      }
      this.#note(`${name} back`);
    }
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
