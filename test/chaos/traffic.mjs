// Runs in each process: calls the cache at a steady rate, and records every call and load.
import { setTimeout as sleep } from 'node:timers/promises';
import { servicesOf } from './builds.mjs';
import { pack, unpack } from './contents.mjs';
import { NestedTraffic } from './nested-traffic.mjs';
import { ORIGIN_FAILURE, Recording } from './recording.mjs';
import { watchEventLoop } from './stalls.mjs';
import { VerifiedTraffic } from './verified-traffic.mjs';
import {
  familyNameOf,
  familyOf,
  FLAT_KEYS,
  inScope,
  now,
  PUT_PAUSE_MS,
  seeded,
  tagOf,
  tenantOf,
  TENANTS,
  unscoped,
} from './workload.mjs';

const TICK_MS = 40;
const CALLS_PER_TICK = 4;
/** In an outage nearly every call would load, and those loads would outnumber all that can be judged. */
const SHED_WHILE_DEGRADED = 0.95;
/** Of the ticks, those in which the nested app has a turn in place of a call. */
const NESTED_SHARE = 0.5;

const COLD_KEYS = FLAT_KEYS.filter((key) => key.startsWith('cold:'));
const METHOD_KEYS = FLAT_KEYS.filter((key) => familyOf(key).code);
const HOT_KEYS = FLAT_KEYS.filter((key) => !COLD_KEYS.includes(key) && !METHOD_KEYS.includes(key));
const JOB_KEYS = [...new Set(FLAT_KEYS.filter(tenantOf).map(unscoped))];

export class Traffic {
  recording;
  #cache;
  #stampede;
  #nested;
  #verified;
  /** By key, an object whose `save` is a `@CachePut` method. */
  #writers = new Map();
  /** Those of its build. Earlier releases take any code's entries, so they have none. */
  #services;
  #storage;
  /** By caller and key: when a wait for a lock last ended. */
  #woken = new WeakMap();
  #settings;
  #random;
  #ticker;
  #stopWatching;

