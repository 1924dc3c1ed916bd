// All that is printed goes through this file. Keys, tags and values come from Redis, and so from anyone.

/** What a terminal may act on, or not show: controls, marks of direction, line separators, lone surrogates. */
const UNPRINTABLE = /[\p{C}\p{Zl}\p{Zp}]/gu;
/** The credentials of a URL, and all that follows the name of a password in a URL's query or in JSON. */
const SECRET = /(?<=:\/\/).*(?=@)|(?<=password(=|"\s*:)).*/gis;
const PROGRESS_INTERVAL = 1000;
/** A longer cell pushes the rest of its own row aside, and not that of the others. */
const MAX_COLUMN_WIDTH = 60;
const UNITS = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
] as const;

/** A wrong argument. Nothing has been sent to Redis. */
export class UsageError extends Error {}

/** The result of a command, for a program and for a person. */
export interface Report {
  readonly data: object;
  readonly lines: readonly string[];
  readonly warnings?: readonly string[];
}

export function printReport({ data, lines, warnings = [] }: Report, earlier: readonly string[], asJson = false): void {
  const all = [...earlier, ...warnings];
  for (const warning of all) printError(`Warning: ${warning}`);
  const text = asJson ? [JSON.stringify({ ...data, warnings: all })] : lines;
  console.log(text.map(escaped).join('\n'));
}

export function printLine(line: string): void {
  console.log(escaped(line));
}

export function printError(line: string): void {
  console.error(escaped(line));
}

/** Gives a function that prints its first line, and then at most one a second. */
export function progressPrinter(): (line: string) => void {
  let printedAt = -Infinity;
  return (line) => {
    if (performance.now() - printedAt < PROGRESS_INTERVAL) return;
    printedAt = performance.now();
    printError(line);
  };
}

/** A name to be shown. A server's address may have been typed in its place. */
export function masked(name: string): string {
  return name.replace(SECRET, '***');
}

/** Unlike `JSON.stringify`, this leaves a default key's own quotes as they must be typed. */
export function quoted(name: string): string {
  return `'${masked(name)}'`;
}

export function inScope(scope: string | undefined): string {
  return scope === undefined ? '' : ` in the scope ${quoted(scope)}`;
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

/** In its two largest units: the one of `ms` would show 89 minutes as an hour. */
export function duration(time: number): string {
  const index = UNITS.findIndex(([, size]) => time >= size);
  if (index === -1) return `${Number(time.toFixed(time < 10 ? 1 : 0))}ms`;
  return UNITS.slice(index, index + 2)
    .map(([unit, size], place) => `${Math.floor((place === 0 ? time : time % UNITS[index]![1]) / size)}${unit}`)
    .join(' ');
}

/** The rows under the names of their fields. A column that has nothing in it is left out. */
export function table(rows: readonly Record<string, string | undefined>[]): string[] {
  const columns = Object.keys(rows[0] ?? {})
    .filter((head) => rows.some((row) => row[head] !== undefined))
    .map((head) => [head, ...rows.map((row) => row[head] ?? '-')]);
  const widths = columns.map((cells) => Math.min(Math.max(...cells.map(({ length }) => length)), MAX_COLUMN_WIDTH));
  const lineOf = (row: number): string =>
    columns.map((cells, column) => cells[row]!.padEnd(widths[column]!)).join('  ');
  return Array.from({ length: rows.length + 1 }, (_, row) => lineOf(row).trimEnd());
}

/** JSON's own escapes, so that a line of JSON still means the same. */
function escaped(line: string): string {
  const escapeUnit = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return line.replace(UNPRINTABLE, (character) => character.split('').map(escapeUnit).join(''));
}
