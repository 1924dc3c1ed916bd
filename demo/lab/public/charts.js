import { color, font, formatCount, formatMs } from './format.js';
import { drawMarks, showTimeline } from './marks.js';
import uPlot from './uplot/uPlot.esm.js';

export const WINDOW_MS = 60_000;
/** charts.css gives the timeline the same margins. */
const AXIS_WIDTH = 58;
const STEPS = uPlot.paths.stepped({ align: -1 });

const line = (label, name) => ({ label, stroke: color(name), width: 1.5, spanGaps: true });
const area = (label, name) => ({
  ...line(label, name),
  fill: `${color(name)}40`,
  paths: STEPS,
});
const bars = (label, name) => ({
  ...line(label, name),
  width: 0,
  fill: color(name),
  paths: uPlot.paths.bars({ size: [0.7], align: -1 }),
});
// Errors and waiting callers run to hundreds, so on the left scale they would flatten the other series.
const trouble = (label, name = 'red') => ({ ...area(label, name), scale: 'right', width: 0, fill: `${color(name)}90` });

/** From 0 to a multiple of `step`, in four equal parts, so that the two sides share their grid lines. */
const counts = (step) => ({
  scale: { range: (_, __, most) => [0, step * Math.max(1, Math.ceil((most ?? 0) / step))] },
  splits: (_, __, ___, top) => [0, 1, 2, 3, 4].map((part) => (top * part) / 4),
  format: formatCount,
});
const latencies = {
  scale: { distr: 3, range: (_, least, most) => [Math.min(1, least ?? 1), Math.max(10_000, most ?? 0)] },
  splits: () => [1, 10, 100, 1000, 10_000],
  format: formatMs,
};

/** By the id of its section. A series is named for the field of a sample that it shows. */
const CHARTS = {
  queries: {
    series: {
      errors: trouble('page errors'),
      cheapErrors: trouble('cheap route errors', 'violet'),
      lost: trouble('lost with a replica', 'muted'),
      queries: bars('queries', 'blue'),
    },
    left: counts(20),
    right: counts(100),
    hasTimeline: true,
    isSummed: true,
  },
  pool: {
    series: { poolWaiting: trouble('callers waiting'), poolBusy: area('connections in use', 'blue') },
    left: counts(40),
    right: counts(100),
  },
  admission: {
    series: { loadsQueued: trouble('loads queued', 'amber'), loadLimit: { ...line('limit', 'green'), paths: STEPS } },
    left: counts(40),
    right: { ...counts(100), color: 'amber' },
  },
  latency: {
    series: {
      cheapP99: line('cheap route p99', 'violet'),
      p99: line('page p99', 'amber'),
      p50: line('page p50', 'green'),
    },
    left: latencies,
  },
};

let samples = [];
const plots = Object.entries(CHARTS).map(([id, chart]) => ({
  fields: Object.keys(chart.series),
  plot: createPlot(document.getElementById(id), chart),
}));

export function drawCharts(latest) {
  samples = latest;
  const ages = samples.map(({ time }) => (time - samples.at(-1).time) / 1000);
  for (const { fields, plot } of plots) {
    plot.setData([ages, ...fields.map((field) => samples.map((sample) => sample[field] ?? null))]);
  }
}

function createPlot(section, { series, left, right, hasTimeline, isSummed }) {
  const box = section.querySelector('.plot');
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const allSeries = Object.values(series);
  // The legend shows the value under the pointer, else the newest or the sum of all.
  const summary = (values) => (isSummed ? values?.reduce((sum, each) => sum + each, 0) : values?.at(-1));
  const value = (plot, pointed, index, position) => {
    const shown = position === null ? summary(plot.data[index]) : pointed;
    return typeof shown === 'number' ? left.format(shown) : '–';
  };
  const options = {
    ...size(),
    padding: [8, right ? 0 : AXIS_WIDTH, 0, 0],
    cursor: { sync: { key: 'lab' }, y: false, drag: { x: false } },
    legend: {
      mount: (_, legend) => section.querySelector('header').append(legend),
      markers: { width: 0, fill: (_, index) => allSeries[index - 1].stroke },
    },
    scales: { x: { time: false, range: [-WINDOW_MS / 1000, 0] }, y: left.scale, ...(right && { right: right.scale }) },
    axes: [
      axis({ size: 28, space: 90, values: (_, ages) => ages.map((age) => (age ? `${-age} s ago` : 'now')) }),
      valueAxis(left, { grid: { stroke: color('line'), width: 1 } }),
      ...(right ? [valueAxis(right, { scale: 'right', side: 1, stroke: color(right.color ?? 'red') })] : []),
    ],
    series: [{}, ...allSeries.map((each) => ({ ...each, value, points: { show: false } }))],
    hooks: { draw: [(plot) => drawMarks(plot, samples), (plot) => hasTimeline && showTimeline(plot, samples)] },
  };
  const plot = new uPlot(
    options,
    options.series.map(() => []),
    box,
  );
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  return plot;
}

function axis(options) {
  return { stroke: color('muted'), font: font(11), grid: { show: false }, ticks: { show: false }, ...options };
}

function valueAxis({ splits, format }, options) {
  return axis({ size: AXIS_WIDTH, splits, filter: (_, all) => all, values: (_, all) => all.map(format), ...options });
}
