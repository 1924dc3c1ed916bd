import { jest } from '@jest/globals';
import type { Browser, Page } from 'playwright-core';
import { until } from '../support/gate.js';
import { serversAmong, untilEnded } from '../support/program.js';
import { collisions, launchChromium, visitorOf } from './browser.js';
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
  // The lab can't prepare its tables until the first test lets it.
  await database.hold();
  lab = new Lab({ DATABASE_URL: database.url });
  browser = await launchChromium();
  const context = await browser.newContext({ viewport: LAPTOP });
  context.setDefaultTimeout(PATIENCE_MS);
  context.on('weberror', (thrown) => problems.push(thrown.error().message));
  context.on('console', (message) => message.type() === 'error' && problems.push(message.text()));
  context.on('request', (sent) => {
    if (!sent.url().startsWith(lab.url)) problems.push(`Asked for ${sent.url()}`);
    if (sent.method() === 'POST') posts.push(sent.url().slice(lab.url.length));
  });
  page = await context.newPage();
  await lab.listening();
  await page.goto(lab.url);
});

beforeEach(() => void (posts.length = 0));
afterEach(() => expect(problems.splice(0)).toEqual([]));

afterAll(async () => {
  lab?.kill();
  await browser?.close();
});

const { boxesOf, button, charted, mark, pick, processes, row, slider, steadyUnder, strategy } = visitorOf(() => page);
const sum = (samples: any[], field: string) => samples.reduce((total, sample) => total + sample[field], 0);

/** Resolves to the time of a sample that began after this call. */
async function nextSample(): Promise<number> {
  const { time } = (await lab.state()).samples.at(-1);
  return (await lab.stateWhere(({ samples }) => samples.at(-2).time > time)).samples.at(-1).time;
}

it('says that the lab is starting, and then needs no reload', async () => {
  await page.getByRole('status').getByText('Starting 2 replicas').waitFor();
  expect([await processes(), await page.innerText('#problem')]).toEqual([['Lab starting'], '']);

  await database.release();

  await steadyUnder('Plain cache-aside');
  expect(await processes()).toEqual(['Replica 1', 'Replica 2', 'Redis']);
});

it('opens on plain cache-aside, with what a stampede is, what to try first, its words, and the burst in view', async () => {
  expect(await strategy('Plain cache-aside').isChecked()).toBe(true);
  expect(await page.innerText('body > header')).toMatch(/A stampede: .* Try this first: /);
  expect(await page.locator('.slider small').count()).toBe(await page.getByRole('slider').count());
  expect(await page.innerText('#words')).toMatch(/^p99 is the time .* The cheap route reads /);
  for (const { bottom } of await boxesOf('[value="burst"], #words')) expect(bottom).toBeLessThan(LAPTOP.height);
  await page.locator('#latency .u-series', { hasText: /page p99\d+/ }).waitFor();
});

it('applies the strategy and the sliders that it uses, and marks each change on the chart', async () => {
  expect(await slider('beta').isDisabled()).toBe(true);

  await strategy('All together').check();
  await slider('ttl').fill('30000');
  await slider('beta').fill('0.5');
  await slider('jitter').fill('0');

  const { trial } = await lab.stateWhere(({ trial }) => trial.jitter === 0);
  expect(trial).toEqual({ strategy: 'all', ttl: 30_000, beta: 0.5, jitter: 0 });
  for (const change of ['ttl 30 s', 'beta 0.5', 'jitter 0%']) await mark(change);
});

it('tries a lost request again, and does not say that the lab has stopped', async () => {
  await page.route('**/trial', (route) => route.abort(), { times: 1 });

  await strategy('Lock').check();

  await page.getByRole('status').getByText('Trying again').waitFor();
  expect(await page.innerText('#problem')).toBe('');
  await steadyUnder('Lock');
  expect(posts).toEqual(['/trial', '/trial']);
  expect(problems.splice(0)).toEqual([expect.stringContaining('ERR_FAILED')]);
});

it('makes one change and one query of a held arrow key, and loses no step', async () => {
  const since = await nextSample();
  posts.length = 0;

  await slider('ttl').focus();
  // The page polls between the steps, as it does in the pause before a key repeats.
  for (let step = 0; step < 6; step++) {
    await page.keyboard.down('ArrowLeft');
    if (step === 0) for (let poll = 0; poll < 2; poll++) await page.waitForResponse(/state/);
  }
  await page.keyboard.up('ArrowLeft');

  await lab.stateWhere(({ trial, traffic }) => trial.ttl === 24_000 && traffic === 'steady');
  await nextSample();
  expect(posts).toEqual(['/trial']);
  expect(sum((await lab.state(since)).samples, 'queries')).toBe(1);
  await slider('ttl').fill('30000');
});

it("shows a burst's progress, and counts its errors as the chart does, under its own strategy, at 640 px", async () => {
  await page.setViewportSize({ width: 640, height: 800 });
  await pick('Plain cache-aside');
  await database.hold();

  await button('fire a burst').click();
  await until(async () => (await database.heldQueries()) === 20, PATIENCE_MS);
  await strategy('Lock').check();
  await page
    .getByRole('cell', { name: /^[1-9]\d+ of 500 answered/ })
    .getByRole('progressbar')
    .waitFor();
  await lab.stateWhere(({ trial, samples }) => trial.strategy === 'lock' && sum(samples, 'cheapErrors') > 0);
  await database.release();
  await steadyUnder('Lock');
  await page.locator('#timeline .lock ~ .cache-aside ~ .lock').waitFor();

  const { errors, cheapErrors } = await row(1);
  expect(Math.min(errors, cheapErrors)).toBeGreaterThan(0);
  expect(await charted()).toMatchObject({ errors, cheapErrors });
  const underLock = (await lab.state()).samples.filter(({ strategy }: any) => strategy === 'lock');
  expect(sum(underLock, 'errors') + sum(underLock, 'cheapErrors')).toBe(0);
  const marks = await boxesOf('#timeline .period, #timeline .event:last-child');
  const { text, left } = marks.pop();
  expect([text, marks.findLast((period) => period.left <= left + 1).text]).toEqual(['burst 1', 'Plain cache-aside']);
  expect(collisions(await boxesOf('#timeline span'))).toEqual([]);
  await page.setViewportSize(LAPTOP);
});

