// Where a chart's values and times go, and which get a label. An axis is {position, ticks}.

import { binaryExponent, clockTime, day, hour, minute, quantity, second, wholeDay } from "../format.js";

const timeSteps = [
  ...[1, 2, 5, 10, 15, 30].map((n) => n * second),
  ...[1, 2, 5, 10, 15, 30].map((n) => n * minute),
  ...[1, 2, 3, 6, 12].map((n) => n * hour),
];
const pixelsPerTimeLabel = 64;

// valueAxis covers zero and all the values, and ends on round numbers.
export function valueAxis(values, unit, { top, bottom }) {
  const least = values.reduce((a, b) => Math.min(a, b), 0);
  const most = values.reduce((a, b) => Math.max(a, b), 0) || 1;
  const base = unit === "bytes" ? 1024 ** binaryExponent(most) : 1;
  const step = Math.max(roundStep((most - least) / base / 5) * base, unit === "replicas" ? 1 : 0);
  const [first, last] = [Math.floor(least / step), Math.floor(most / step) + 1];

  const position = (value) => bottom - ((value / step - first) / (last - first)) * (bottom - top);
  const ticks = range(first, last).map((n) => ({ at: position(n * step), label: quantity(n * step, unit) }));
  return { position: (value) => Math.max(top, position(value)), ticks };
}

// timeAxis also has timeAt, the inverse of position. Both stop at the ends of the axis.
export function timeAxis(start, end, { left, right }) {
  const msPerPixel = (end - start) / (right - left);
  const position = (time) => clamp(left + (time - start) / msPerPixel, left, right);
  const timeAt = (x) => clamp(start + (x - left) * msPerPixel, start, end);

  const leastStep = msPerPixel * pixelsPerTimeLabel;
  const step = timeSteps.find((candidate) => candidate >= leastStep) ?? Math.ceil(leastStep / wholeDay) * wholeDay;
  const label = (time) => (clockTime(time) === "00:00:00" ? day(time) : clockTime(time, { seconds: step < minute }));
  const ticks = roundTimes(start, end, step).map((time) => ({ at: position(time), label: label(time) }));
  return { position, timeAt, msPerPixel, ticks };
}

// roundTimes returns the times at which the local clock shows a multiple of the step.
function roundTimes(start, end, step) {
  const offset = (time) => new Date(time).getTimezoneOffset() * minute;
  const first = Math.floor((start - offset(start)) / step);
  const readings = range(first, first + Math.ceil((end - start) / step) + 1).map((n) => n * step);
  // Summer time may begin or end within the range. Steps of over an hour follow the clock, and the others stay evenly spaced.
  const toTime = (reading) => reading + offset(step > hour ? reading + offset(reading) : start);
  return readings.map(toTime).filter((time) => time >= start && time <= end);
}

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5].map((n) => n * power).find((step) => step >= least) ?? 10 * power;
}

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, i) => first + i);
