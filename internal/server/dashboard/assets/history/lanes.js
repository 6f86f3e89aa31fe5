// What else was going on, as bars on the charts' time axis. An empty lane says that there was none of its kind.

import { svg } from "../dom.js";
import { plural } from "../format.js";
import { band, frameOf, picture, timeAxisOf } from "./plot.js";
import { stretches } from "./timeline.js";

const laneHeight = 16;
const lanePitch = 20;

// Each lane labels the spans that belong in it.
const lanes = [
  { name: "Deploys", kind: "deploy", label: ({ point }) => point?.deploy },
  { name: "Pauses", kind: "paused", label: ({ point }) => point?.pause && pauseLabel(point.pause) },
  { name: "Schedules", kind: "schedule", label: ({ point }) => point?.schedules?.join(", ") },
  { name: "Problems", kind: "warn", label: ({ point }) => point?.problems?.join(", ") },
  { name: "No data", kind: "plain", label: missingData },
];

function pauseLabel({ replicas, reason, by }) {
  const what = reason ?? (replicas === undefined ? "paused" : `pinned to ${plural(replicas, "replica")}`);
  return by ? `${what} (${by})` : what;
}

function missingData({ point, gap, isMissed }, metrics) {
  if (gap) return isMissed && gap.name;
  if (point.replicas === undefined) return "target not observed";
  // A metric that the policy did not have then is not missing.
  return metrics.filter((_, i) => point.values[i] === null && point.targets[i] !== null).map((metric) => metric.name).join(", ");
}

export function drawLanes(timeline, width) {
  const { left, right } = frameOf(width);
  const x = timeAxisOf(timeline, width);
  return picture("Deploys, pauses, schedules, problems and missing data over time", width, lanes.length * lanePitch,
    lanes.map(({ name, kind, label }, i) => {
      const top = i * lanePitch;
      const bars = stretches(timeline.spans, (span) => label(span, timeline.metrics));
      return svg("g", { class: `lane ${kind}`, "data-key": name },
        svg("text", { x: left - 8, y: top + 12, "text-anchor": "end" }, name),
        svg("rect", { class: "track", x: left, y: top, width: right - left, height: laneHeight }),
        bars.map((bar) => band("bar", bar, x, { top, bottom: top + laneHeight })));
    }));
}
