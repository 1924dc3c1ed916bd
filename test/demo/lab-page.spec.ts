import { jest } from '@jest/globals';
import { type Browser, chromium, type Locator, type Page } from 'playwright-core';
import { findChromium } from '../../scripts/lib/programs.mjs';
import { until } from '../support/gate.js';
import { serversAmong, untilEnded } from '../support/program.js';
import { Lab, PATIENCE_MS, TRIAL, useDatabase } from './lab.js';

jest.setTimeout(2 * PATIENCE_MS);

const LAPTOP = { width: 1366, height: 650 };

// One lab for the file, since it takes seconds to start. The tests follow one visit, in order.
const database = useDatabase();
let lab: Lab;
let browser: Browser;
let page: Page;
const problems: string[] = [];
const posts: string[] = [];

beforeAll(async () => {
  const executablePath = findChromium();
  if (!executablePath) throw new Error('Found no Chromium. "npm test" installs one, or set CHROMIUM to its path.');
  lab = new Lab({ DATABASE_URL: database.url });
  browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const context = await browser.newContext({ viewport: LAPTOP });
  context.setDefaultTimeout(PATIENCE_MS);
  context.on('weberror', (thrown) => problems.push(thrown.error().message));
  context.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  context.on('request', (sent) => {
    if (!sent.url().startsWith(lab.url)) problems.push(`Asked for ${sent.url()}`);
    if (sent.method() === 'POST') posts.push(sent.url().slice(lab.url.length));
  });
  page = await context.newPage();
  await lab.ready();
  await page.goto(lab.url);
});

beforeEach(() => void (posts.length = 0));
afterEach(() => expect(problems.splice(0)).toEqual([]));

afterAll(async () => {
  lab?.kill();
  await browser?.close();
});

const button = (name: string) => page.getByRole('button', { name });
const slider = (name: string) => page.getByRole('slider', { name });
const strategy = (name: string) => page.getByRole('radio', { name: new RegExp(`^${name}`) });
const steadyUnder = (name: string) => page.getByText(`requests a second under ${name}`).waitFor();
const downProcesses = () => page.locator('#processes .down').allInnerTexts();
const boxOf = async (locator: Locator) => (await locator.boundingBox())!;
const sum = (samples: any[], field: string) => samples.reduce((total, sample) => total + sample[field], 0);

async function pick(name: string): Promise<void> {
  await strategy(name).check();
  await steadyUnder(name);
}

/** The cells of a burst's row, once it has its figures. */
async function row(number: number): Promise<string[]> {
  const found = page.getByRole('row', { name: new RegExp(`^${number}\\. .* m?s$`) });
  await found.waitFor();
  return (await found.locator('th, td').allInnerTexts()).map((text) => text.trim());
}

/** Resolves to the time of a sample that began after this call. */
async function nextSample(): Promise<number> {
  const { time } = (await lab.state()).samples.at(-1);
  return (await lab.stateWhere(({ samples }) => samples.at(-2).time > time)).samples.at(-1).time;
}

/** Read in one go, since the timeline is made anew for each sample. */
function boxesOf(selector: string): Promise<any[]> {
  return page.evaluate(
    (selector) =>
      [...document.querySelectorAll(selector)].map((node) => ({
        text: node.textContent,
        ...node.getBoundingClientRect().toJSON(),
      })),
    selector,
  );
}

const overlap = (a: any, b: any) =>
  a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 1 && b.top < a.bottom - 1;
const collisions = (boxes: any[]) =>
  boxes.flatMap((a, index) => boxes.slice(0, index).flatMap((b) => (overlap(a, b) ? `${a.text} / ${b.text}` : [])));

it('opens on plain cache-aside, with what a stampede is, what to try first, and the burst in view', async () => {
  await steadyUnder('Plain cache-aside');

  expect(await strategy('Plain cache-aside').isChecked()).toBe(true);
  expect(await page.innerText('body > header')).toMatch(/A stampede: .* Try this first: /);
  expect(await page.locator('.slider small').count()).toBe(await page.getByRole('slider').count());
  const { y, height } = await boxOf(button('fire a burst'));
  expect(y + height).toBeLessThan(LAPTOP.height);
  await page.locator('#latency .u-series', { hasText: /page p99\d+/ }).waitFor();
});

it('applies the strategy and the sliders that it uses', async () => {
  expect(await slider('beta').isDisabled()).toBe(true);

  await strategy('All together').check();
  await slider('ttl').fill('30000');
  await slider('beta').fill('0.5');
  await slider('jitter').fill('0');

  const { trial } = await lab.stateWhere(({ trial }) => trial.jitter === 0);
  expect(trial).toEqual({ strategy: 'all', ttl: 30_000, beta: 0.5, jitter: 0 });
});

