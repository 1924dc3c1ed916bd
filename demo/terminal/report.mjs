const LABEL_WIDTH = 24;
const COLUMN_WIDTH = 16;

export const formatCount = (count) => count.toLocaleString('en-US');
const formatMs = (ms) => `${formatCount(Math.round(ms))} ms`;
const formatErrors = ({ errors, lost, count }) => `${formatCount(errors + lost)} / ${formatCount(count)}`;

/** Each row's label, and its cell for a result of `measure`. */
export const ROWS = {
  queries: ['database queries', ({ queries }) => formatCount(queries)],
  errors: ['errors / requests', ({ page }) => formatErrors(page)],
  inTime: ['answered within 2 s', ({ page }) => `${Math.floor(100 * page.shareWithin(2000))}%`],
  p50: ['p50', ({ page }) => formatMs(page.percentile(50))],
  p99: ['p99', ({ page }) => formatMs(page.percentile(99))],
  cheapP99: ['cheap route: p99', ({ cheap }) => formatMs(cheap.percentile(99))],
  cheapErrors: ['cheap route: errors', ({ cheap }) => formatErrors(cheap)],
};

/** The results of one scenario, a column for each side. */
export function formatTable(results, rows = Object.values(ROWS)) {
  const line = (label, cell) =>
    `  ${label}`.padEnd(LABEL_WIDTH) + results.map((result) => cell(result).padStart(COLUMN_WIDTH)).join('');
  return [line('', ({ label }) => label), ...rows.map(([label, cell]) => line(label, cell))].join('\n');
}

/** Shows `describe()` while `work` runs: as a live line on a terminal, and once elsewhere. */
export async function withProgress(label, describe, work) {
  if (!process.stdout.isTTY) {
    console.log(`  running ${label}`);
    return work();
  }
  const show = (text) => process.stdout.write(`\r\x1b[K${text}`);
  const began = performance.now();
  const timer = setInterval(() => {
    show(`  running ${label}: ${((performance.now() - began) / 1000).toFixed(1)} s, ${describe()}`);
  }, 100);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    show('');
  }
}
