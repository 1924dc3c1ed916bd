// The page's one loop: send what the user has changed, fetch the lab's state, show it.
import { showBursts } from './bursts.js';
import { drawCharts, WINDOW_MS } from './charts.js';
import { disableControls, showControls, takeRequests, untilUsed } from './controls.js';
import { $, element, formatCount, setText, strategyName } from './format.js';

const POLL_MS = 500;
const SILENCE_LIMIT_MS = 15_000;
/** So many failures in a row mean that the lab has stopped. */
const MAX_FAILURES = 4;
const CONFLICT = 409;

let samples = [];
let refusal = '';
/** What the user has asked for, until the lab has answered it. */
let unsent = [];

for (let failures = 0; ; await untilUsed(POLL_MS)) {
  const state = await exchange().catch(() => undefined);
  failures = state ? 0 : failures + 1;
  if (state?.starting) showStarting(state.starting);
  else if (state) show(state);
  else if (failures < MAX_FAILURES) setText($('#traffic'), 'No answer from the lab. Trying again…');
  else showStopped();
}

async function exchange() {
  for (unsent.push(...takeRequests()); unsent.length > 0; unsent.shift()) {
    const [{ path, body }] = unsent;
    const headers = { 'content-type': 'application/json' };
    const response = await call(path, { method: 'POST', headers, body: JSON.stringify(body) });
    // A conflict means that the same has just been done: by another tab, or by a try whose answer was lost.
    refusal = response.ok || response.status === CONFLICT ? '' : `Refused: ${(await response.json()).message}`;
  }
  const response = await call(`state?since=${samples.at(-1)?.time ?? 0}`);
  return response.ok ? response.json() : undefined;
}

function call(path, options) {
  return fetch(path, { ...options, signal: AbortSignal.timeout(SILENCE_LIMIT_MS) });
}

function show(state) {
  const { replicas, store, bursts, burstSize, progress, traffic } = state;
  samples = [...samples, ...state.samples].filter(({ time }, _, all) => time >= all.at(-1).time - WINDOW_MS);
  setText($('#problem'), refusal);
  setText($('#traffic'), describeTraffic(state));
  // Apart from the status, which a screen reader would announce at each step.
  setText($('#pending'), traffic === 'paused' ? `${formatCount(progress.pending)} left` : '');
  setText($('#burst-size'), `${formatCount(burstSize)} requests at once, or a flush`);
  $('#processes').replaceChildren(
    ...replicas.map((isUp, index) => chip(`Replica ${index + 1}`, isUp ? 'up' : 'restarting')),
    chip(store.name, store.isUp ? 'up' : 'down'),
  );
  showControls(state);
  showBursts(bursts, progress);
  if (!document.hidden) drawCharts(samples);
}

function showStarting(step) {
  showNoSite('starting', `${step}…`, '');
}

function showStopped() {
  unsent = [];
  showNoSite(
    'down',
    '',
    'The lab has stopped. Start it again with "npm run lab", and open the address that it prints.',
  );
}

function showNoSite(condition, status, problem) {
  setText($('#problem'), problem);
  setText($('#traffic'), status);
  setText($('#pending'), '');
  $('#processes').replaceChildren(chip('Lab', condition));
  disableControls();
}

function describeTraffic({ traffic, strategyInForce, requestsPerSecond, peakPerSecond }) {
  const name = strategyName(strategyInForce);
  return {
    steady: `Now: ${requestsPerSecond} requests a second under ${name}`,
    paused: `Now: waiting for the last answers under ${name}…`,
    burst: `Now: a burst under ${name}…`,
    flush: `Now: ${peakPerSecond} articles a second under ${name}…`,
  }[traffic];
}

function chip(name, condition) {
  return element('li', condition, condition === 'up' ? name : `${name} ${condition}`);
}
