// The page's one loop: send what the user has changed, fetch the lab's state, show it.
import { showBursts } from './bursts.js';
import { drawCharts, WINDOW_MS } from './charts.js';
import { disableControls, showControls, takeRequests, untilUsed } from './controls.js';
import { $, element, formatCount, setText, strategyName } from './format.js';

const POLL_MS = 500;
const SILENCE_LIMIT_MS = 15_000;
const CONFLICT = 409;

let samples = [];
let refusal = '';

for (;;) {
  const state = await exchange().catch(() => undefined);
  if (state) show(state);
  else showStopped();
  await untilUsed(POLL_MS);
}

async function exchange() {
  for (const { path, body } of takeRequests()) {
    const headers = { 'content-type': 'application/json' };
    const response = await call(path, { method: 'POST', headers, body: JSON.stringify(body) });
    // A conflict means that another tab has just done the same.
    refusal = response.ok || response.status === CONFLICT ? '' : `Refused: ${(await response.json()).message}`;
  }
  const response = await call(`state?since=${samples.at(-1)?.time ?? 0}`);
  return response.ok ? response.json() : undefined;
}

function call(path, options) {
  return fetch(path, { ...options, signal: AbortSignal.timeout(SILENCE_LIMIT_MS) });
}

function show(state) {
  const { replicas, store, bursts, burstSize } = state;
  samples = [...samples, ...state.samples].filter(({ time }, _, all) => time >= all.at(-1).time - WINDOW_MS);
  setText($('#problem'), refusal);
  setText($('#traffic'), describeTraffic(state));
  setText($('#burst-size'), `${formatCount(burstSize)} requests at once, or a flush`);
  $('#processes').replaceChildren(
    ...replicas.map((isUp, index) => chip(`Replica ${index + 1}`, isUp)),
    chip(store.name, store.isUp),
  );
  showControls(state);
  showBursts(bursts);
  if (!document.hidden) drawCharts(samples);
}

function showStopped() {
  setText(
    $('#problem'),
    'The lab has stopped. Start it again with "npm run lab", and open the address that it prints.',
  );
  setText($('#traffic'), '');
  $('#processes').replaceChildren(chip('Lab', false));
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

function chip(name, isUp) {
  return isUp ? element('li', '', name) : element('li', 'down', `${name} down`);
}