  /** `app` is the scope of a replica's tasks, and the others are the same for its apps of nested and of verified calls. */
  constructor(app, nestedApp, settings, verifiedApp) {
    this.recording = new Recording(settings.process);
    this.recording.watch(app);
    this.#cache = app.cache;
    this.#stampede = app.stampede;
    this.#services = settings.release === 'current' && servicesOf(app, settings.version);
    this.#storage = app.storage;
    this.#settings = settings;
    this.#random = seeded(`${settings.seed}/${settings.process}`);
    this.#nested = new NestedTraffic(nestedApp, this.recording, this.#random, settings);
    this.#verified = verifiedApp && new VerifiedTraffic(verifiedApp, this.recording, this.#random, settings.origin);
    app.cache.events$.subscribe((event) => this.#onEvent(event));
    this.#stopWatching = watchEventLoop((span) => this.recording.add({ type: 'stall', ...span }));
    this.#ticker = setInterval(() => this.#tick(), TICK_MS);
    void this.#storage.run({ caller: Symbol() }, () => this.#loopOverTenants());
  }

  /** Starts no more calls. */
  stop() {
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  /** Stops, and gives the last of what it knows. */
  end() {
    this.stop();
    this.#stopWatching();
    this.#verified?.report();
    return { entries: this.recording.drain(), ...this.recording.unfinished() };
  }

  /** An event comes in the context of the call that it is about. */
  #onEvent(event) {
    const key = inScope(event.scope, event.key);
    if (event.type === 'invalidate') this.#storage.getStore()?.onWrite?.(event);
    if (event.type === 'load' && event.outcome === 'stored') this.recording.add({ type: 'commit', key });
    if (event.type !== 'wait') return;
    const { caller } = this.#storage.getStore();
    this.#woken.set(caller, { ...this.#woken.get(caller), [key]: now() });
  }

  #tick() {
    const inRequest = (key, call) => this.#storage.run({ caller: Symbol(), tenant: tenantOf(key) }, call);
    const cold = COLD_KEYS[Math.floor(now() / TICK_MS) % COLD_KEYS.length];
    inRequest(cold, () => this.#isShedding() || this.#getOrSet(cold));
    const isNestedTurn = this.#random.chance(NESTED_SHARE);
    this.#verified?.call();
    if (isNestedTurn) this.#nested.call();
    for (let i = isNestedTurn ? 1 : 0; i < CALLS_PER_TICK; i++) {
      const key = this.#random.pick(HOT_KEYS);
      inRequest(key, () => this.#call(key));
    }
    const key = this.#random.pick(METHOD_KEYS);
    if (this.#services) inRequest(key, () => this.#callMethod(key));
  }

  /** One store for all tenants, so a refresh or a prefetch that is left behind finds the next tenant in it. */
  async #loopOverTenants() {
    for (let turn = 0; this.#ticker; turn++) {
      const tenant = (this.#storage.getStore().tenant = TENANTS[turn % TENANTS.length]);
      const key = inScope(tenant, this.#random.pick(JOB_KEYS));
      if (this.#random.chance(0.5)) void (this.#isShedding() || this.#prefetch(key));
      else if (!this.#isShedding()) await this.#getOrSet(key);
      await sleep(this.#random.between(0, 120));
    }
  }

  #isShedding() {
    return this.#cache.health().status === 'degraded' && this.#random.chance(SHED_WHILE_DEGRADED);
  }

  #call(key) {
    const cache = this.#cache;
    const { chance, pick } = this.#random;
    const policy = this.#policyOf(key);
    const { version, scope, tags, resultTags } = policy;
    const siblings = HOT_KEYS.filter((other) => familyOf(other) === familyOf(key) && tenantOf(other) === tenantOf(key));
    const several = [...new Set([key, pick(siblings), pick(siblings)])];

    if (chance(0.00015)) return this.#invalidate('clear', FLAT_KEYS, () => cache.clear());
    if ((tags || resultTags) && chance(0.15)) return this.#write(key, several, policy);
    if (chance(0.05) || this.#isShedding())
      return this.#read('get', [key], async () => [await cache.get(unscoped(key), { version, scope })]);
    if (tags && chance(0.005))
      return this.#read('refresh', [key], async (load) => [await cache.refresh(unscoped(key), one(load, key), policy)]);
    if (!chance(0.1)) return this.#getOrSet(key);

    const batchPolicy = { ...policy, key: unscoped, tags: tags && ((id) => [tagOf(id)]) };
    return this.#read('getOrSetMany', several, async (load) => {
      const found = await cache.getOrSetMany(several, load, batchPolicy);
      return several.map((id) => found.get(id));
    });
  }

  #callMethod(key) {
    const cache = this.#cache;
    const { chance } = this.#random;
    const tagged = METHOD_KEYS.filter((other) => tagOf(other) === tagOf(key));
    if (chance(0.015)) return this.#invalidate('delete', [key], () => cache.delete(key, { scope: false }));
    if (chance(0.015)) return this.#invalidate('invalidateTags', tagged, () => cache.invalidateTags([tagOf(key)]));
    if (this.#isShedding()) return undefined;
    const service = this.#services[familyNameOf(key)];
    return this.#read('getOrSet', [key], async (load) => [await service.find(key, one(load, key))]);
  }

  #buildFor(key) {
    return familyOf(key).code && this.#settings.version;
  }

  #getOrSet(key) {
    const policy = this.#policyOf(key);
    const mayBeStale = policy.staleWhileRevalidate || policy.staleIfError;
    const wantsEntry = mayBeStale && this.#random.chance(0.5);
    return this.#read('getOrSet', [key], async (load) => {
      const args = [unscoped(key), one(load, key), policy];
      if (!wantsEntry) return [await this.#cache.getOrSet(...args)];
      const { value, stale } = await this.#cache.getOrSetEntry(...args);
      return [{ ...value, isFresh: !stale }];
    });
  }

  /** Nobody takes its value, which is rightly that of whichever tenant its loader saw. */
  #prefetch(key) {
    const run = (load) => this.#cache.getOrSet(unscoped(key), one(load, key), this.#policyOf(key)).then(() => []);
    return this.#read('prefetch', [key], run);
  }

