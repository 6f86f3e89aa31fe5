// Ranges of time. A range is {length, until} in milliseconds, and one with no until ends now and moves along.

import { now } from "../clock.js";
import { hour, minute, second, wholeDay } from "../format.js";

const units = { d: wholeDay, h: hour, m: minute, s: second };
const shortest = 10 * second;
const longest = 30 * wholeDay;

// A fixed number, and not one that follows the window's width, so that a shared link shows everyone the same syncs.
const stepsPerRange = 300;

export const presets = [
  { label: "15m", name: "15 minutes", length: 15 * minute },
  { label: "1h", name: "hour", length: hour },
  { label: "6h", name: "6 hours", length: 6 * hour },
  { label: "24h", name: "24 hours", length: wholeDay },
  { label: "7d", name: "7 days", length: 7 * wholeDay },
  { label: "30d", name: "30 days", length: longest },
];

// rangeIn reads an address's query, which has the words of the history route. It returns null if that names no range.
export function rangeIn({ since = "", until }) {
  if (lengthIn(since) && !until) return { length: lengthIn(since) };
  const end = until ? timeIn(until) : now();
  const length = end - timeIn(since);
  return length >= second ? { length, until: end } : null;
}

function lengthIn(text) {
  const match = /^(\d{1,5})([dhms])$/.exec(text);
  return match && match[1] * units[match[2]];
}

// timeIn takes a time, or a length of time back from now. It returns NaN for anything else.
export function timeIn(text = "") {
  if (lengthIn(text)) return now() - lengthIn(text);
  return /^\d{4}-\d\d-\d\d/.test(text) ? Date.parse(text) : NaN;
}

export const timeText = (time) => new Date(time).toISOString().replace(".000", "");

function lengthText(length) {
  const [unit, size] = Object.entries(units).find(([, size]) => length % size === 0);
  return `${length / size}${unit}`;
}

export const queryOf = ({ length, until }) =>
  until ? { since: timeText(until - length), until: timeText(until) } : { since: lengthText(length) };

export const stepOf = ({ length }) => Math.ceil(length / stepsPerRange / second) * second;

// refreshPeriodOf is long for a long range, whose picture changes slowly and costs the agent more.
export function refreshPeriodOf(range) {
  const isOver = range.until < now() - minute;
  return isOver ? Infinity : Math.min(stepOf(range) / 4, 5 * minute);
}

// between returns the range from one time to another, in whole seconds.
export function between(start, end) {
  const until = Math.ceil(end / second) * second;
  return { length: Math.max(until - Math.floor(start / second) * second, shortest), until };
}

// around returns a range with the given middle, or the one that ends now if it would reach the future.
function around(middle, length) {
  const inSeconds = Math.round(length / second) * second;
  const until = Math.round((middle + length / 2) / second) * second;
  if (until < now() - second) return { length: inSeconds, until };
  return { length: length > hour ? Math.round(length / minute) * minute : inSeconds };
}

const middleOf = ({ length, until = now() }) => until - length / 2;

// zoomed multiplies a range's length. With no time to zoom on, a range that ends now still does.
export function zoomed(range, factor, time) {
  const length = Math.min(Math.max(range.length * factor, shortest), Math.max(longest, range.length));
  return around(time ?? (range.until ? middleOf(range) : now()), length);
}

// shifted moves a range by half its length: earlier for -1, and later for 1.
export const shifted = (range, direction) => around(middleOf(range) + (direction * range.length) / 2, range.length);