it('makes one change and one query of a held arrow key, and loses no step', async () => {
  await pick('Lock');
  const since = await nextSample();
  posts.length = 0;

  await slider('ttl').focus();
  // The page polls between the steps, as it does in the pause before a key repeats.
  for (let step = 0; step < 6; step++) {
    await page.keyboard.down('ArrowLeft');
    if (step % 3 === 0) for (let poll = 0; poll < 2; poll++) await page.waitForResponse(/state/);
  }
  await page.keyboard.up('ArrowLeft');

  await lab.stateWhere(({ trial, traffic }) => trial.ttl === 24_000 && traffic === 'steady');
  await nextSample();
  expect(posts).toEqual(['/trial']);
  expect(sum((await lab.state(since)).samples, 'queries')).toBe(1);
  await slider('ttl').fill('30000');
});

it("keeps a burst's errors under its strategy through a switch to Lock, and names it at 640 px", async () => {
  await page.setViewportSize({ width: 640, height: 800 });
  await pick('Plain cache-aside');
  await database.hold();

  await button('fire a burst').click();
  await until(async () => (await database.heldQueries()) === 40, PATIENCE_MS);
  await strategy('Lock').check();
  await lab.stateWhere(({ trial, samples }) => trial.strategy === 'lock' && sum(samples, 'errors') > 100);
  await database.release();
  await steadyUnder('Lock');
  await nextSample();

  const { samples, bursts } = await lab.state();
  const errorsUnder = (name: string) =>
    sum(
      samples.filter(({ strategy }: any) => strategy === name),
      'errors',
    );
  expect(bursts[0].result.errors).toBeGreaterThan(0);
  expect(errorsUnder('cache-aside')).toBeGreaterThanOrEqual(bursts[0].result.errors);
  expect(errorsUnder('lock')).toBe(0);

  await page.waitForResponse(/state/);
  const marks = await boxesOf('#timeline div');
  const periods = marks.filter(({ text }) => text !== 'burst 1');
  const { left } = marks.find(({ text }) => text === 'burst 1');
  expect(periods.slice(-3).map(({ text }) => text)).toEqual(['Lock', 'Plain cache-aside', 'Lock']);
  expect(periods.findLast((period) => period.left <= left + 1).text).toBe('Plain cache-aside');
  expect(collisions(await boxesOf('#timeline span'))).toEqual([]);
  await page.setViewportSize(LAPTOP);
});

it("G1: keeps each burst's row, with one query under Lock and under @Cached, however short the ttl", async () => {
  await button('fire a burst').click();
  await row(2);
  await strategy('@Cached').check();
  await slider('ttl').fill('1000');
  await button('fire a burst').click();
  await row(3);

  await page.reload();

  const [name, queries, errors] = await row(1);
  expect([name, Number(queries) >= 40, errors]).toEqual([
    '1. Plain cache-aside',
    true,
    expect.stringMatching(/^[1-9]/),
  ]);
  expect((await row(2)).slice(0, 3)).toEqual(['2. Lock', '1', '0']);
  expect((await row(3)).slice(0, 3)).toEqual(['3. @Cached', '1', '0']);
  expect(await page.locator('output').allInnerTexts()).toEqual(['1 s', 'default', 'default']);
  await lab.configure({});
});

it('G6: without Redis, a burst makes one query on each replica; Enter stops it and keeps the focus', async () => {
  await button('Stop Redis').press('Enter');
  await page.locator('button:focus[aria-disabled="false"]', { hasText: 'Start Redis' }).waitFor();
  expect(await downProcesses()).toEqual(['Redis down']);
  expect(serversAmong(lab.descendants())).not.toContain('redis-server');

  await button('fire a burst').dblclick({ delay: 50 });

  expect((await row(4)).slice(0, 3)).toEqual(['4. Lock Redis down', '4', '0']);
  expect(posts).toEqual(['/actions/stop-redis', '/actions/burst']);
});

it('takes a slow double click for one action, though the button has changed under it', async () => {
  await button('Start Redis').click();
  await page.locator('button[aria-disabled="false"]', { hasText: 'Stop Redis' }).waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await nextSample();

  expect(posts).toEqual(['/actions/start-redis']);
  expect(await downProcesses()).toEqual([]);
});

