// Reads a range of a policy's history, and finds out what its edges mean.

import { getHistory } from "../api.js";
import { now } from "../clock.js";
import { hour, second } from "../format.js";
import { queryOf, stepOf } from "./range.js";
import { isLate, timelineOf } from "./timeline.js";

// Old syncs are kept minutes apart, so a range may begin or end far from any point and still have missed none.
// The points just outside it tell that from a gap.
export async function readTimeline(id, range) {
  const read = (part, step) => getHistory(id, { ...queryOf(part), step: `${step / second}s` });
  const history = await read(range, stepOf(range));
  const [since, until] = [history.since, history.until].map(Date.parse);
  const times = history.points.map((point) => Date.parse(point.time));

  const isOpen = (start, end) => times.length === 0 || isLate(end - start, history);
  const hourUpTo = (end) => read({ length: hour, until: end }, hour);
  const [before, after] = await Promise.all([
    isOpen(since, times[0]) && hourUpTo(since - 1),
    isOpen(times.at(-1), until) && range.until && until + second < now() && hourUpTo(until + hour + 1),
  ]);
  const neighbour = (reply, index) => (reply?.points?.length > 0 ? [withMetrics(reply.points.at(index), reply.metrics, history.metrics)] : []);
  return timelineOf({ ...history, points: [...neighbour(before, -1), ...history.points, ...neighbour(after, 0)] });
}

// withMetrics orders a point's values as another reply does.
function withMetrics(point, from, to) {
  const isSame = (a, b) => a?.name === b.name && a?.unit === b.unit;
  // A policy may have two metrics of one name, and each keeps its place.
  const places = to.map((metric, i) => (isSame(from[i], metric) ? i : from.findIndex((other) => isSame(other, metric))));
  const reorder = (values) => places.map((place) => values[place] ?? null);
  return { ...point, values: reorder(point.values), targets: reorder(point.targets) };
}
