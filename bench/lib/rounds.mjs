import { progress } from './terminal.mjs';

/**
 * Gives each subject one turn a round, in an order that reverses every round, after a round of warm-up that is not
 * kept. Resolves to the samples under each subject's `id`, one a round.
 */
export async function alternate(title, subjects, rounds, measure) {
  const samples = Object.fromEntries(subjects.map(({ id }) => [id, []]));
  for (let round = 0; round <= rounds; round++) {
    const warmUp = round === 0;
    progress(`${title}: ${warmUp ? 'warming up' : `round ${round} of ${rounds}`}`);
    for (const subject of round % 2 ? subjects.toReversed() : subjects) {
      const sample = await measure(subject, warmUp);
      if (!warmUp) samples[subject.id].push(sample);
    }
  }
  return samples;
}

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2;
}

export const medianOf = (samples, field) => median(samples.map((sample) => sample[field]));

/** One sample whose every field is the median of that field. */
export const medians = (samples) =>
  Object.fromEntries(Object.keys(samples[0]).map((field) => [field, medianOf(samples, field)]));

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

export const largest = (items, field) => Math.max(...items.map((item) => item[field]));

/** Divides within each round, so that whatever slowed the machine in that round cancels out. */
export function ratioOf(samples, baseline, field) {
  const ratios = samples.map((sample, round) => sample[field] / baseline[round][field]);
  return { median: median(ratios), low: Math.min(...ratios), high: Math.max(...ratios) };
}
