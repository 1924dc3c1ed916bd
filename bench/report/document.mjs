import { readFileSync, writeFileSync } from 'node:fs';

const DOCUMENT = new URL('../../docs/benchmarks.md', import.meta.url);
const BLOCK = /<!-- bench:([\w-]+) -->(.*?)<!-- \/bench:\1 -->/gs;

const readDocument = () => readFileSync(DOCUMENT, 'utf8');

/** The page names one machine and one set of versions, so a new `setup` needs all of its sections to be run. */
export function checkSameSetup(setup, sections) {
  const blocks = new Map(Array.from(readDocument().matchAll(BLOCK), ([, name, text]) => [name, text.trim()]));
  const published = [...blocks.keys()].filter((name) => name !== 'setup');
  if (blocks.get('setup') === setup || published.every((name) => sections.includes(name))) return;
  throw new Error(`The page's figures are of another machine or other versions. Name all of: ${published.join(' ')}`);
}

/** Rewrites those of `blocks` that the page has markers for, and gives their names. The prose stays. */
export function writeDocument(blocks) {
  const written = [];
  const text = readDocument().replace(BLOCK, (old, name) => {
    if (!Object.hasOwn(blocks, name)) return old;
    written.push(name);
    return `<!-- bench:${name} -->\n\n${blocks[name]}\n\n<!-- /bench:${name} -->`;
  });
  writeFileSync(DOCUMENT, text);
  return written;
}
