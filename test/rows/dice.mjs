/** Random choices that a seed decides, by a Weyl sequence and MurmurHash3's finalizer. */
export function diceOf(seed) {
  let state = Math.imul(seed, 0x2545f491);
  const random = () => {
    let bits = (state = (state + 0x9e3779b9) | 0);
    bits = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  };
  const chance = (probability) => random() < probability;
  const upTo = (most) => 1 + Math.floor(random() * most);
  const pick = (choices) => choices[upTo(choices.length) - 1];
  return {
    chance,
    upTo,
    pick,
    /** From 1 to `most` results of `make`. */
    some: (most, make) => Array.from({ length: upTo(most) }, make),
    /** Runs one of `[weight, action]`. An action that gives nothing doesn't apply, and another is drawn. */
    oneOf(...choices) {
      const lots = choices.flatMap(([weight, action]) => Array(weight).fill(action));
      for (;;) {
        const result = pick(lots)();
        if (result) return result;
      }
    },
  };
}
