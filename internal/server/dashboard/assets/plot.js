// Draws one chart as SVG. A value of null is no data.

import { timeAxis, valueAxis } from "./axes.js";
import { svg } from "./dom.js";

const margin = { top: 10, right: 24, bottom: 24, left: 54 };

const frameOf = (width, height = 0) =>
  ({ top: margin.top, right: width - margin.right, bottom: height - margin.bottom, left: margin.left });

// timeAxisOf is the same for all charts of one width, so they line up.
export const timeAxisOf = (times, width) => timeAxis(times[0], times.at(-1), frameOf(width));

// plot takes:
//   chart.series  [{kind, values}], with one value for each time. The first is shaded, and its gaps are marked.
//   chart.level   the value of a line across: a target or a bound.
//   chart.ceiling the most that the axis must cover. Values above the axis run along its top.
//   chart.marks   [{index, value, up, label}], the scale events.
export function plot(chart, { times, width, cursor }) {
  const { title, unit, height, series, level, marks = [], ceiling = Infinity } = chart;
  const frame = frameOf(width, height);
  const known = [level, ...series.flatMap((line) => line.values), ...marks.map((mark) => mark.value)].filter((value) => value !== null);
  const x = timeAxisOf(times, width);
  const y = valueAxis(known.map((value) => Math.min(value, ceiling)), unit, frame);
  const xs = times.map(x.position);

  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title} over time` },
    svg("g", {}, gaps(series[0].values, xs, frame)),
    grid(x, y, frame),
    svg("path", { class: `area ${series[0].kind}`, d: areaPath(series[0].values, xs, y) }),
    svg("path", { class: "line level", d: `M${frame.left},${y.position(level)}H${frame.right}` }),
    series.toReversed().map(({ kind, values }) => svg("path", { class: `line ${kind}`, d: linePath(values, xs, y) })),
    svg("g", {}, marks.map((mark) => scaleMark(mark, xs[mark.index], y.position(mark.value)))),
    cursor !== null && svg("path", { class: "cursor", d: `M${xs[cursor]},${frame.top}V${frame.bottom}` }));
}

const grid = (x, y, { left, right, bottom }) =>
  svg("g", { class: "grid" },
    svg("path", { d: y.ticks.map(({ at }) => `M${left},${at}H${right}`).join("") }),
    y.ticks.map(({ at, label }) => svg("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, label)),
    x.ticks.map(({ at, label }) => svg("text", { x: at, y: bottom + 18, "text-anchor": "middle" }, label)));

// stretches finds the unbroken runs of values that pass a test. Each lasts until the next point,
// since a point stands for all the steady syncs after it.
function stretches(values, xs, passes) {
  const found = [];
  values.forEach((value, i) => {
    if (!passes(value)) return;
    if (i === 0 || !passes(values[i - 1])) found.push({ start: xs[i], steps: [] });
    const stretch = found.at(-1);
    stretch.end = xs[i + 1] ?? xs[i];
    stretch.steps.push({ value, end: stretch.end });
  });
  return found;
}

const measured = (values, xs) => stretches(values, xs, (value) => value !== null);

const staircase = (steps, y) => steps.map(({ value, end }) => `V${y.position(value).toFixed(1)}H${end.toFixed(1)}`).join("");

const linePath = (values, xs, y) =>
  measured(values, xs).map(({ start, steps }) => `M${start},${y.position(steps[0].value)}${staircase(steps, y)}`).join("");

const areaPath = (values, xs, y) =>
  measured(values, xs).map(({ start, steps }) => `M${start},${y.position(0)}${staircase(steps, y)}V${y.position(0)}Z`).join("");

function gaps(values, xs, { top, bottom }) {
  const roomForLabel = 52;
  return stretches(values, xs, (value) => value === null).map(({ start, end }) =>
    svg("g", { class: "gap" },
      svg("rect", { x: start, y: top, width: Math.max(end - start, 1), height: bottom - top }),
      end - start > roomForLabel && svg("text", { x: (start + end) / 2, y: top + 15, "text-anchor": "middle" }, "no data")));
}

const scaleMark = ({ up, label }, x, y) =>
  svg("path", { class: "scale-mark", d: `M${x},${y}${up ? "m0,-6l6,10h-12z" : "m0,6l6,-10h-12z"}` }, svg("title", {}, label));
