/** What V8 takes, beyond its characters, for what each of these starts: an item or field, an object, a tagged form. */
const COSTS = [
  [',', 12],
  ['{', 56],
  ['[', 56],
  ['["~', 150],
] as const;

/** About how many bytes of heap a snapshot takes once it has been read: its text, and the value that is made of it. */
export function weightOf(text: string): number {
  let bytes = 2 * Buffer.byteLength(text);
  if (text[1] === '"') return bytes;
  for (const [start, cost] of COSTS) {
    for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) bytes += cost;
  }
  return bytes;
}
