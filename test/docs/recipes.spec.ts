// Each example on the page of recipes is the app of two real processes, and so is the app of "Getting started".
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import ts from 'typescript';
import { useFleet } from '../support/fleet.js';
import { until } from '../support/gate.js';
import { Origin } from '../support/origin.js';
import type { Replica } from '../support/replica.js';
import { examplesOf, fileOf, useScratchFolder } from './pages.js';

const fleet = useFleet(2);
const folder = useScratchFolder();
const [DATA_LOADER, BUILD_VERSION] = examplesOf('docs/recipes.md') as [string, string];
let files = 0;

beforeEach(() => fleet.redis.flushall());

function compile(source: string, name: string): string {
  const compilerOptions = {
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.ES2022,
    experimentalDecorators: true,
    emitDecoratorMetadata: true,
  };
  const file = join(folder, name);
  writeFileSync(file, ts.transpileModule(source, { compilerOptions }).outputText);
  return file;
}

async function run(replica: Replica, source: string, { env = {}, ...app }: Record<string, any>): Promise<string> {
  const file = compile(source, `recipe-${++files}.mjs`);
  await replica.extend(new URL('recipe-app.mjs', import.meta.url));
  const recipe = { ...app, url: pathToFileURL(file).href, env: { REDIS_URL: fleet.server.url, ...env } };
  return replica.run((scope, recipe) => scope.runRecipe(scope, recipe), recipe);
}

it('a DataLoader asks the database once for a query, and only for what no process has cached', async () => {
  let category = 'old';
  const findProducts = new Origin(({ ids }) => ids!.filter((id) => id !== 'gone').map((id) => ({ id, category })));
  const listOrders = (customer: string) => customer.split(' ').map((productId) => ({ productId }));
  const [first, second] = await fleet.each((replica) =>
    run(replica, DATA_LOADER, { db: { findProducts, listOrders }, serves: true }),
  );
  async function productsOf(url: string | undefined, customer: string): Promise<unknown[]> {
    const body = JSON.stringify({ query: `{ orders(customer: "${customer}") { product { id category } } }` });
    const headers = { 'content-type': 'application/json' };
    const { data, errors }: any = await (await fetch(`${url}/graphql`, { method: 'POST', headers, body })).json();
    expect(errors).toBeUndefined();
    return data.orders.map(({ product }: any) => product && `${product.category} ${product.id}`);
  }

  expect(await productsOf(first, 'tea milk gone tea')).toEqual(['old tea', 'old milk', null, 'old tea']);
  expect(await productsOf(second, 'jam milk tea')).toEqual(['old jam', 'old milk', 'old tea']);
  category = 'new';
  await fleet.replicas[1].cache.delete('product:milk');
  expect(await productsOf(second, 'jam milk tea')).toEqual(['old jam', 'new milk', 'old tea']);

  expect(findProducts.loads.map(({ ids }) => ids)).toEqual([['tea', 'milk', 'gone'], ['jam'], ['milk']]);
});

it('the app of "Getting started" hits on either replica, and a write through one ends the other\'s response', async () => {
  const examples = examplesOf('docs/getting-started.md');
  for (const example of examples) compile(example, fileOf(example)!.replace(/ts$/, 'js'));
  writeFileSync(join(folder, 'products.json'), '[{"id":"1","name":"Kettle"}]');
  await fleet.each((replica) => replica.run((_scope, folder) => process.chdir(folder), folder));
  const root = examples.find((example) => fileOf(example) === 'app.module.ts')!;
  const [first, second] = await fleet.each((replica) => run(replica, root, { serves: true }));
  async function get(url: string | undefined): Promise<string> {
    const response = await fetch(`${url}/products/1`, { headers: { cookie: 'theme=dark' } });
    const { name }: any = await response.json();
    return `${name}: ${response.headers.get('cache-status')}`;
  }

  expect(await get(first)).toBe('Kettle: Stampede; fwd=miss');
  // A miss is answered before its response is stored.
  await fleet.replicas[0].cache.idle();
  expect(await get(second)).toMatch(/^Kettle: Stampede; hit; ttl=/);
  await fetch(`${second}/products/1`, { method: 'PUT', body: new URLSearchParams({ name: 'Teapot' }) });

  expect(await get(second)).toBe('Teapot: Stampede; fwd=miss');
  await until(async () => (await get(first)).startsWith('Teapot: Stampede; hit'));
});

describe('a version for each build', () => {
  it('G4: two builds never read each other, and an invalidation from either reaches both', async () => {
    await fleet.each((replica) => run(replica, BUILD_VERSION, { env: { BUILD_ID: `build/${replica.index}` } }));
    const [older, newer] = fleet.replicas;
    let price = 1;
    const origin = new Origin(({ replica }) => (replica === older.index ? { price } : { cents: 100 * price }));
    const read = (replica: Replica) => replica.cache.getOrSet('tea', origin, { tags: ['prices'] });

    expect([await read(older), await read(newer)]).toEqual([{ price: 1 }, { cents: 100 }]);
    for (const invalidate of [
      () => older.cache.delete('tea'),
      () => newer.cache.delete('tea'),
      () => older.cache.invalidateTags(['prices']),
      () => newer.cache.invalidateTags(['prices']),
    ]) {
      price++;
      await invalidate();
      await until(async () => (await fleet.each((replica) => replica.cache.get('tea'))).every((value) => !value));
      expect([await read(older), await read(newer)]).toEqual([{ price }, { cents: 100 * price }]);
    }

    expect(origin.loads).toHaveLength(10);
  });

  it('a build that lacks its id does not start', async () => {
    await expect(run(fleet.replicas[0], BUILD_VERSION, { env: { BUILD_ID: '' } })).rejects.toThrow('BUILD_ID');
  });
});
