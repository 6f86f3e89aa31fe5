// What the agent saw and decided at the cursor.

import { byId, html, render } from "../dom.js";
import { interval, moment } from "../format.js";
import { badge, eventBadge, pauseTerms, steps } from "../parts.js";
import { otherEvents } from "./changes.js";

export function showMoment(span) {
  render(byId("moment-title"), span ? titleOf(span) : "Decision");
  render(byId("moment-body"), span && (span.gap ? gapBody(span) : syncBody(span.point)));
}

// spokenMoment is the card in short, for a screen reader.
export const spokenMoment = (span) =>
  [titleOf(span), span.gap ? interval(span.start, span.end) : outcomeOf(span.point), ...(span.point?.decision ?? [])].join(". ");

const titleOf = (span) => span.gap?.title ?? `Decision at ${moment(span.time)}`;

const gapBody = ({ gap, start, end, length }) => [
  html("p", {}, html("strong", {}, `For ${length}`), `, from ${interval(start, end)}.`),
  html("p", {}, gap.text),
];

function outcomeOf({ current, scaledTo, allowed }) {
  if (scaledTo !== undefined) return `Scaled from ${current} to ${scaledTo}`;
  if (current === undefined) return "The target could not be observed";
  return allowed === undefined || allowed === current ? `Stayed at ${current}` : `Decided on ${allowed}, and stayed at ${current}`;
}

function syncBody(point) {
  const { decision, pause, deploy, schedules = [], problems = [], minReplicas, maxReplicas } = point;
  // Some events only repeat the decision.
  const events = otherEvents(point).filter((event) => event.message !== decision?.join("; "));
  const untold = problems.filter((reason) => !events.some((event) => event.reason === reason));
  const line = (label, text) => html("p", {}, label, " ", text);
  return [
    line(html("strong", {}, `${outcomeOf(point)}.`), html("span", { class: "muted" }, `The bounds were ${minReplicas} to ${maxReplicas}.`)),
    decision && steps(decision),
    pause && line(badge("paused", "Paused"), pauseTerms(pause)),
    deploy && line(badge("deploy", "Deploy"), deploy),
    schedules.map((name) => line(badge("schedule", "Schedule"), name)),
    untold.length > 0 && html("p", { class: "badges" }, untold.map((reason) => badge("warn", reason))),
    events.map((event) => line(eventBadge(event), event.message)),
  ];
}
