import { contenders } from '../contenders.mjs';
import { figure } from '../lib/format.mjs';

const WIDTH = 760;
const MARGIN = 20;
const BARS_LEFT = 250;
const BARS_WIDTH = 410;
const ROW = 22;
const HEADING = 44;
const COLORS = { ours: '#0969da', peer: '#8c959f', floor: '#d0d7de', text: '#1f2328', note: '#59636e' };

/** Bar charts, one above the other, each on its own linear scale. Its own background suits light and dark pages. */
export function drawChart(panels) {
  let top = 0;
  const groups = panels.map((panel) => {
    const group = `<g transform="translate(0 ${top})">\n${drawPanel(panel)}\n</g>`;
    top += HEADING + panel.bars.length * ROW;
    return group;
  });
  const height = top + MARGIN;
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="${COLORS.text}">
<title>nestjs-stampede beside other caches</title>
<rect x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8" fill="#fff" stroke="${COLORS.floor}"/>
${groups.join('\n')}
</svg>
`;
}

function drawPanel({ title, unit, bars }) {
  const longest = Math.max(...bars.map(({ value }) => value));
  const heading = `<tspan font-size="15" font-weight="bold">${title}</tspan><tspan dx="10" fill="${COLORS.note}">${unit}</tspan>`;
  const rows = bars.map((bar, index) => drawBar(bar, HEADING + index * ROW, longest));
  return [`<text x="${MARGIN}" y="${HEADING - 12}">${heading}</text>`, ...rows].join('\n');
}

function drawBar({ id, value }, top, longest) {
  const { label, library } = contenders[id];
  const kind = library === 'stampede' ? 'ours' : library.endsWith('floor') ? 'floor' : 'peer';
  const width = Math.max(1, Math.round((BARS_WIDTH * value) / longest));
  return [
    `<text x="${BARS_LEFT - 10}" y="${top + 13}" text-anchor="end">${label.replaceAll('`', '')}</text>`,
    `<rect x="${BARS_LEFT}" y="${top}" width="${width}" height="${ROW - 5}" fill="${COLORS[kind]}"/>`,
    `<text x="${BARS_LEFT + width + 6}" y="${top + 13}">${figure(value)}</text>`,
  ].join('');
}
