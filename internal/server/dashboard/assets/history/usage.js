// What the range cost in replica-hours, against staying at its peak count.

import { byId, html, render } from "../dom.js";
import { hour, plural, span } from "../format.js";
import { figures } from "../parts.js";

const hours = new Intl.NumberFormat("en", { maximumFractionDigits: 1, maximumSignificantDigits: 2, roundingPriority: "morePrecision" });
const share = new Intl.NumberFormat("en", { style: "percent" });

export function showUsage(timeline) {
  const { used, atPeak, peakReplicas, knownHours } = timeline?.replicaHours ?? {};
  if (!knownHours) return render(byId("usage"));
  const aside = (text) => html("span", { class: "detail" }, ` ${text}`);
  const isWhole = knownHours * hour > 0.99 * (timeline.until - timeline.since);
  render(byId("usage"), figures({
    "Replica-hours used": [hours.format(used), !isWhole && aside(`in the ${span(knownHours * 3600)} known`)],
    "Staying at the peak": [hours.format(atPeak), aside(`with ${plural(peakReplicas, "replica")}`)],
    "Saved": [hours.format(Math.max(atPeak - used, 0)), atPeak > 0 && aside(`or ${share.format(Math.max(1 - used / atPeak, 0))}`)],
  }));
}
