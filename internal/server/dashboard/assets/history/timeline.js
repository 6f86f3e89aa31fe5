// The agent's history as the page draws it: a row of spans, {start, end, time}, that lie end to end.
// A span has either the point of a sync, which holds until the span's end, or a gap, which says why there is none.

import { now } from "../clock.js";
import { second, span as lengthOfTime } from "../format.js";
import { changesAt } from "./changes.js";

// isLate allows for a sync that runs late by a period or two without any having been missed.
export const isLate = (wait, { periodSeconds }) => wait > 3 * periodSeconds * second;

const missed = { name: "no syncs", title: "Syncs were missed", text: "The agent was down or frozen, or did not run this policy. Nothing was decided, and the count is not known." };
const unrecorded = { name: "no record", title: "Nothing is recorded", text: "The agent did not run this policy then, or its history does not reach back this far." };

export function timelineOf(history) {
  const since = Date.parse(history.since);
  const until = Date.parse(history.until);
  // A link may reach into the future, in which no sync has been missed yet.
  const reachesTheFuture = since < now() && until > now() + 3 * second;
  const spans = spansOf(history, since, reachesTheFuture ? now() : until);
  let lastObserved;
  for (const span of spans) {
    span.changes = changesAt(span, lastObserved);
    if (span.point?.replicas !== undefined) lastObserved = span.point;
  }
  const isThinned = spans.some((span) => span.point && isLate(span.end - span.start, history));
  return { since, until, spans, isThinned, metrics: history.metrics, replicaHours: history.replicaHours };
}

function spansOf(history, since, until) {
  const { points, periodSeconds } = history;
  const times = points.map((point) => Date.parse(point.time));
  const spans = [];
  const addGap = (gap, start, end) => {
    const middle = (Math.max(start, since) + Math.min(end, until)) / 2;
    // A gap that ends at an edge may go on beyond it.
    const length = `${start === since || end === until ? "at least " : ""}${lengthOfTime((end - start) / second)}`;
    spans.push({ gap, start, end, time: middle, length, isMissed: gap === missed });
  };

  const first = times[0] ?? until;
  if (points[0]?.afterGap) addGap(missed, since, first);
  else if (points.length === 0 || isLate(first - since, history)) addGap(unrecorded, since, first);

  points.forEach((point, i) => {
    const start = times[i];
    const next = times[i + 1] ?? until;
    const endsInGap = points[i + 1] ? points[i + 1].afterGap : isLate(until - start, history);
    // The gap starts when the next sync was due.
    const end = endsInGap ? start + Math.min(periodSeconds * second, (next - start) / 2) : next;
    spans.push({ point, start, end, time: start });
    if (endsInGap) addGap(missed, end, next);
  });
  return spans.filter((span) => span.end > since && span.start <= until);
}

// spanAt returns undefined for a time outside the timeline.
export function spanAt({ since, until, spans }, time) {
  if (time === null || time > until || time < Math.min(since, spans[0].start)) return undefined;
  return spans.findLast((span) => span.start <= time) ?? spans[0];
}

// nearestSpan favours a change by the given time, so that a pointer can hit one among many syncs.
export function nearestSpan({ spans }, time, favour) {
  const distance = (span) => {
    const apart = span.gap ? Math.max(span.start - time, time - span.end, 0) : Math.abs(span.time - time);
    return span.changes.length > 0 ? apart - favour : apart;
  };
  return spans.reduce((best, span) => (distance(span) < distance(best) ? span : best));
}

// peakOf returns the first span with the highest count, or undefined if no count is known.
export function peakOf({ spans }) {
  const known = spans.filter((span) => span.point?.replicas !== undefined);
  return known.reduce((best, span) => (span.point.replicas > best.point.replicas ? span : best), known[0]);
}

// stretches joins neighbouring spans to which describe gives the same label, and leaves out those to which it gives none.
export function stretches(spans, describe) {
  const found = [];
  for (const span of spans) {
    const label = describe(span);
    if (!label) continue;
    const last = found.at(-1);
    if (last?.label === label && last.end === span.start) {
      last.end = span.end;
      last.spans.push(span);
    } else {
      found.push({ label, start: span.start, end: span.end, spans: [span] });
    }
  }
  return found;
}
