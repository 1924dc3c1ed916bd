/** An item knows its place in the heap, so that it can be moved or removed. It is -1 outside. */
export interface HeapItem {
  index: number;
}

/** A priority queue whose items may rise in priority, or leave. */
export class Heap<Item extends HeapItem> {
  private readonly items: Item[] = [];

  constructor(private readonly goesBefore: (one: Item, other: Item) => boolean) {}

  get size(): number {
    return this.items.length;
  }

  get first(): Item | undefined {
    return this.items[0];
  }

  add(item: Item): void {
    item.index = this.items.push(item) - 1;
    this.raise(item);
  }

  /** Call it once the item's priority has risen. */
  raise(item: Item): void {
    for (let parent; item.index > 0 && this.goesBefore(item, (parent = this.items[(item.index - 1) >> 1]!));) {
      this.swap(item, parent);
    }
  }

  remove(item: Item): void {
    const last = this.items.at(-1)!;
    this.swap(item, last);
    this.items.pop();
    item.index = -1;
    if (last === item) return;
    this.raise(last);
    for (;;) {
      const [left, right] = [this.items[2 * last.index + 1], this.items[2 * last.index + 2]];
      const child = right && this.goesBefore(right, left!) ? right : left;
      if (!child || !this.goesBefore(child, last)) return;
      this.swap(last, child);
    }
  }

  private swap(one: Item, other: Item): void {
    [one.index, other.index] = [other.index, one.index];
    this.items[one.index] = one;
    this.items[other.index] = other;
  }
}