  #write(key, several, policy) {
    const cache = this.#cache;
    const { version, scope } = policy;
    const name = unscoped(key);
    const tagged = HOT_KEYS.filter((other) => tagOf(other) === tagOf(key));
    const valueAt = (began) =>
      pack({ key, version, source: 'set', process: this.#settings.process, began, ended: began });
    const write = (operation, keys, run) => () => this.#invalidate(operation, keys, run);
    const add = write('add', [key], async (start) =>
      (await cache.add(name, valueAt(start), policy)) ? 'done' : 'declined',
    );
    const set = write('set', [key], (start) => cache.set(name, valueAt(start), policy));
    const invalidateTags = write('invalidateTags', tagged, () => cache.invalidateTags([tagOf(key)]));
    const markTagsStale = write('markTagsStale', tagged, () => cache.markTagsStale([tagOf(key)]));
    // A mark can revive only an entry that nobody has replaced yet.
    const invalidateThenMark = () => invalidateTags().then(markTagsStale);
    const racePuts = () => Promise.all([this.#put(key), this.#put(key)]);
    const oneOf = (...writes) => this.#random.pick(writes);
    return this.#random.pick([
      write('delete', [key], () => cache.delete(name, { scope })),
      write('delete', several, () => cache.delete(several.map(unscoped), { scope })),
      oneOf(set, racePuts, () => this.#put(key)),
      write('markStale', [key], () => cache.markStale(name, { version, scope })),
      oneOf(
        invalidateTags,
        markTagsStale,
        ...(policy.staleWhileRevalidate ? [invalidateThenMark, invalidateThenMark] : []),
      ),
      // Most find an entry, and do nothing.
      add,
      add,
      add,
    ])();
  }

  /** Only its event says whether it was done or queued. */
  #put(key) {
    const { version } = this.#policyOf(key);
    const pause = () => sleep(this.#random.between(0, PUT_PAUSE_MS));
    return this.#invalidate('put', [key], async (_start, call) => {
      const write = async () => {
        await pause();
        const began = (call.wrote = now());
        await pause();
        return pack({ key, version, source: 'put', process: this.#settings.process, began, ended: now() });
      };
      let result;
      const context = { ...this.#storage.getStore(), onWrite: (event) => (result = event.result) };
      await this.#storage.run(context, () => this.#writerOf(key).save(write));
      if (!result) throw new Error('A @CachePut method ended without a write to the cache.');
      return result;
    });
  }

  #writerOf(key) {
    if (!this.#writers.has(key)) {
      class Writer {
        save(write) {
          return write();
        }
      }
      const descriptor = Object.getOwnPropertyDescriptor(Writer.prototype, 'save');
      this.#stampede.CachePut({ ...this.#policyOf(key), key: unscoped(key) })(Writer.prototype, 'save', descriptor);
      Object.defineProperty(Writer.prototype, 'save', descriptor);
      this.#writers.set(key, this.#cache.bind(new Writer()));
    }
    return this.#writers.get(key);
  }

  #policyOf(key) {
    const { policy, tagOption, hasVersions, isScoped } = familyOf(key);
    return {
      ...policy,
      scope: isScoped ? undefined : false,
      tags: tagOption === 'tags' ? [tagOf(key)] : undefined,
      resultTags: tagOption === 'resultTags' ? ({ value }) => [tagOf(value.key)] : undefined,
      version: hasVersions ? this.#settings.version : undefined,
    };
  }

  async #invalidate(operation, keys, run) {
    const { version } = this.#policyOf(keys[0]);
    const call = { type: 'invalidation', operation, keys, version };
    const outcome = await this.recording.attempt(call, (start) => run(start, call));
    this.recording.add({ ...call, ...outcome, build: this.#buildFor(keys[0]) });
  }

  async #read(operation, keys, run) {
    const { caller } = this.#storage.getStore();
    const loader = (asked) => (ids) => this.#load(ids, caller, { asked, isForced: operation === 'refresh' });
    const { version, local } = this.#policyOf(keys[0]);
    const call = { type: 'read', operation, keys, version, build: this.#buildFor(keys[0]) };
    const { result, ...outcome } = await this.recording.attempt(call, (start) => run(loader(start)));
    // `get` takes no policy, so it may use the local tier for any key.
    const isLocal = this.#settings.hasLocalTier && (operation === 'get' || local !== false);
    keys.forEach((key, index) => this.recording.add({ ...call, key, isLocal, ...outcome, ...unpack(result?.[index]) }));
  }

  /** Like a query, it takes the tenant from its context, as it starts or as it ends, and its values say whose they are. */
  async #load(keys, caller, cause) {
    const { loadTime, failureRate = 0 } = familyOf(keys[0]);
    const { version } = this.#policyOf(keys[0]);
    const context = this.#storage.getStore();
    const code = { version, build: this.#buildFor(keys[0]) };
    const load = { type: 'load', ...code, start: now(), hasCallersContext: context?.caller === caller, ...cause };
    const woken = this.#woken.get(caller);
    const end = this.recording.begin({ ...load, keys });
    const tenants = [context?.tenant];
    await sleep(this.#random.between(...loadTime));
    tenants.push(context?.tenant);
    end();

    const hasMoved = tenants.some((tenant) => tenant !== tenantOf(keys[0]));
    const outcome = this.#random.chance(failureRate) ? 'failed' : hasMoved ? 'moved' : 'loaded';
    for (const key of keys) this.recording.add({ ...load, key, outcome, woken: woken?.[key] });
    if (outcome === 'failed') throw ORIGIN_FAILURE;
    const tenant = this.#random.pick(tenants);
    const origin = { ...code, source: 'load', process: this.#settings.process, began: load.start, ended: now() };
    return new Map(keys.map((key) => [key, pack({ key: inScope(tenant, unscoped(key)), ...origin })]));
  }
}

const one = (load, key) => async () => (await load([key])).get(key);
