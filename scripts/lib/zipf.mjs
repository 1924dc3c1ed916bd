/**
 * Gives a function that draws ranks from 1 to `count`, each as often as the first divided by its rank, which is how
 * requests spread over a site's pages. A `seed` from 1 up fixes the draws.
 */
export function zipf(count, seed) {
  let total = 0;
  const upTo = Float64Array.from({ length: count }, (_, index) => (total += 1 / (index + 1)));
  let state = seed;
  return () => {
    // The Park-Miller generator.
    state = (state * 48_271) % 2_147_483_647;
    const drawn = (state / 2_147_483_647) * total;
    let [low, high] = [0, count - 1];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (upTo[middle] < drawn) low = middle + 1;
      else high = middle;
    }
    return low + 1;
  };
}
