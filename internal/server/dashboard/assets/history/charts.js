// The count and each metric over time. The legends show the values under the cursor.

import { byId, html, render, svg } from "../dom.js";
import { moment, quantity } from "../format.js";
import { forecastChart } from "./forecast.js";
import { drawLanes } from "./lanes.js";
import { plot, timeAxisOf, valueIn } from "./plot.js";

const panel = byId("charts");

let charts = [];

// shownAxis returns the time axis of the charts, in pixels from the panel's left edge.
export const shownAxis = (timeline) => timeAxisOf(timeline, panel.clientWidth);

export function showCharts(timeline) {
  charts = timeline ? [replicaChart(timeline), ...timeline.metrics.map(metricChart), ...forecastChart(timeline)] : [];
  const width = panel.clientWidth;
  if (!timeline || width === 0) return render(panel); // at no width, the page is hidden
  const figure = (chart, ...more) =>
    html("figure", {}, html("figcaption", {}, html("h2", {}, chart.title), html("ul", { class: "legend" })), plot(chart, timeline, width), more);
  const [counts, ...metrics] = charts;
  render(panel, figure(counts, drawLanes(timeline, width)), metrics.map((chart) => figure(chart)));
}

function replicaChart({ spans, since }) {
  const points = spans.flatMap((span) => span.point ?? []);
  const scales = spans.filter((span) => span.point?.scaledTo !== undefined && span.time >= since);
  // The count is a line and the ready replicas are an area, so that those not ready show as the space between.
  const ready = { kind: "ready", name: "ready", of: (point) => point.ready, hasNoLine: true };
  return {
    title: "Replicas",
    unit: "replicas",
    height: 190,
    series: [
      { kind: "replicas", name: "count", of: (point) => point.replicas },
      ready,
      { kind: "wanted", name: "wanted", of: (point) => point.wanted },
      { kind: "allowed", name: "allowed", of: (point) => point.allowed },
      { kind: "level", name: "maximum", of: (point) => point.maxReplicas },
    ],
    shaded: ready,
    // One wild recommendation must not flatten the counts that were real.
    ceiling: points.reduce((most, { maxReplicas, replicas = 0 }) => Math.max(most, 2 * maxReplicas, replicas), 0),
    marks: scales.map(({ time, point: { current, scaledTo } }) =>
      ({ time, value: scaledTo, up: scaledTo > current, label: `Scaled to ${scaledTo} at ${moment(time)}` })),
  };
}

function metricChart({ name, unit }, i) {
  const measured = { kind: "measured", name: "measured", of: (point) => point.values[i] };
  const target = { kind: "level", name: "target", of: (point) => point.targets[i] };
  return { title: name, unit, height: 140, series: [measured, target], shaded: measured };
}

function valueText(span, series, unit) {
  const value = valueIn(span, series);
  return value === null ? "no data" : quantity(value, series.unit ?? unit);
}

// A chart's figures are in its legend, and have no line.
const legendOf = ({ series, figures = [] }) => [...series, ...figures];

// showValues puts a span's values in the legends.
export function showValues(span) {
  panel.querySelectorAll(".legend").forEach((legend, i) => {
    const { unit } = charts[i];
    // A short dash keeps the legend on its lines, so that the charts do not jump under the pointer.
    const text = (one) => (one.kind !== "measured" && valueIn(span, one) === null ? "–" : valueText(span, one, unit));
    render(legend, legendOf(charts[i]).map((one) => html("li", { class: one.kind }, `${one.name} `, html("strong", {}, text(one)))));
  });
}

// spokenValues is the legends, for a screen reader.
export const spokenValues = (span) =>
  charts.map((chart) => `${chart.title}: ${legendOf(chart).map((one) => `${one.name} ${valueText(span, one, chart.unit)}`).join(", ")}.`).join(" ");

// showCursor draws a line at a span, if there is one, and shades the stretch that is being dragged over.
export function showCursor(timeline, span, selection) {
  for (const overlay of panel.querySelectorAll(".overlay")) {
    const x = shownAxis(timeline).position;
    render(overlay,
      selection && svg("rect", { class: "selection", x: x(selection[0]), width: x(selection[1]) - x(selection[0]), height: "100%" }),
      span && svg("line", { class: "cursor", x1: x(span.time), x2: x(span.time), y2: "100%" }));
  }
}
