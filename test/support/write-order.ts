/** The writes whose order matters. All concern one key, and a `set` or `add` gives it one tag. */
export const WRITES = ['set', 'add', 'delete', 'markStale', 'invalidateTags', 'markTagsStale', 'clear'] as const;
export type Write = (typeof WRITES)[number];

/** Every list of so many writes. */
export function sequences(length: number): Write[][] {
  return length === 0 ? [[]] : sequences(length - 1).flatMap((start) => WRITES.map((write) => [...start, write]));
}

/** What a key that held `'old'` is left with if each write is awaited. A write stores its own place in the list. */
export function leftBy(writes: readonly Write[]): { value: unknown; isFresh: boolean } | undefined {
  let left: ReturnType<typeof leftBy> = { value: 'old', isFresh: true };
  for (const [value, write] of writes.entries()) {
    if (write === 'set' || (write === 'add' && !left?.isFresh)) left = { value, isFresh: true };
    else if (write === 'markStale' || write === 'markTagsStale') left &&= { value: left.value, isFresh: false };
    else if (write !== 'add') left = undefined;
  }
  return left;
}
