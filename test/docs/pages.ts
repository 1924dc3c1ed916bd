import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/lib/programs.mjs';

const CODE_BLOCK = /^```(\w*)\n(.*?)^```$/gms;

/** The examples of this page are parts of one file. Elsewhere each stands alone. */
export const TESTING_PAGE = 'docs/testing.md';

/** Paths from the project's root. */
export const PAGES = [
  'README.md',
  'CHANGELOG.md',
  'CONTRIBUTING.md',
  'bench/README.md',
  ...readdirSync(join(projectRoot, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];

export const textOf = (page: string) => readFileSync(join(projectRoot, page), 'utf8');

export const proseOf = (page: string) => textOf(page).replace(CODE_BLOCK, '');

/** A page's TypeScript, as source files in which each line has the number that it has on the page. */
export function examplesOf(page: string): string[] {
  const text = textOf(page);
  const sources: string[] = [];
  for (const { 1: language, 2: code, index } of text.matchAll(CODE_BLOCK)) {
    if (language !== 'ts' && language !== 'typescript') continue;
    const earlier = page === TESTING_PAGE ? (sources.pop() ?? '') : '';
    sources.push(earlier + '\n'.repeat(countLines(text.slice(0, index)) - countLines(earlier) + 1) + code);
  }
  return sources;
}

/** The file that an example names in its first line, by which the page's other examples import it. */
export const fileOf = (example: string) => /^\n*\/\/ src\/(\S+\.ts)\n/.exec(example)?.[1];

/** A folder that lasts for one test file. It is inside the project, where the package's name resolves to its build. */
export function useScratchFolder(): string {
  const parent = join(projectRoot, '.cache');
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, 'docs-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return folder;
}

const countLines = (text: string) => text.split('\n').length;
