// Numbers and times as text.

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

export function clockTime(time, { seconds = true } = {}) {
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: seconds ? "medium" : "short" });
}

export const day = (time) => new Date(time).toLocaleDateString("en-GB", { day: "numeric", month: "short" });

// moment names the day only if it is not today.
export const moment = (time) => (day(time) === day(Date.now()) ? clockTime(time) : `${day(time)}, ${clockTime(time)}`);

export function span(seconds) {
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

export const ago = (time) => `${span(Math.max(0, Math.floor((Date.now() - new Date(time)) / 1000)))} ago`;

// readyOfCount is "3" while all replicas are ready, and "1/3" otherwise.
export const readyOfCount = ({ replicas, readyReplicas }) => (readyReplicas < replicas ? `${readyReplicas}/${replicas}` : replicas);
