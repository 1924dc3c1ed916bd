import { $, setText } from './format.js';
import { SETTINGS } from './settings.js';

/** Steps of a slider that are closer than this make one change. */
const PAUSE_MS = 300;

const form = $('#controls');
const buttons = form.querySelectorAll('button');

/** What the user has asked for and the lab has not yet been told, in order. */
const requests = [];
/** When the form was last edited, until that edit is in `requests`. */
let editedAt;
/** Whether a key or a pointer is down, so that more steps may follow. */
let isHeld = false;
let wake = () => {};

for (const type of ['keydown', 'pointerdown']) addEventListener(type, () => (isHeld = true));
for (const type of ['keyup', 'pointerup', 'pointercancel', 'blur']) addEventListener(type, () => (isHeld = false));

form.addEventListener('input', () => {
  editedAt = performance.now();
  showSliders();
});

for (const button of buttons) {
  button.addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && event.preventDefault());
  button.addEventListener('click', ({ detail: clicks }) => {
    if (clicks > 1 || button.ariaDisabled === 'true') return;
    button.ariaDisabled = 'true';
    // A burst is fired under the strategy that the form shows.
    endEdit();
    requests.push({ path: `actions/${button.value}`, body: {} });
    wake();
  });
}

/** Resolves after `ms`, or at once when a button is pressed. */
export function untilUsed(ms) {
  return new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, requests.length > 0 ? 0 : ms);
  });
}

export function takeRequests() {
  if (!isHeld && performance.now() - editedAt > PAUSE_MS) endEdit();
  return requests.splice(0);
}

export function showControls({ trial, store, possibleActions }) {
  for (const fieldset of form.children) fieldset.disabled = false;
  // This state is older than what the user has just done.
  if (requests.length > 0) return;

  const switchRedis = $('#switch-redis');
  switchRedis.value = store.isUp ? 'stop-redis' : 'start-redis';
  setText(switchRedis, store.isUp ? 'Stop Redis' : 'Start Redis');
  $('#no-redis').hidden = store.isOurs;
  // Not `disabled`, which would take the keyboard's focus away.
  for (const button of buttons) button.ariaDisabled = String(!possibleActions.includes(button.value));

  if (editedAt !== undefined) return;
  for (const [name, value] of Object.entries(trial)) form.elements[name].value = value;
  showSliders();
}

export function disableControls() {
  for (const fieldset of form.children) fieldset.disabled = true;
}

function endEdit() {
  if (editedAt === undefined) return;
  editedAt = undefined;
  const values = Object.keys(SETTINGS).map((name) => [name, form.elements[name].valueAsNumber]);
  requests.push({ path: 'trial', body: { strategy: form.elements.strategy.value, ...Object.fromEntries(values) } });
}

function showSliders() {
  const strategy = form.elements.strategy.value;
  const unused = strategy === 'decorator' ? 'default' : 'off';
  for (const [name, { format, usedBy }] of Object.entries(SETTINGS)) {
    const slider = form.elements[name];
    slider.disabled = !usedBy.includes(strategy);
    setText($(`output[for="${name}"]`), slider.disabled ? unused : format(slider.valueAsNumber));
  }
}
