// The page's decorator and commands, as it has them, on two replicas.
import { commandOn } from '../cli/command.js';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import { textOf } from './pages.js';

const fleet = useFleet(2, 'redis');
const page = textOf('docs/rolling-out.md');

it('goes from shadow to on, and then finds a wrong value', async () => {
  const commands = Array.from(page.matchAll(/^npx nestjs-stampede (.*)$/gm), ([, args]) => args!.split(' '));
  const step = async () => (await commandOn(fleet).run(...commands.shift()!, '--replicas', '2')).stdout;
  const policy = new Function(`return ${/@Cached\((.*)\)$/m.exec(page)![1]}`)();
  const row = new Origin({ name: 'Lamp' });
  await fleet.each(async (replica) => {
    await replica.extend(new URL('../support/replica/shop.mjs', import.meta.url));
    await replica.boot(
      ({ stampede: { Cached }, decorate }, options, policy, load) => {
        class ProductsService {
          find() {
            return load();
          }
        }
        decorate(ProductsService, { find: Cached(policy) });
        return { ...options, providers: [{ provide: 'products', useClass: ProductsService }] };
      },
      { redis: fleet.server.url, namespace: fleet.namespace },
      policy,
      row,
    );
  });
  const find = (id: number) => fleet.replicas[id % 2]!.run(({ app }, id) => app.get('products').find(id >> 2), id);

  for (let call = 0; call < 20; call++) await find(call);
  expect(row.loads).toHaveLength(20);
  const table = await step();
  for (const column of page.match(/(?<=`)[A-Z][A-Z ]+(?=`)/g)!) expect(table).toContain(column);
  expect(table).toMatch(/ProductsService.find .* 75(\.0)?% .* 0 of 15/);

  expect(await step()).toContain('Confirmed by 2 replicas.');
  for (let call = 0; call < 20; call++) await find(call);
  const counters = await fleet.each(async ({ cache }) => (await cache.stats()).names['ProductsService.find']!);
  expect(counters.map(({ localHits, storeHits }) => localHits + storeHits)).toEqual([10, 10]);

  await fleet.each(({ cache }) => cache.idle());
  row.value = { name: 'Changed by hand' };
  await until(async () => (await find(0)).name === 'Changed by hand', undefined, 0);
  await fleet.replicas[0]!.cache.idle();
  expect(await step()).toMatch(/ProductsService.find .* 1 of \d+/);
  expect(commands).toEqual([]);
});