it('says what a burst waits for behind earlier requests', async () => {
  await database.hold('news_articles');
  await until(async () => (await database.heldQueries()) > 0, PATIENCE_MS);

  await button('fire a burst').click();

  await page.getByRole('cell', { name: /^Waiting for earlier requests: [1-9]\d* left/ }).waitFor();
  await database.release();
  await row(2);
});

it("G1: keeps each burst's row and settings, with one query under Lock and @Cached, however short the ttl", async () => {
  await strategy('@Cached').check();
  await slider('ttl').fill('1000');
  await button('fire a burst').click();
  await row(3);

  await page.reload();

  expect((await row(1)).name).toBe('1. Plain cache-aside ttl 30 s');
  expect((await row(1)).queries).toBeGreaterThanOrEqual(20);
  expect(await row(2)).toMatchObject({ name: '2. Lock ttl 30 s, jitter 0%', queries: 1, errors: 0 });
  expect(await row(3)).toMatchObject({ name: '3. @Cached ttl 1 s (burst: 15 s)', queries: 1, errors: 0 });
  expect(await page.locator('output').allInnerTexts()).toEqual(['1 s', 'default', 'default']);
  await lab.configure({});
});

it('G6: without Redis, a burst makes one query on each replica; Enter stops it and keeps the focus', async () => {
  await button('Stop Redis').press('Enter');
  await page.locator('button:focus[aria-disabled="false"]', { hasText: 'Start Redis' }).waitFor();
  expect(await processes()).toContain('Redis down');
  expect(serversAmong(lab.descendants())).not.toContain('redis-server');

  await button('fire a burst').dblclick({ delay: 50 });

  expect(await row(4)).toMatchObject({ name: expect.stringMatching(/ Redis down$/), queries: 2, errors: 0 });
  expect(posts).toEqual(['/actions/stop-redis', '/actions/burst']);
});

it('takes a slow double click for one action, though the button has changed under it', async () => {
  await button('Start Redis').click();
  await page.locator('button[aria-disabled="false"]', { hasText: 'Stop Redis' }).waitFor();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await nextSample();

  expect(posts).toEqual(['/actions/start-redis']);
  expect(await processes()).toContain('Redis');
});

it('kills one replica in mid-burst, labels the requests lost with it, and restarts it', async () => {
  const before = lab.replicaPids();
  await lab.configure({ ttl: 29_000 });
  await database.hold();
  await button('fire a burst').click();
  await until(async () => (await database.heldQueries()) > 0, PATIENCE_MS);

  await button('Kill a replica').dblclick({ delay: 50 });
  await page.getByText(/^Replica \d restarting$/).waitFor();
  await database.release();

  const name = expect.stringMatching(/replica \d killed.*, \d+ requests lost with the replica$/);
  expect(await row(5)).toMatchObject({ name, errors: 0 });
  await mark(/replica \d back/);
  expect(lab.replicaPids().filter((pid) => before.includes(pid))).toHaveLength(1);
  expect(posts).toEqual(['/actions/burst', '/actions/kill-replica']);
});

it('restarts a replica that dies by itself', async () => {
  process.kill(lab.replicaPids()[0]!, 'SIGKILL');

  await page.getByText(/^Replica \d restarting$/).waitFor();
  await mark(/replica \d died.*replica \d back/);
  expect(await processes()).toEqual(['Replica 1', 'Replica 2', 'Redis']);
  expect(lab.replicaPids()).toHaveLength(2);
});

it('G11: flushes Redis at peak, and charts the limit on loads and their queue', async () => {
  await button('Flush Redis at peak').click();

  await lab.stateWhere(({ samples }) => samples.some(({ loadsQueued }: any) => loadsQueued > 0));
  await page.locator('#admission .u-series', { hasText: /limit[1-9]/ }).waitFor();
  await mark('Redis flushed');
  const { name, queries } = await row(6);
  expect([name, queries > 100]).toEqual(['6. Lock articles, ttl 10 min Redis flushed', true]);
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
  const tabs = await Promise.all(Array.from({ length: 5 }, () => page.context().newPage()));
  // A headless browser hides no tab, and would draw the charts of all six.
  for (const tab of tabs) await tab.addInitScript(`Object.defineProperty(document, 'hidden', { value: true })`);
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

it('leaves no process behind on Ctrl-C, and the page says so in view, clear of its title, and turns its controls off', async () => {
  await page.setViewportSize(LAPTOP);
  const started = lab.descendants();

  lab.pressCtrlC();

  expect(serversAmong(started)).toHaveLength(3);
  await untilEnded(started);
  await page.getByRole('alert').getByText('The lab has stopped').waitFor();
  await page.locator('h1').scrollIntoViewIfNeeded();
  expect(await boxesOf('#problem')).toMatchObject([{ bottom: LAPTOP.height }]);
  expect(collisions(await boxesOf('#problem, h1'))).toEqual([]);
  expect(await page.locator('input:enabled, button:enabled').count()).toBe(0);
  expect(await processes()).toEqual(['Lab down']);
  await button('fire a burst').click({ force: true });
  await page.close();
  expect(problems.splice(0).filter((problem) => !problem.includes('net::ERR_'))).toEqual([]);
});
