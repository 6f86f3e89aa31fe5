// A policy's charts. They share one cursor, which the pointer or the arrow keys move, and the legends show the values under it.

import { byId, html, render } from "./dom.js";
import { moment, quantity } from "./format.js";
import { plot, timeAxisOf } from "./plot.js";

const panel = byId("charts");

let charts = [];
let times = [];
let cursorTime = null; // a time and not an index, since old points drop out and steady ones merge

export function resetCharts() {
  charts = [];
  times = [];
  cursorTime = null;
}

export function showCharts(history, summary) {
  const points = history.points ?? [];
  times = points.map((point) => Date.parse(point.time));
  charts = [replicaChart(points, summary), ...(history.metrics ?? []).map((metric, i) => metricChart(points, metric, i))];
  draw();
}

function replicaChart(points, { maxReplicas }) {
  const counts = points.flatMap(({ current = 0, scaledTo = 0 }) => [current, scaledTo]);
  return {
    title: "Replicas",
    unit: "replicas",
    height: 200,
    series: ["current", "allowed", "wanted"].map((kind) => ({ kind, values: points.map((point) => point[kind] ?? null) })),
    level: maxReplicas,
    levelName: "maximum",
    // One wild recommendation must not flatten the counts that were real.
    ceiling: Math.max(2 * maxReplicas, ...counts),
    marks: points.flatMap(({ time, current, scaledTo }, index) => {
      if (scaledTo === undefined) return [];
      return { index, value: scaledTo, up: scaledTo > current, label: `Scaled to ${scaledTo} at ${moment(time)}` };
    }),
  };
}

const metricChart = (points, { name, unit, target }, i) => ({
  title: name,
  unit,
  height: 160,
  series: [{ kind: "measured", values: points.map((point) => point.values?.[i] ?? null) }],
  level: target,
  levelName: "target",
});

function contentWidth() {
  const { paddingLeft, paddingRight } = getComputedStyle(panel);
  return panel.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
}

const cursorIndex = () => (cursorTime === null ? null : Math.max(0, times.findLastIndex((time) => time <= cursorTime)));

function draw() {
  if (times.length === 0) return render(panel, html("p", { class: "empty" }, "The charts start with the first sync."));
  const view = { times, width: contentWidth(), cursor: cursorIndex() };
  if (view.width <= 0) return; // the page is hidden
  const index = view.cursor ?? times.length - 1;
  render(panel,
    charts.map((chart) => html("figure", {}, caption(chart, index), plot(chart, view))),
    // Announcing each poll would drown out all else, so only the cursor's moves are.
    html("p", { class: "detail", "aria-live": view.cursor === null ? "off" : "polite" },
      `Values at ${moment(times[index])}. Point at a chart, or use the arrow keys, to see earlier ones.`,
      html("span", { class: "visually-hidden" }, view.cursor !== null && charts.map((chart) => spoken(chart, index)))));
}

const valueText = (value, unit) => (value === null ? "no data" : quantity(value, unit));

const spoken = ({ title, unit, series }, index) =>
  ` ${title}: ${series.map(({ kind, values }) => `${kind} ${valueText(values[index], unit)}`).join(", ")}.`;

function caption({ title, unit, series, level, levelName, marks }, index) {
  const key = (kind, name, value) => html("li", { class: kind }, `${name} `, html("strong", {}, value));
  const mark = marks?.find((candidate) => candidate.index === index);
  return html("figcaption", {},
    html("h2", {}, title),
    html("ul", { class: "legend" },
      series.map(({ kind, values }) => key(kind, kind, valueText(values[index], unit))),
      key("level", levelName, quantity(level, unit)),
      marks && key("scaled", mark ? "scaled to" : "scaled", mark?.value)));
}

function moveCursor(time) {
  if (time === cursorTime) return;
  cursorTime = time;
  draw();
}

panel.addEventListener("pointermove", (event) => {
  const picture = panel.querySelector("svg");
  if (!picture) return;
  const { left, width } = picture.getBoundingClientRect();
  const { position } = timeAxisOf(times, width);
  moveCursor(times.findLast((time) => position(time) <= event.clientX - left) ?? times[0]);
});

panel.addEventListener("keydown", (event) => {
  if (event.altKey || event.metaKey) return; // the browser's Back and Forward
  const last = times.length - 1;
  const index = cursorIndex() ?? last;
  const wanted = { ArrowLeft: Math.max(index - 1, 0), ArrowRight: index + 1, Home: 0, End: last + 1, Escape: last + 1 }[event.key];
  if (wanted === undefined) return;
  event.preventDefault();
  moveCursor(times[wanted] ?? null); // past the last point, the legends follow the present again
});

panel.addEventListener("pointerleave", () => moveCursor(null));
panel.addEventListener("blur", () => moveCursor(null));
addEventListener("resize", draw);
