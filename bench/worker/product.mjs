import { deepStrictEqual } from 'node:assert';

const REVIEW_TEXT = 'Arrived on time and works as described. The handle gets warm, but I would buy it again.';

/** A value of about `bytes` as JSON, and no less than 1 KB: plain data, for the peers keep nothing else. */
export function productOf(key, bytes = 1000) {
  const count = Math.max(3, Math.round((bytes - 500) / 165));
  const reviews = [];
  for (let id = 0; id < count; id++) {
    reviews.push({ id, author: `reader-${id}`, stars: 1 + (id % 5), text: REVIEW_TEXT, product: key });
  }
  return {
    id: key,
    name: 'Stainless steel kettle, 1.7 litres',
    description:
      'Boils a full jug in four minutes and turns itself off. The lid opens wide for cleaning, the filter comes out, ' +
      'and the cord winds into the base. Two years of warranty.',
    price: 49.95,
    currency: 'EUR',
    stock: 132,
    available: true,
    discontinuedAt: null,
    updatedAt: '2024-05-17T09:30:00.000Z',
    categories: ['kitchen', 'appliances', 'kettles'],
    size: { width: 22.5, height: 25, depth: 16, unit: 'cm' },
    seller: { id: 4711, name: 'Kitchen supplies', country: 'NL' },
    reviews,
  };
}

/** For every value: its first and last fields. Comparing all of it would cost more than the hits being timed. */
export function checkEnds(value, key) {
  const { id, reviews } = value;
  if (id !== key || reviews[reviews.length - 1].product !== key) throw new Error(`Got a wrong value for ${key}.`);
}

export function checkWhole(value, key, bytes) {
  deepStrictEqual(value, productOf(key, bytes), `Got a wrong value for ${key}.`);
}