it('kills one replica in mid-burst, labels the requests lost with it, and marks its return', async () => {
  const replicas = () => lab.descendants().flatMap(({ command, pid }) => (command.endsWith('replica.js') ? pid : []));
  const before = replicas();
  await lab.configure({ ttl: 29_000 });
  await database.hold();
  await button('fire a burst').click();
  await until(async () => (await database.heldQueries()) > 0, PATIENCE_MS);

  await button('Kill a replica').dblclick({ delay: 50 });
  await page.getByText(/^Replica \d down$/).waitFor();
  await database.release();

  const [name, , errors] = await row(5);
  expect([name, errors]).toEqual([
    expect.stringMatching(/replica \d killed.*, \d+ requests lost with the replica$/),
    '0',
  ]);
  await page.locator('#timeline', { hasText: /replica \d back/ }).waitFor();
  expect(
    replicas()
      .map((pid) => before.includes(pid))
      .sort(),
  ).toEqual([false, true, true, true]);
  expect(posts).toEqual(['/actions/burst', '/actions/kill-replica']);
});

it('G11: flushes Redis at peak, and charts the limit on loads and their queue', async () => {
  await button('Flush Redis at peak').click();

  await lab.stateWhere(({ samples }) => samples.some(({ loadsQueued }: any) => loadsQueued > 0));
  await page.locator('#admission .u-series', { hasText: /limit[1-9]/ }).waitFor();
  await page.locator('#timeline', { hasText: 'Redis flushed' }).waitFor();
  const [name, queries] = await row(6);
  expect([name, queries]).toEqual(['6. Lock Redis flushed', expect.stringMatching(/^[\d,]{3,}$/)]);
  expect(posts).toEqual(['/actions/flush-redis']);
});

it.each([375, 640, 901, 1024, 1280])('keeps titles, legends and names clear of each other at %i px', async (width) => {
  await page.setViewportSize({ width, height: 800 });
  await page.waitForResponse(/state/);

  const boxes = await boxesOf('h2, #traffic, .u-legend, .plot, #timeline span');

  expect(collisions(boxes)).toEqual([]);
  expect(boxes.filter(({ left, right }) => left < 0 || right > width)).toEqual([]);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBeLessThanOrEqual(width);
});

it('goes back to what runs when a setting is refused, and says why', async () => {
  await slider('ttl').evaluate((input: any) => (input.max = 99_000));

  await slider('ttl').fill('99000');

  await page.getByRole('alert').getByText('ttl must not be greater than 30000').waitFor();
  expect(await slider('ttl').inputValue()).toBe('29000');
  expect(problems.splice(0)).toEqual([expect.stringContaining('400')]);
});

it('works with six tabs open, which all show what runs', async () => {
  const tabs: Page[] = [];
  while (tabs.length < 5) tabs.push(await page.context().newPage());
  await Promise.all(tabs.map((tab) => tab.goto(lab.url)));
  for (const tab of tabs) await tab.getByText('under Lock').waitFor();

  await pick('XFetch');

  for (const tab of tabs) await tab.locator('[value="xfetch"]:checked').waitFor();
  await Promise.all(tabs.map((tab) => tab.close()));
});

it('listens on loopback, and refuses other sites and bad settings', async () => {
  const { hostname, port } = new URL(lab.url);
  const other = `other.example:${port}`;
  expect(hostname).toBe('127.0.0.1');

  expect(await lab.post('/actions/stop-redis', {}, { origin: 'https://other.example' })).toBe(403);
  expect(await lab.post('/actions/stop-redis', {}, { origin: 'null' })).toBe(403);
  expect(await lab.post('/trial', TRIAL, { host: other, origin: `http://${other}` })).toBe(403);
  expect(await lab.post('/trial', { ...TRIAL, ttl: 0 })).toBe(400);
  expect(await lab.post('/actions/unplug')).toBe(400);
  expect(await lab.post('/actions/start-redis')).toBe(409);
  expect(await lab.post('/trial', TRIAL, { origin: lab.url })).toBe(202);
});

it('leaves no process behind on Ctrl-C, and the page says so in view and turns its controls off', async () => {
  await page.setViewportSize(LAPTOP);
  await page.locator('#latency').scrollIntoViewIfNeeded();
  const processes = lab.descendants();

  lab.pressCtrlC();

  expect(serversAmong(processes)).toHaveLength(5);
  await untilEnded(processes);
  expect(await boxOf(page.getByText('The lab has stopped'))).toMatchObject({ y: 0 });
  expect(await page.locator('input:enabled, button:enabled').count()).toBe(0);
  expect(await page.locator('#processes li').allInnerTexts()).toEqual(['Lab down']);
  await button('fire a burst').click({ force: true });
  await page.close();
  expect(problems.splice(0).filter((problem) => !problem.includes('net::ERR_'))).toEqual([]);
});
