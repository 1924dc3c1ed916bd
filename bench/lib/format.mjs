const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });

export const figure = (number) => threeDigits.format(number);
export const count = (number) => number.toLocaleString('en-US');
export const millis = (ms) => `${figure(ms)} ms`;
export const micros = (us) => `${figure(us)} µs`;

export function bytes(size) {
  if (size >= 1e6) return `${figure(size / 1e6)} MB`;
  return size >= 1e3 ? `${figure(size / 1e3)} KB` : `${figure(size)} B`;
}

export const ratio = ({ median, low, high }) => `${figure(median)}× (${figure(low)} to ${figure(high)})`;

/** A Markdown table whose columns line up as plain text too. The first row is its head. */
export function table(rows) {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => row[column].length)));
  const line = (row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`;
  return [rows[0], widths.map((width) => '-'.repeat(width)), ...rows.slice(1)].map(line).join('\n');
}
