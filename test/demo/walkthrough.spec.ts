import { textOf } from '../docs/pages.js';
import { Program } from '../support/program.js';
import { figures } from './figures.js';

let walkthrough: Program;
afterEach(() => walkthrough.kill());

it('measures each step of docs/walkthrough.md, and finds what that page says', async () => {
  // What `npm run walkthrough` runs once it has built.
  walkthrough = new Program(['demo/walkthrough/main.mjs', '--short']);

  const exitCode = await walkthrough.exitCode;

  expect({ exitCode, output: walkthrough.output }).toMatchObject({ exitCode: 0 });
  const headings = textOf('docs/walkthrough.md')
    .replaceAll('`', '')
    .match(/(?<=^## )\d\. .*/gm);
  expect(walkthrough.output.match(/^\d\. .*/gm)).toEqual(headings);
  const [none, oneByOne, atOnce, cached, , flush, followed] = figures(walkthrough, 'database queries');
  expect({ none, oneByOne, cached, followed }).toEqual({ none: [6], oneByOne: [1], cached: [1], followed: [0, 2] });
  expect(atOnce![0]).toBeGreaterThan(1);
  expect(Math.min(...flush!)).toBeGreaterThan(10);
  // Whether an early refresh ends in time depends on the machine's speed.
  expect(figures(walkthrough, 'callers who waited')[0]![0]).toBeGreaterThan(0);
  expect(figures(walkthrough, 'old answers')).toEqual([[2, 0]]);
  expect(figures(walkthrough, 'wrong answers')[0]![0]).toBe(3);
  expect(figures(walkthrough, 'mismatches reported')[0]!.map(Math.sign)).toEqual([0, 1]);
}, 180_000);
