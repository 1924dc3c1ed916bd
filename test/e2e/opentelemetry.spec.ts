import { jest } from '@jest/globals';
import { context, metrics, SpanStatusCode, trace } from '@opentelemetry/api';
import {
  AggregationTemporality,
  InMemoryMetricExporter,
  MeterProvider,
  MetricReader,
  PeriodicExportingMetricReader,
} from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { inspect } from 'node:util';
import { startRedis } from '../../scripts/lib/redis-server.mjs';
import { getCacheToken, StampedeModule, type StampedeOptions } from '../../lib/index.js';
import { APP_CACHE, type AppCache } from '../../lib/nest/app-cache.js';
import { StampedeTelemetryModule } from '../../lib/opentelemetry/index.js';
import { CacheOutage, StampedeTestingModule } from '../../lib/testing/index.js';
import { Gate, until } from '../support/gate.js';
import { boot, start } from './app.js';

class OnDemandReader extends MetricReader {
  protected async onForceFlush() {}
  protected async onShutdown() {}
}

function sdk() {
  const reader = new OnDemandReader();
  const exporter = new InMemorySpanExporter();
  const providers = {
    meterProvider: new MeterProvider({ readers: [reader] }),
    tracerProvider: new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  };
  /** Every point by its metric and its attributes' values. A histogram gives its count. */
  const collect = async () => {
    const all = (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    const points = all.flatMap(({ descriptor, dataPoints }) =>
      dataPoints.map(({ attributes, value }) => [
        [descriptor.name, ...Object.values(attributes)].join(' '),
        typeof value === 'number' ? value : value.count,
      ]),
    );
    return Object.fromEntries(points);
  };
  const bootTraced = (options: StampedeOptions, ...imports: any[]) =>
    boot({ namespace: 'shop', ...options }, { imports: [StampedeTelemetryModule.forRoot(providers), ...imports] });
  return { providers, collect, bootTraced, spans: () => exporter.getFinishedSpans() };
}

const name = 'users';

afterEach(() => [context, metrics, trace].forEach((api) => api.disable()));

describe('StampedeTelemetryModule', () => {
  it('labels a named cache, though it shares a namespace', async () => {
    const { bootTraced, collect, spans } = sdk();
    const { app } = await bootTraced({}, StampedeModule.forRoot({ name: 'sessions', namespace: 'shop' }));

    await app.get(getCacheToken('sessions')).getOrSet('a', () => 1, { name });

    expect(await collect()).toMatchObject({
      'stampede.loads shop sessions users': 1,
      'stampede.degraded shop sessions': 0,
      'stampede.degraded shop': 0,
    });
    expect(spans()[0].attributes).toEqual({ 'cache.namespace': 'shop', 'cache.name': 'sessions', name });
  });

  it('counts by name', async () => {
    const { bootTraced, collect } = sdk();
    const { cache } = await bootTraced({});
    const read = () => cache.getOrSet('a', () => 1, { name, staleWhileRevalidate: '1h' });

    await Promise.all([read(), read(), read()]);
    await read();
    await cache.markStale('a');
    await read();
    await cache.idle();
    await cache.getOrSet('b', () => cache.delete('b'), { name });
    await cache.getOrSet('c', () => Promise.reject(new RangeError()), { name }).catch(() => undefined);

    expect(await collect()).toMatchObject({
      'stampede.hits shop users local': 1,
      'stampede.hits shop users store': 0,
      'stampede.misses shop users': 5,
      'stampede.shared shop users': 2,
      'stampede.stale_serves shop users': 1,
      'stampede.refreshes shop users stale': 1,
      'stampede.loads shop users': 4,
      'stampede.overtaken shop users': 1,
      'stampede.failures shop users': 1,
      'stampede.load.duration shop users': 3,
      'stampede.load.duration shop users RangeError': 1,
    });
  });

  it('counts verifications, shadow calls, the time saved, and what was not cached', async () => {
    const { bootTraced, collect } = sdk();
    const { cache } = await bootTraced({});
    for (const policy of [{ mode: 'shadow' }, { mode: 'shadow' }, { verify: 1 }] as const) {
      await cache.getOrSet('a', () => 1, { name, ...policy });
    }
    await cache.getOrSet('b', () => 1, { name, ttl: () => 0 });
    await cache.idle();

    const { timeSaved, shadow } = cache.stats().names[name]!;
    expect(await collect()).toMatchObject({
      'stampede.verified shop users': 2,
      'stampede.mismatches shop users': 0,
      'stampede.uncacheable shop users ttl': 1,
      'stampede.shadow_calls shop users hit': 1,
      'stampede.shadow_calls shop users miss': 1,
      'stampede.time_saved shop users': timeSaved,
      'stampede.shadow_time_saved shop users': shadow.timeSaved,
    });
  });

  it("G11: shows each name's limit and queue", async () => {
    const { bootTraced, collect } = sdk();
    const { cache } = await bootTraced({});
    const gate = new Gate();
    const reading = ['a', 'b', 'c'].map((key) =>
      cache.getOrSet(key, () => gate.passed, { name, maxConcurrentLoads: 1 }),
    );
    await cache.getOrSet('d', () => 1, { name: 'free', maxConcurrentLoads: false });
    await until(() => cache.stats().names[name]?.queued === 2);

    const points = await collect();
    gate.open();
    await Promise.all(reading);

    expect(points).toMatchObject({ 'stampede.load_limit shop users': 1, 'stampede.queued_loads shop users': 2 });
    expect(points).not.toHaveProperty(['stampede.load_limit shop free']);
  });

  it("exports every closed app's last counts when the SDK shuts down", async () => {
    const exporter = new InMemoryMetricExporter(AggregationTemporality.CUMULATIVE);
    const meterProvider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
    for (const namespace of ['shop', 'blog']) {
      const { app, cache } = await boot(
        { namespace },
        { imports: [StampedeTelemetryModule.forRoot({ meterProvider })] },
      );
      await cache.getOrSet('a', () => 1);
      await cache.getOrSet('b', () => 1);
      await app.close();
    }
    await meterProvider.shutdown();

    const exported = exporter
      .getMetrics()
      .flatMap(({ scopeMetrics }) => scopeMetrics.flatMap((scope) => scope.metrics));
    expect(exported.find(({ descriptor }) => descriptor.name === 'stampede.loads')?.dataPoints).toMatchObject([
      { attributes: { 'cache.namespace': 'shop' }, value: 2 },
      { attributes: { 'cache.namespace': 'blog' }, value: 2 },
    ]);
  });

  it('lets go of a closed app once its counts are collected', async () => {
    const { bootTraced, collect } = sdk();
    const { app, cache } = await bootTraced({});
    await cache.getOrSet('a', () => 1, { name });
    await app.close();
    expect(await collect()).toMatchObject({ 'stampede.loads shop users': 1 });

    const stats = jest.spyOn(app.get<AppCache>(APP_CACHE).engine.telemetry, 'stats');
    await collect();
    expect(stats).not.toHaveBeenCalled();
  });

  it('reports an outage', async () => {
    const { bootTraced, collect } = sdk();
    const { app } = await bootTraced({}, StampedeTestingModule);

    app.get(CacheOutage).start();
    expect(await collect()).toEqual({ 'stampede.outages shop': 1, 'stampede.degraded shop': 1 });
    await app.get(CacheOutage).end();
    expect(await collect()).toEqual({ 'stampede.outages shop': 1, 'stampede.degraded shop': 0 });
  });

  it("uses the global providers, and puts a load's span between its caller's and its loader's", async () => {
    const { providers, spans, collect } = sdk();
    providers.tracerProvider.register({ propagator: null });
    metrics.setGlobalMeterProvider(providers.meterProvider);
    const { cache } = await boot({}, { imports: [StampedeTelemetryModule.forRoot()] });
    const tracer = trace.getTracer('app');
    const read = () => cache.getOrSet('key', () => tracer.startSpan('query').end(), { name });

    await tracer.startActiveSpan('request', (span) =>
      read()
        .then(read)
        .finally(() => span.end()),
    );

    const [query, load, request] = spans();
    expect(spans().map((span) => span.name)).toEqual(['query', 'stampede.load users', 'request']);
    expect([query, load].map((span) => span!.parentSpanContext?.spanId)).toEqual(
      [load, request].map((span) => span!.spanContext().spanId),
    );
    expect(await collect()).toMatchObject({ 'stampede.loads cache users': 1 });
  });

  it("G8: marks a failed load, and shows no key, value or error's message", async () => {
    const { bootTraced, collect, spans } = sdk();
    const { cache } = await bootTraced({});
    const error = new TypeError('secret message');

    await cache.getOrSet('secret key', () => 'secret value');
    await expect(cache.getOrSet('secret other', () => Promise.reject(error))).rejects.toBe(error);

    const shown = spans().map(({ name, attributes, status, events }) => ({ name, attributes, status, events }));
    expect(shown[1]).toMatchObject({
      status: { code: SpanStatusCode.ERROR },
      attributes: { 'error.type': 'TypeError' },
    });
    expect(inspect([shown, await collect()], { depth: null })).not.toContain('secret');
  });

  it("traces a wait for another app's lock", async () => {
    const server = await startRedis();
    try {
      const { bootTraced, collect, spans } = sdk();
      const options = { redis: server.url, namespace: 'shop', redisTimeout: '20s' };
      const [holder, waiter] = [await boot(options), await bootTraced(options)];
      const [begun, finish] = [new Gate(), new Gate()];
      const held = holder.cache.getOrSet('key', () => (begun.open(), finish.passed.then(() => 'theirs')));
      await begun.passed;

      const waited = waiter.cache.getOrSet('key', () => 'ours', { name });
      await until(() => waiter.cache.stats().names[name]?.misses);
      // Answered on the same connection, and so after the claim that found the lock busy.
      await waiter.cache.add('other', 1);
      finish.open();

      expect(await Promise.all([held, waited])).toEqual(['theirs', 'theirs']);
      expect(new Set(spans().map((span) => span.name))).toEqual(new Set(['stampede.wait users']));
      expect(await collect()).toMatchObject({
        'stampede.lock_waits shop users': 1,
        'stampede.wait.duration shop users': 1,
      });
      await Promise.all([holder.app.close(), waiter.app.close()]);
    } finally {
      await server.stop();
    }
  });

  it('refuses what is no provider, and an app without a cache', async () => {
    expect(() => StampedeTelemetryModule.forRoot({ meterProvider: {} as any })).toThrow('"meterProvider" must be');
    await expect(start({ imports: [StampedeTelemetryModule.forRoot()] })).rejects.toThrow('imports no StampedeModule');
  });
});
