/** V8 copies a shorter part of a string. */
const SHORTEST_SLICE = 13;

/** The same text in memory of its own. A part that was cut from a longer string keeps all of that alive. */
export function ownText(text: string): string {
  return text.length < SHORTEST_SLICE ? text : [text[0], text.slice(1)].join('');
}
