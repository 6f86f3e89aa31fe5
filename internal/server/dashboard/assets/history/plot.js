// Draws one chart as SVG. A value of null is no data.

import { svg } from "../dom.js";
import { timeAxis, valueAxis } from "./axes.js";
import { stretches } from "./timeline.js";

const margin = { top: 8, right: 16, bottom: 22, left: 64 };
const pixelsPerMark = 14;
const pixelsPerLetter = 6.5;

export const frameOf = (width, height = 0) =>
  ({ top: margin.top, right: width - margin.right, bottom: height - margin.bottom, left: margin.left });

// timeAxisOf is the same for all charts of one width, so they line up.
export const timeAxisOf = ({ since, until }, width) => timeAxis(since, until, frameOf(width));

export const valueIn = (span, series) => (span?.point ? (series.of(span.point) ?? null) : null);

// plot takes:
//   chart.series   [{kind, of}], where `of` gets a point's value. The first one's gaps are marked.
//   chart.shaded   the series whose area is filled.
//   chart.ceiling  the most that the axis must cover. Values above the axis run along its top.
//   chart.marks    [{time, value, up, label}], the scales.
export function plot({ title, unit, height, series, shaded, marks = [], ceiling = Infinity }, timeline, width) {
  const { spans } = timeline;
  const frame = frameOf(width, height);
  const known = series.flatMap((one) => spans.map((span) => valueIn(span, one))).filter((value) => value !== null);
  const x = timeAxisOf(timeline, width);
  const y = valueAxis(known.map((value) => Math.min(value, ceiling)), unit, frame);
  const gapName = (span) => span.gap?.name ?? (valueIn(span, series[0]) === null && "no data");
  // Too many marks would hide the line, which shows the same steps.
  const hasRoom = marks.length * pixelsPerMark < frame.right - frame.left;

  return picture(`${title} over time`, width, height,
    svg("g", {}, stretches(spans, gapName).map((gap) => band("gap", gap, x, frame))),
    grid(x, y, frame),
    svg("path", { class: `area ${shaded.kind}`, d: areaPath(spans, shaded, x, y) }),
    series.filter((one) => !one.hasNoLine).toReversed().map((one) => svg("path", { class: `line ${one.kind}`, d: linePath(spans, one, x, y) })),
    svg("g", {}, hasRoom && marks.map((mark) => scaleMark(mark, x.position(mark.time), y.position(mark.value)))));
}

// picture has a last group for the cursor, which moves without the rest being drawn again.
export const picture = (label, width, height, ...content) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, content, svg("g", { class: "overlay" }));

// band shades a stretch of time. It stays visible however short that is, and shows as much of its label as fits.
export function band(kind, { start, end, label }, x, { top, bottom }) {
  const left = x.position(start);
  const width = Math.max(x.position(end) - left, 2);
  const room = Math.floor((width - 6) / pixelsPerLetter);
  const text = label.length <= room ? label : room >= 7 && `${label.slice(0, room - 1)}…`;
  return svg("g", { class: kind },
    svg("title", {}, label),
    svg("rect", { x: left, y: top, width, height: bottom - top }),
    text && svg("text", { x: left + width / 2, y: top + 12, "text-anchor": "middle" }, text));
}

const grid = (x, y, { left, right, bottom }) =>
  svg("g", { class: "grid" },
    svg("path", { d: y.ticks.map(({ at }) => `M${left},${at}H${right}`).join("") }),
    y.ticks.map(({ at, label }) => svg("text", { x: left - 8, y: at + 4, "text-anchor": "end" }, label)),
    x.ticks.map(({ at, label }) => svg("text", { x: at, y: bottom + 16, "text-anchor": "middle" }, label)));

// staircases returns each unbroken run of a series as its left end, its first height, and the path from there.
const staircases = (spans, series, x, y) =>
  stretches(spans, (span) => valueIn(span, series) !== null).map((run) => ({
    left: x.position(run.start).toFixed(1),
    height: y.position(valueIn(run.spans[0], series)).toFixed(1),
    path: run.spans.map((span) => `V${y.position(valueIn(span, series)).toFixed(1)}H${x.position(span.end).toFixed(1)}`).join(""),
  }));

const linePath = (spans, series, x, y) => staircases(spans, series, x, y).map(({ left, height, path }) => `M${left},${height}${path}`).join("");

const areaPath = (spans, series, x, y) =>
  staircases(spans, series, x, y).map(({ left, path }) => `M${left},${y.position(0)}${path}V${y.position(0)}Z`).join("");

const scaleMark = ({ up, label }, x, y) =>
  svg("path", { class: "scale-mark", d: `M${x},${y}${up ? "m0,-5l5,8h-10z" : "m0,5l5,-8h-10z"}` }, svg("title", {}, label));
