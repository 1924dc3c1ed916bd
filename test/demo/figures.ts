import type { Program } from '../support/program.js';

/** For each row of that label in the tables that a program has printed, the first figure of each column. */
export function figures({ output }: Program, label: string): number[][] {
  const rows = output.split('\n').filter((line) => line.startsWith(`  ${label}  `));
  return rows.map((row) =>
    row
      .trim()
      .split(/ {2,}/)
      .slice(1)
      .map((cell) => parseInt(cell.replaceAll(',', ''))),
  );
}
