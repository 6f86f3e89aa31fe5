// Where a chart's values and times go, and which get a label. An axis is {position, ticks}.

import { binaryExponent, clockTime, day, quantity } from "./format.js";

const second = 1000;
const minute = 60 * second;
const hour = 60 * minute;
const wholeDay = 24 * hour;
const timeSteps = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
];
const pixelsPerTimeLabel = 90;

// valueAxis covers zero and all the values, and ends on round numbers.
export function valueAxis(values, unit, { top, bottom }) {
  const least = Math.min(0, ...values);
  const most = Math.max(0, ...values) || 1;
  const base = unit === "bytes" ? 1024 ** binaryExponent(most) : 1;
  const step = Math.max(roundStep((most - least) / base / 5) * base, unit === "replicas" ? 1 : 0);
  const [first, last] = [Math.floor(least / step), Math.floor(most / step) + 1];

  const position = (value) => bottom - ((value / step - first) / (last - first)) * (bottom - top);
  const ticks = range(first, last).map((n) => ({ at: position(n * step), label: quantity(n * step, unit) }));
  return { position: (value) => Math.max(top, position(value)), ticks };
}

export function timeAxis(start, end, { left, right }) {
  const span = Math.max(end - start, second);
  const leastStep = (span * pixelsPerTimeLabel) / (right - left);
  const step = timeSteps.find((candidate) => candidate >= leastStep) ?? Math.ceil(leastStep / wholeDay) * wholeDay;
  // Ticks fall on round local times.
  const zone = new Date(end).getTimezoneOffset() * minute;
  const times = range(Math.ceil((start - zone) / step), Math.floor((end - zone) / step)).map((n) => n * step + zone);
  const label = (time) => (step >= wholeDay ? day(time) : clockTime(time, { seconds: step < minute }));

  const position = (time) => right - ((end - time) / span) * (right - left);
  return { position, ticks: times.map((time) => ({ at: position(time), label: label(time) })) };
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5].map((n) => n * power).find((step) => step >= least) ?? 10 * power;
}

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
