/** What V8 takes, beyond its characters, for what each of these starts: an item or field, an object, a tagged form. */
const COSTS = [
  [',', 12],
  ['{', 56],
  ['[', 56],
  ['["~', 150],
] as const;

/** With one such character, V8 takes two bytes for every character of a string. */
const BEYOND_LATIN1 = /[\u0100-\uffff]/;

/** About how many bytes of heap a snapshot takes once it has been read: its text, and the value that is made of it. */
export function weightOf(text: string): number {
  let bytes = 2 * text.length * (BEYOND_LATIN1.test(text) ? 2 : 1);
  if (text[1] === '"') return bytes;
  for (const [start, cost] of COSTS) {
    for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + 1)) bytes += cost;
  }
  return bytes;
}
