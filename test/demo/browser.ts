import { type Browser, chromium, type Page } from 'playwright-core';
import { findChromium } from '../../scripts/lib/programs.mjs';

export function launchChromium(): Promise<Browser> {
  const executablePath = findChromium();
  if (!executablePath) throw new Error('Found no Chromium. "npm test" installs one, or set CHROMIUM to its path.');
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** What a visitor does and sees on the lab's page. */
export function visitorOf(page: () => Page) {
  const strategy = (name: string) => page().getByRole('radio', { name: new RegExp(`^${name}`) });
  const steadyUnder = (name: string) => page().getByText(`requests a second under ${name}`).waitFor();
  return {
    strategy,
    steadyUnder,
    button: (name: string) => page().getByRole('button', { name }),
    slider: (name: string) => page().getByRole('slider', { name }),
    processes: () => page().locator('#processes li').allInnerTexts(),
    mark: (text: string | RegExp) => page().locator('#timeline', { hasText: text }).waitFor(),

    async pick(name: string): Promise<void> {
      await strategy(name).check();
      await steadyUnder(name);
    },

    /** A burst's row, once it has its figures. */
    async row(number: number) {
      const found = page().getByRole('row', { name: new RegExp(`^${number}\\. .* m?s$`) });
      await found.waitFor();
      const [name, queries, errors, , cheapErrors] = await found.locator('th, td').allInnerTexts();
      return {
        name: name!.trim(),
        queries: countIn(queries!),
        errors: countIn(errors!),
        cheapErrors: countIn(cheapErrors!),
      };
    },

    /** The legend of the first chart, which sums the last minute. */
    async charted() {
      const values = await page().locator('#queries .u-series:not(:first-child) .u-value').allInnerTexts();
      const [errors, cheapErrors, lost, queries] = values.map(countIn);
      return { errors, cheapErrors, lost, queries };
    },

    /** Read in one go, since the timeline is made anew for each sample. */
    boxesOf(selector: string): Promise<any[]> {
      return page().evaluate(
        (selector) =>
          [...document.querySelectorAll(selector)].map((node) => ({
            text: node.textContent,
            ...node.getBoundingClientRect().toJSON(),
          })),
        selector,
      );
    },
  };
}

/** The texts of each two boxes that overlap. */
export const collisions = (boxes: any[]) =>
  boxes.flatMap((a, index) => boxes.slice(0, index).flatMap((b) => (overlap(a, b) ? `${a.text} / ${b.text}` : [])));

const overlap = (a: any, b: any) =>
  a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;

const countIn = (text: string) => Number(text.replaceAll(',', ''));
