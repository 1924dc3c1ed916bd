import { existsSync } from 'node:fs';
import { join, posix } from 'node:path';
import { projectRoot } from '../../scripts/lib/programs.mjs';
import { PAGES, proseOf } from './pages.js';

/** Where a page's relative links and images point, from the project's root. */
function linksOf(page: string) {
  return Array.from(proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g), ([, path, anchor]) => ({
    path: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  }));
}

/** As GitHub makes them from headings. */
function anchorsOf(page: string) {
  return Array.from(proseOf(page).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

it.each(PAGES)('every relative link in %s leads to a file, and to a heading if it names one', (page) => {
  const broken = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(join(projectRoot, path)) || (anchor && !anchorsOf(path).includes(anchor)),
  );

  expect(broken).toEqual([]);
});

it('the README links to every other page', () => {
  const linked = linksOf('README.md').map(({ path }) => path);

  expect(PAGES.filter((page) => !linked.includes(page))).toEqual(['README.md']);
});
