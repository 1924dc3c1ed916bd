import { Cached } from '../../lib/index.js';
import { bootWith, warnings } from './app.js';

class Products {
  loads = 0;
  @Cached() async find() {
    return ++this.loads;
  }
}

it('sets and lifts the mode of a cache in this process, and knows a method before its first call', async () => {
  const { cache, service: products } = await bootWith(Products);

  await cache.setMode('off', { name: 'Products.find' });
  await cache.clear();
  expect([await products.find(), await products.find()]).toEqual([1, 2]);
  await cache.setMode(null);

  expect([await products.find(), await products.find()]).toEqual([3, 3]);
  expect(warnings()).toEqual([]);
});

it.each([
  [['of'], `"mode" must be 'on' or 'off' or 'shadow', or null`],
  [[undefined], '"mode" must be'],
  [['off', 'Products.find'], "a name goes in an object, as in { name: 'Products.find' }"],
  [['off', { name: undefined }], '"name" must be'],
  [['off', { name: '' }], '"name" must be'],
  [['off', { scope: 'acme' }], '"scope" is not an option'],
])('refuses the arguments %j, and changes nothing', async (args, problem) => {
  const { cache, service: products } = await bootWith(Products);

  await expect(cache.setMode(...(args as [never]))).rejects.toThrow(problem);

  expect([await products.find(), await products.find()]).toEqual([1, 1]);
});

it.each([
  [{}, 'no running replica knows the name "Product.find"'],
  [{ enabled: false }, 'has no effect on any replica'],
])('with %j, warns of a call that changes nothing', async (options, warning) => {
  const { cache } = await bootWith(Products, options);

  await cache.setMode('off', { name: 'Product.find' });

  expect(warnings()).toEqual([expect.stringContaining(warning)]);
});
