// `npm run test:lab-outage`. It keeps every core busy for half a minute, so `npm test` leaves it out.
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser } from 'playwright-core';
import { endChild, spawnOwned } from '../../scripts/lib/child.mjs';
import { launchChromium, visitorOf } from './browser.js';
import { Lab } from './lab.js';

const OUTAGE_MS = 20_000;
const SPINNERS_PER_CORE = 3;

let lab: Lab;
let browser: Browser;
let spinners: ReturnType<typeof spawnOwned>[] = [];

afterAll(async () => {
  lab?.kill();
  await Promise.all([browser?.close(), ...spinners.map((spinner) => endChild(spinner))]);
});

it('G6: has no error on either route while Redis is stopped for 20 s, on PGlite and a busy machine', async () => {
  lab = new Lab({}, undefined, []);
  browser = await launchChromium();
  const page = await browser.newPage();
  const { button, charted, mark, pick } = visitorOf(() => page);
  await lab.ready();
  await page.goto(lab.url);
  await pick('@Cached');
  await mark('@Cached');
  const before = await charted();
  spinners = Array.from({ length: SPINNERS_PER_CORE * availableParallelism() }, () =>
    spawnOwned('sh', ['-c', 'while :; do :; done'], { stdio: 'ignore' }),
  );

  await button('Stop Redis').click();
  await mark('Redis stopped');
  await sleep(OUTAGE_MS);
  await button('Start Redis').click();
  await mark('Redis back');

  const after = await charted();
  expect(after).toMatchObject({ errors: before.errors, cheapErrors: before.cheapErrors, lost: 0 });
  // Each of the four replicas has loaded for itself, at least once in each ttl of 5 s.
  expect(after.queries! - before.queries!).toBeGreaterThanOrEqual(12);
}, 300_000);
