import uPlot from './uplot/uPlot.esm.js';

export const WINDOW_SECONDS = 60;
const HEADING_HEIGHT = 32;

const styles = getComputedStyle(document.documentElement);
const color = (name) => styles.getPropertyValue(`--${name}`).trim();
const font = (size) => `${size}px ${styles.fontFamily}`;

const formatCount = (count) => count.toLocaleString('en-US');
const formatMs = (ms) => (ms < 1000 ? `${Math.round(ms)} ms` : `${Number((ms / 1000).toFixed(1))} s`);
// Counts here run from 1 to thousands, and the single query must stay in sight beside the stampede.
const countScale = (least) => ({ distr: 4, range: (_, __, most) => [0, Math.max(least, most * 1.5)] });
const COUNT_TICKS = [0, 1, 10, 100, 1000, 10_000];

const line = (label, name) => ({ label, stroke: color(name), width: 1.5 });
const area = (label, name) => ({
  ...line(label, name),
  fill: `${color(name)}30`,
  paths: uPlot.paths.stepped({ align: -1 }),
});
const bars = (label, name, align) => ({
  ...line(label, name),
  width: 0,
  fill: color(name),
  paths: uPlot.paths.bars({ size: [0.5], align }),
});

const CHARTS = {
  queries: {
    series: { queries: bars('queries', 'blue', -1), errors: bars('errors', 'red', 1) },
    scale: countScale(100),
    ticks: COUNT_TICKS,
    format: formatCount,
    labelled: true,
  },
  pool: {
    series: { poolBusy: area('connections in use', 'violet'), poolWaiting: area('callers waiting', 'red') },
    scale: countScale(100),
    ticks: COUNT_TICKS,
    format: formatCount,
  },
  latency: {
    series: {
      p50: line('page p50', 'green'),
      p99: line('page p99', 'amber'),
      cheapP99: line('cheap route p99', 'violet'),
    },
    scale: { distr: 3, range: (_, least, most) => [Math.min(1, least ?? 1), Math.max(10_000, most)] },
    ticks: [1, 10, 100, 1000, 10_000],
    format: formatMs,
  },
};

/** Makes the three charts, and returns the function that draws samples on them. */
export function createCharts(strategyName) {
  let samples = [];
  const charts = Object.entries(CHARTS).map(([id, chart]) => ({
    fields: Object.keys(chart.series),
    plot: createPlot(document.getElementById(id), chart, (plot) =>
      annotate(plot, samples, chart.labelled && strategyName),
    ),
  }));
  return (latest) => {
    samples = latest;
    const ages = samples.map(({ time }) => time - samples.at(-1).time);
    for (const { fields, plot } of charts)
      plot.setData([ages, ...fields.map((field) => samples.map((sample) => sample[field] ?? null))]);
  };
}

function createPlot(section, { series, scale, ticks, format, labelled }, drawAnnotations) {
  const size = () => ({ width: section.clientWidth, height: section.clientHeight - HEADING_HEIGHT });
  const axis = {
    stroke: color('muted'),
    font: font(11),
    grid: { stroke: color('line'), width: 1 },
    ticks: { show: false },
  };
  // Under the pointer, else the newest.
  const value = (plot, pointed, index, position) => {
    const shown = position === null ? plot.data[index]?.at(-1) : pointed;
    return typeof shown === 'number' ? format(shown) : '–';
  };
  const plot = new uPlot(
    {
      ...size(),
      padding: [labelled ? 22 : 8, 20, 0, 0],
      cursor: { sync: { key: 'lab' }, y: false, drag: { x: false } },
      legend: { markers: { width: 0, fill: (_, index) => Object.values(series)[index - 1].stroke } },
      scales: { x: { time: false, range: [-WINDOW_SECONDS, 0] }, y: scale },
      axes: [
        {
          ...axis,
          size: 28,
          space: 90,
          grid: { show: false },
          values: (_, ages) => ages.map((age) => (age ? `${-age} s ago` : 'now')),
        },
        {
          ...axis,
          size: 62,
          splits: (_, __, ___, most) => ticks.filter((tick) => tick <= most),
          filter: (_, all) => all,
          values: (_, all) => all.map(format),
        },
      ],
      series: [{}, ...Object.values(series).map((each) => ({ ...each, value, points: { show: false } }))],
      hooks: { draw: [drawAnnotations] },
    },
    [[], ...Object.keys(series).map(() => [])],
    section,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(section);
  return plot;
}

/** Rules a line at each change and each action. Given `strategyName`, it also names them. */
function annotate(plot, samples, strategyName) {
  const { ctx, bbox } = plot;
  const px = devicePixelRatio;
  const xOf = (index) => Math.max(bbox.left, plot.valToPos(plot.data[0][Math.max(0, index - 1)], 'x', true));
  const rule = (x, dash) => {
    ctx.setLineDash(dash);
    ctx.stroke(new Path2D(`M${x} ${strategyName ? 4 * px : bbox.top}V${bbox.top + bbox.height}`));
  };
  ctx.save();
  Object.assign(ctx, {
    font: font(12 * px),
    textAlign: 'left',
    textBaseline: 'top',
    lineWidth: px,
    strokeStyle: color('muted'),
  });

  let labelsEnd = ctx.canvas.width;
  let row = 0;
  // Newest first, so that where names crowd it is the older one that gives way.
  for (let index = samples.length - 1; index >= 0; index--) {
    const { trial, events } = samples[index];
    const x = xOf(index);
    const changed = index > 0 && trial.strategy !== samples[index - 1].trial.strategy;
    if (changed || events.length > 0) rule(x, changed ? [] : [3 * px, 3 * px]);
    if (!strategyName) continue;
    if (changed || index === 0) {
      const name = strategyName(trial.strategy);
      ctx.fillStyle = color('text');
      if (x + ctx.measureText(name).width + 10 * px < labelsEnd) ctx.fillText(name, x + 6 * px, 5 * px);
      labelsEnd = x;
    }
    ctx.fillStyle = color('amber');
    if (events.length > 0) ctx.fillText(events.join(', '), x + 6 * px, bbox.top + (4 + 15 * (row++ % 3)) * px);
  }
  ctx.restore();
}
