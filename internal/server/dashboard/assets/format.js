// Numbers and times as text.

import { now } from "./clock.js";

export const second = 1000;
export const minute = 60 * second;
export const hour = 60 * minute;
export const wholeDay = 24 * hour;

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { maximumSignificantDigits: 4, notation: "compact" });
const byteUnits = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

export const count = (n) => whole.format(n);

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

// binaryExponent is 0 for bytes, 1 for KiB, and so on.
export const binaryExponent = (bytes) =>
  Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), byteUnits.length - 1);

export function quantity(value, unit) {
  switch (unit) {
    case "percent":
      return `${brief.format(value)}%`;
    case "cores":
      return value !== 0 && value < 1 ? `${brief.format(value * 1000)}m` : brief.format(value);
    case "bytes": {
      const exponent = binaryExponent(value);
      return `${Number((value / 1024 ** exponent).toPrecision(4))} ${byteUnits[exponent]}`;
    }
    default:
      return brief.format(value);
  }
}

const withSeconds = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });
const withMinutes = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const dayAndMonth = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short" });
// Each locale knows the short names of only its own zones: CET is "GMT+1" in America, and EST is "GMT-5" in Britain.
const zoneFormats = ["en-GB", "en-US"].map((locale) => new Intl.DateTimeFormat(locale, { timeZoneName: "short" }));

export const clockTime = (time, { seconds = true } = {}) => (seconds ? withSeconds : withMinutes).format(new Date(time));

export const day = (time) => dayAndMonth.format(new Date(time));

// zone names the browser's time zone as it was at a time, since summer time changes the name.
export function zone(time) {
  const names = zoneFormats.map((format) => format.formatToParts(new Date(time)).find((part) => part.type === "timeZoneName").value);
  return names.find((name) => !/^GMT[+-]/.test(name)) ?? names[0];
}

const isSameDay = (a, b) => new Date(a).toDateString() === new Date(b).toDateString();

// moment always names the zone, and names the day if it is not today.
export const moment = (time) => `${isSameDay(time, now()) ? "" : `${day(time)}, `}${clockTime(time)} ${zone(time)}`;

// interval leaves out of its start what its end says again.
export function interval(start, end) {
  const startZone = zone(start) === zone(end) ? "" : ` ${zone(start)}`;
  const endDay = isSameDay(start, end) ? "" : `${day(end)}, `;
  return `${day(start)}, ${clockTime(start)}${startZone} to ${endDay}${clockTime(end)} ${zone(end)}`;
}

export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  if (seconds < 2 * 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

export const ago = (time) => `${span(Math.max(0, now() - new Date(time)) / second)} ago`;

// readyOfCount is "3" while all replicas are ready, and "1/3" otherwise.
export const readyOfCount = ({ replicas, readyReplicas }) => (readyReplicas < replicas ? `${readyReplicas}/${replicas}` : replicas);
