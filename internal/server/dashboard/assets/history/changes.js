// What changed from one span to the next. A change is {tone, title, detail}.

// changesAt takes the last point before the span that observed the target, if there is one. No other knows of deploys or schedules.
export function changesAt(span, before) {
  if (span.isMissed) return [{ tone: "plain", title: `No syncs for ${span.length}` }];
  if (span.gap) return [];
  const { point } = span;
  return [...countChanges(point, before), ...eventChanges(point), ...laneChanges(point, before)];
}

// A scale's own event says again what its point does.
export const otherEvents = ({ events = [], scaledTo }) => events.filter(({ reason }) => scaledTo === undefined || reason !== "SuccessfulRescale");

// A decision opens with the next change of schedule, which would push the cause out of a short row.
const brief = (text) => text?.replace(/^next, the schedule [^;]*; /, "");

function countChanges({ current, scaledTo, decision }, before) {
  const changes = [];
  if (scaledTo !== undefined) changes.push({ tone: "replicas", title: `Scaled from ${current} to ${scaledTo}`, detail: brief(decision?.join("; ")) });
  // Someone else set the count, or the sync that did was thinned out.
  if (current !== undefined && before && current !== before.replicas) {
    changes.push({ tone: "plain", title: `The count had gone from ${before.replicas} to ${current}` });
  }
  return changes;
}

const eventTone = ({ type, reason }, { problems = [] }) => {
  if (type === "Warning" || problems.includes(reason)) return "warn";
  return reason === "Paused" || reason === "Resumed" ? "paused" : "plain";
};

const eventChanges = (point) => otherEvents(point).map((event) => ({ tone: eventTone(event, point), title: event.reason, detail: brief(event.message) }));

// laneChanges finds the starts and ends that have no event of their own.
function laneChanges(point, before) {
  const added = (list = [], to = []) => list.filter((item) => !to.includes(item));
  const told = (point.events ?? []).map((event) => event.reason);
  if (!before || point.replicas === undefined) return [];
  return [
    point.deploy && !before.deploy && { tone: "deploy", title: "A deploy began", detail: point.deploy },
    before.deploy && !point.deploy && { tone: "deploy", title: "The deploy ended" },
    added(point.schedules, before.schedules).map((name) => ({ tone: "schedule", title: `Schedule ${name} opened` })),
    added(before.schedules, point.schedules).map((name) => ({ tone: "schedule", title: `Schedule ${name} closed` })),
    added(added(point.problems, before.problems), told).map((reason) => ({ tone: "warn", title: `${reason} began` })),
    added(before.problems, point.problems).map((reason) => ({ tone: "good", title: `${reason} ended` })),
  ].flat().filter(Boolean);
}
