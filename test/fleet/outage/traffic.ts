import type { Fleet } from '../../support/fleet.js';
import { until } from '../../support/gate.js';
import { Origin } from '../../support/origin.js';

const KEYS = Array.from({ length: 6 }, (_, index) => `hot:${index}`);

/** Every replica reads one of a few hot keys each 10 ms, whether or not its earlier calls have been answered. */
export class Traffic {
  private constructor(private readonly fleet: Fleet) {}

  static async start(
    fleet: Fleet,
    { origin = new Origin('hot', 20), keys = KEYS, policy = { ttl: '500ms' } as object } = {},
  ): Promise<Traffic> {
    await fleet.each((replica) =>
      replica.run(
        (scope, keys, loader, policy) => {
          const { cache, state } = scope;
          const traffic = (state.traffic = { calls: [] as unknown[], answers: 0, errors: [] as string[], worst: 0 });
          const call = async (key: string) => {
            const start = performance.now();
            await cache.getOrSet(key, loader, policy).then(
              (value: unknown) => value === 'hot' || traffic.errors.push(`${key} gave ${value}`),
              (error: unknown) => traffic.errors.push(String(error)),
            );
            traffic.answers++;
            traffic.worst = Math.max(traffic.worst, performance.now() - start);
          };
          scope.ticker = setInterval(() => traffic.calls.push(call(keys[traffic.calls.length % keys.length])), 10);
        },
        keys,
        origin,
        policy,
      ),
    );
    fleet.afterTest(() => fleet.each((replica) => replica.run(({ ticker }) => clearInterval(ticker))));
    const traffic = new Traffic(fleet);
    await traffic.answers(20);
    return traffic;
  }

  /** Resolves once each replica has answered `count` more calls, which takes about 10 ms a call. */
  async answers(count: number): Promise<void> {
    await this.fleet.each(async (replica) => {
      const answered = () => replica.run(({ state }) => state.traffic.answers as number);
      const goal = (await answered()) + count;
      await until(async () => (await answered()) >= goal);
    });
  }

  /** Waits for every call. Gives the distinct errors and wrong values, and the longest call in milliseconds. */
  async stop(): Promise<{ errors: string[]; worst: number }> {
    const results = await this.fleet.each((replica) =>
      replica.run(async ({ ticker, state: { traffic } }) => {
        clearInterval(ticker);
        await Promise.all(traffic.calls);
        return { errors: traffic.errors as string[], worst: traffic.worst as number };
      }),
    );
    return {
      errors: [...new Set(results.flatMap(({ errors }) => errors))],
      worst: Math.max(...results.map(({ worst }) => worst)),
    };
  }
}
