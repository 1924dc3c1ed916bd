import { Agent, get } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { ARTICLE_COUNT } from '../../dist/demo/comparison/articles.service.js';
import { zipf } from '../../scripts/lib/zipf.mjs';

/** With four replicas this stays under the usual limit of 1,024 open files. */
export const CONNECTIONS_PER_REPLICA = 200;
/** Longer than any burst, so that a burst meets one expiry. */
export const LONG_TTL_MS = 120_000;
/** The traffic that a flush meets: requests for articles, and how long they go on after it. */
export const PEAK = { perSecond: 400, seconds: 15 };
const BEFORE_FLUSH_MS = 1000;
const CHEAP_REQUESTS_PER_SECOND = 20;
const SILENCE_LIMIT_MS = 30_000;

/** How many requests for articles `flushAtPeak` sends. */
export const requestsAtPeak = (seconds) => PEAK.perSecond * (BEFORE_FLUSH_MS / 1000 + seconds);

/** The answers to some requests. A failed request counts in the percentiles too, with the time it took to fail. */
export class Tally {
  errors = 0;
  /** Those that got no answer because their replica had ended, or none was up. */
  lost = 0;
  #latencies = [];
  #successes = [];

  /** @param {'ok' | 'error' | 'lost'} outcome */
  add(latency, outcome) {
    this.#latencies.push(latency);
    if (outcome === 'ok') this.#successes.push(latency);
    if (outcome === 'error') this.errors++;
    if (outcome === 'lost') this.lost++;
  }

  get count() {
    return this.#latencies.length;
  }

  /** The share of the requests that were answered, without an error, within `ms`. */
  shareWithin(ms) {
    return this.#successes.filter((latency) => latency <= ms).length / this.count;
  }

  /** By nearest rank, in milliseconds; `undefined` if nothing was answered. */
  percentile(percent) {
    return Float64Array.from(this.#latencies).sort()[Math.ceil((this.count * percent) / 100) - 1];
  }
}

/** Sends real HTTP to a site. Latency runs from when a request was due, so time spent queueing here counts too. */
export class Traffic {
  /** How many requests are waiting for their answers. */
  pending = 0;
  #site;
  #recordings = new Set();
  #agent = new Agent({ keepAlive: true, maxSockets: CONNECTIONS_PER_REPLICA });
  #drawArticle;
  #routes = {
    home: { path: () => '/comparison', tally: 'page', agent: this.#agent },
    article: { path: () => `/comparison/articles/${this.#drawArticle()}`, tally: 'page', agent: this.#agent },
    // Connections of its own, so that it waits for the site and never for our other requests.
    cheap: {
      path: () => '/latest',
      tally: 'cheap',
      agent: new Agent({ keepAlive: true, maxSockets: CHEAP_REQUESTS_PER_SECOND }),
    },
  };

  constructor(site) {
    this.#site = site;
  }

  /**
   * Resolves to what happened while `work` ran: the `queries`, and the answers of each cached `page` and of the `cheap` route.
   * `work` is given those two tallies, as they grow.
   */
  async record(work) {
    const tallies = { page: new Tally(), cheap: new Tally() };
    const queriesBefore = this.#site.queries;
    this.#recordings.add(tallies);
    await work(tallies).finally(() => this.#recordings.delete(tallies));
    return { ...tallies, queries: this.#site.queries - queriesBefore };
  }

  /** Asks for the cheap route while `send` runs, and resolves once the site has nothing left to do. */
  async withCheapRoute(send) {
    const sent = new AbortController();
    await Promise.all([
      this.#atRate('cheap', CHEAP_REQUESTS_PER_SECOND, sent.signal),
      send().finally(() => sent.abort()),
    ]);
    await this.#site.settle();
  }

  /** Puts a trial in force on a quiet site, with a new page, for an entry keeps the ttl that it was written with. */
  async begin(trial) {
    await this.#site.configure(trial);
    await this.#site.expire();
    await this.burst(1);
    await this.#site.settle();
  }

  /** Asks for the home page `count` times at once, as far as the connections go, and the rest as they come free. */
  async burst(count) {
    const due = performance.now();
    let left = count;
    const connection = async () => {
      while (left-- > 0) await this.#request('home', due);
    };
    const length = CONNECTIONS_PER_REPLICA * Math.max(1, this.#site.liveReplicas.length);
    await Promise.all(Array.from({ length }, connection));
  }

  /** Opens the connections and lets the JIT see the route. The page is cached first, so that this is no stampede. */
  async warmUp(strategy, count) {
    await this.begin({ strategy, ttl: LONG_TTL_MS });
    await this.burst(count);
  }

  /** Asks for the home page at a fixed rate, however slow the answers, until `signal` aborts. */
  steady(perSecond, signal) {
    return this.#atRate('home', perSecond, signal);
  }

  /** Asks for articles at a fixed rate, the same ones each time, and flushes Redis under that. `fill` the site first. */
  async flushAtPeak(seconds, onFlush = () => {}) {
    this.#drawArticle = zipf(ARTICLE_COUNT, 1);
    const sending = this.#atRate('article', PEAK.perSecond, AbortSignal.timeout(BEFORE_FLUSH_MS + seconds * 1000));
    const flushing = sleep(BEFORE_FLUSH_MS).then(() => this.#site.flushRedis());
    await Promise.all([sending, flushing.then(onFlush)]);
  }

  async #atRate(route, perSecond, signal) {
    const pending = new Set();
    for (let due = performance.now(); !signal.aborted; due += 1000 / perSecond) {
      // After a long pause, such as a laptop's sleep, the requests that were missed are not made up for.
      if (performance.now() - due > SILENCE_LIMIT_MS) due = performance.now();
      if (due > performance.now()) await sleep(due - performance.now());
      const request = this.#request(route, Math.min(due, performance.now())).then(() => pending.delete(request));
      pending.add(request);
    }
    await Promise.all(pending);
  }

  async #request(route, due) {
    const { path, tally, agent } = this.#routes[route];
    const replica = this.#site.nextReplica();
    this.pending++;
    const outcome = replica ? await send(replica, path(), agent) : 'lost';
    this.pending--;
    for (const tallies of this.#recordings) tallies[tally].add(performance.now() - due, outcome);
  }
}

/** @returns {Promise<'ok' | 'error' | 'lost'>} */
async function send(replica, path, agent) {
  const { url } = replica;
  const outcome = await new Promise((resolve) => {
    const request = get(url + path, { agent, timeout: SILENCE_LIMIT_MS }, (response) => {
      const answer = response.statusCode === 200 ? 'ok' : 'error';
      response.resume().once('close', () => resolve(response.complete ? answer : 'cut off'));
    });
    request.on('error', () => resolve('cut off'));
    request.once('timeout', () => (resolve('error'), request.destroy()));
  });
  if (outcome !== 'cut off') return outcome;
  // A replica's sockets may close before its end is known here.
  return replica.url === url && (await replica.ask({ type: 'ping' })) ? 'error' : 'lost';
}
