// Runs in each process: the apps that the traffic calls.
import { Traffic } from './traffic.mjs';
import { LEASE, MAX_LAG, NAMESPACE, NESTED_NAMESPACE, REDIS_TIMEOUT, VERIFIED_NAMESPACE } from './workload.mjs';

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

  const verifies = settings.origin !== undefined && settings.release === 'current';
  if (verifies) await app.boot({ ...common(), namespace: VERIFIED_NAMESPACE, defaults: { verify: 1 } });
  const verified = verifies ? { ...app } : undefined;
  // Release 0.2 inherits tags only if it is told to.
  const inheritTags = settings.release === 'previous' ? true : undefined;
  await app.boot({ ...common(), namespace: NESTED_NAMESPACE, inheritTags });
  const nested = { ...app };
  const closeOthers = () => Promise.all([nested.app.close(), verified?.app.close()]);
  await app.boot({
    ...common(),
    namespace: NAMESPACE,
    compression: { minBytes: 1 },
    providers: [{ provide: 'the other apps', useValue: { onApplicationShutdown: closeOthers } }],
    context: {
      scope: () => storage.getStore()?.tenant,
      aroundRefresh: settings.hasAroundRefresh ? inOwnContext : undefined,
    },
  });
  return new Traffic(app, nested, settings, verified);
}
