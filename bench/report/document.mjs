import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { format, resolveConfig } from 'prettier';
import { table } from '../lib/format.mjs';
import { targetTable } from '../lib/targets.mjs';
import { drawChart } from './chart.mjs';

const DOCUMENT = new URL('../../docs/benchmarks.md', import.meta.url);
const CHART = new URL('../../docs/benchmarks.svg', import.meta.url);
// The table of targets and the chart span sections, so a run of some sections needs what the others last gave.
const RECORD = new URL('last-run.json', import.meta.url);

const readRecord = () => (existsSync(RECORD) ? JSON.parse(readFileSync(RECORD, 'utf8')) : {});

/** The page names one machine and one set of versions for all its figures. */
export function checkSameSetup(setup) {
  if (isDeepStrictEqual(setup, readRecord().setup)) return;
  throw new Error('The other figures come from another machine or other versions. Use --write with no section named.');
}

/** Rewrites the blocks that `results` hold, the table of targets and the chart. The prose stays. */
export async function writeDocument({ setup, results, partial }) {
  const sections = partial ? readRecord().sections : {};
  const blocks = { setup: table(setup) };
  for (const [name, { blocks: ownBlocks, ...spanning }] of Object.entries(results)) {
    Object.assign(blocks, ownBlocks);
    sections[name] = spanning;
  }
  blocks.targets = targetTable(Object.values(sections).flatMap(({ targets }) => targets ?? []));

  writeFileSync(DOCUMENT, Object.entries(blocks).reduce(replaceBlock, readFileSync(DOCUMENT, 'utf8')));
  writeFileSync(CHART, drawChart(Object.values(sections).flatMap(({ panel }) => panel ?? [])));
  const style = { ...(await resolveConfig(RECORD)), parser: 'json' };
  writeFileSync(RECORD, await format(JSON.stringify({ setup, sections }), style));
}

function replaceBlock(text, [name, content]) {
  const [opening, closing] = [`<!-- bench:${name} -->`, `<!-- /bench:${name} -->`];
  const [start, end] = [text.indexOf(opening), text.indexOf(closing)];
  if (start < 0 || end < start) throw new Error(`docs/benchmarks.md needs the markers ${opening} and ${closing}.`);
  return `${text.slice(0, start)}${opening}\n\n${content}\n\n${text.slice(end)}`;
}
