// Runs in each process: the apps that the traffic calls.
import { Traffic } from './traffic.mjs';
import { LEASE, MAX_LAG, NAMESPACE, NESTED_NAMESPACE, REDIS_TIMEOUT } from './workload.mjs';

/** `app` is the scope of a replica's tasks, and `settings` are a member's, with the number of its process. */
export async function startTraffic(app, address, settings) {
  const { storage, Cluster } = app;
  const { clusterNodes, isPostgres, ...options } = address;
  const { postgresStore } = isPostgres ? await import('nestjs-stampede/postgres') : {};
  const inOwnContext = (run, { scope }) => storage.run({ ...storage.getStore(), tenant: scope || undefined }, run);
  const common = () => ({
    ...(isPostgres
      ? { store: postgresStore(options) }
      : { redis: clusterNodes ? new Cluster(clusterNodes, { ...options, lazyConnect: true }) : options }),
    redisTimeout: REDIS_TIMEOUT,
    lock: { lease: LEASE },
    local: settings.hasLocalTier && { maxLag: MAX_LAG },
  });
  app.skewClock(settings.clockSkew);

  // Release 0.2 inherits tags only if it is told to.
  const inheritTags = settings.release === 'previous' ? true : undefined;
  await app.boot({ ...common(), namespace: NESTED_NAMESPACE, inheritTags });
  const nested = { ...app };
  await app.boot({
    ...common(),
    namespace: NAMESPACE,
    providers: [{ provide: 'the nested app', useValue: { onApplicationShutdown: () => nested.app.close() } }],
    context: {
      scope: () => storage.getStore()?.tenant,
      aroundRefresh: settings.hasAroundRefresh ? inOwnContext : undefined,
    },
  });
  return new Traffic(app, nested, settings);
}
