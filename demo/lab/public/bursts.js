import { $, element, formatCount, formatMs, strategyName } from './format.js';
import { describeSettings, SETTINGS } from './settings.js';

const FIGURE_COUNT = 5;
const body = $('#bursts tbody');

/** Newest first. A row is replaced only when it changes, so that figures can be selected and copied. */
export function showBursts(bursts, progress) {
  const rows = bursts.map((burst) => rowOf(burst, progress)).reverse();
  if (rows.length !== body.rows.length) return body.replaceChildren(...rows);
  for (const [index, row] of rows.entries()) if (!row.isEqualNode(body.rows[index])) body.rows[index].replaceWith(row);
}

function rowOf(burst, progress) {
  const { number, trial, notes, result } = burst;
  const lost = result?.lost ? [`${formatCount(result.lost)} requests lost with the replica`] : [];
  const name = element('th', '', `${number}. ${strategyName(trial.strategy)} `);
  name.append(element('small', '', settingsOf(burst)), ' ', element('small', 'notes', [...notes, ...lost].join(', ')));
  return element('tr', '', name, ...(result ? figuresOf(result) : [progressOf(burst, progress)]));
}

/** The sliders are for the home page, and a flush meets the articles. */
function settingsOf({ kind, trial, ttl }) {
  if (kind === 'flush') return 'articles, ttl 10 min';
  const [chosenTtl, ...others] = describeSettings(trial);
  return [ttl === trial.ttl ? chosenTtl : `${chosenTtl} (burst: ${SETTINGS.ttl.format(ttl)})`, ...others].join(', ');
}

function figuresOf({ queries, errors, p99, cheapErrors, cheapP99 }) {
  const errorCell = (count) => cell(formatCount(count), count > 0 ? 'bad' : '');
  return [
    cell(formatCount(queries)),
    errorCell(errors),
    cell(formatMs(p99)),
    errorCell(cheapErrors),
    cell(formatMs(cheapP99)),
  ];
}

function progressOf({ hasBegun, size }, { pending, answered = 0 }) {
  const done = Math.min(answered, size);
  const text = hasBegun
    ? `${formatCount(done)} of ${formatCount(size)} answered`
    : `Waiting for earlier requests: ${formatCount(pending)} left`;
  const bar = Object.assign(element('progress', ''), hasBegun && { max: size, value: done });
  return Object.assign(element('td', 'running', text, bar), { colSpan: FIGURE_COUNT });
}

function cell(text, className = '') {
  return element('td', className, text);
}
