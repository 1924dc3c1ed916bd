import { Heap } from '../../../lib/support/heap.js';
import { Dice } from '../support/dice.js';

it('a heap has its highest item first, whatever is added, raised and removed', () => {
  const dice = new Dice(1);
  const heap = new Heap<{ index: number; rank: number }>((one, other) => one.rank > other.rank);
  const items = new Set<{ index: number; rank: number }>();
  for (let step = 0; step < 2000; step++) {
    const item = items.size > 0 && dice.chance(0.65) ? dice.pick([heap.first!, dice.pick([...items])]) : undefined;
    if (!item) {
      const added = { index: -1, rank: dice.random() };
      items.add(added);
      heap.add(added);
    } else if (dice.chance(0.55)) {
      item.rank += dice.random();
      heap.raise(item);
    } else {
      items.delete(item);
      heap.remove(item);
      expect(item.index).toBe(-1);
    }
    expect([heap.size, heap.first?.rank ?? 0]).toEqual([
      items.size,
      Math.max(0, ...[...items].map(({ rank }) => rank)),
    ]);
  }
});
