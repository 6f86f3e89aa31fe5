// Why a policy does what it does, as cards. One with nothing to say is left out.

import { html } from "./dom.js";
import { count, moment, quantity } from "./format.js";
import { age, badge, card, eventBadge, steps } from "./parts.js";

export function explanationCards({ spec, status }) {
  const { decision, forecast, leftOut, notes, replicas } = status.hpad;
  const queries = (spec.metrics ?? []).map(identifierOf).filter((identifier) => identifier?.query);
  return [
    decision?.length > 0 && card("Last decision", steps(decision)),
    forecast && forecastCard(forecast),
    listCard("Conditions", status.conditions, conditionEntry),
    listCard("Notes", notes, (note) => entry(badge(note.warning ? "warn" : "plain", note.reason), null, note.message)),
    listCard("Replicas left out", leftOut, (left) => entry(html("strong", {}, left.replica), left.metric, left.reason)),
    listCard("Replicas", replicas, replicaEntry),
    listCard("Queries", queries, ({ name, query }) => entry(html("strong", {}, name), null, html("code", {}, query))),
  ];
}

export const eventsCard = (events) =>
  listCard("Events", events.toReversed(), eventEntry) || card("Events", html("p", { class: "muted" }, "None yet."));

const identifierOf = (metric) => (metric.pods ?? metric.object ?? metric.external)?.metric;

// A long list scrolls, and so must be in the keyboard's reach.
function listCard(title, items, toEntry) {
  if (!items?.length) return false;
  const isLong = items.length > 6;
  return card(title, html("ul", { class: isLong ? "entries long" : "entries", tabindex: isLong && 0 }, items.map(toEntry)));
}

const entry = (heading, aside, message) =>
  html("li", {},
    html("div", { class: "entry-head" }, html("span", {}, heading), html("span", { class: "detail" }, aside)),
    message && html("p", { class: "verbatim" }, message));

function conditionTone({ type, status, reason }) {
  if (reason === "ScalingPaused") return "paused"; // meant, and so no fault
  if (type === "ScalingLimited") return status === "True" ? "warn" : "good";
  return status === "False" ? "bad" : "good";
}

const conditionEntry = (condition) =>
  entry(badge(conditionTone(condition), condition.reason), `${condition.type}: ${condition.status}`, condition.message);

function forecastCard({ metric, unit, leadSeconds, reason, message, expected, replicas, outcome, accuracy, learnedFrom, pastError }) {
  const amount = (demand) => quantity(demand, unit);
  const percent = (share) => quantity(Math.round(1000 * share) / 10, "percent");
  const fact = (name, text) => entry(html("strong", {}, name), null, text);
  const wants = replicas === undefined ? "" : `, which wants ${replicas}`;
  return card("Forecast", html("ul", { class: "entries" },
    entry(badge(reason === "Active" ? "good" : "plain", reason), metric, message),
    expected !== undefined && fact("Expected", `${amount(expected)} within ${leadSeconds} s${wants}`),
    outcome && fact("Last outcome", `it expected ${amount(outcome.expected)}, and ${amount(outcome.came)} came`),
    accuracy && fact("Error", `${percent(accuracy.error)} of the demand, which stayed within the forecast ${percent(accuracy.covered)} of the time`),
    learnedFrom && fact("Learned from", learnedFrom),
    pastError && fact("Cannot learn from", pastError)));
}

function replicaEntry({ id, name, state, ready }) {
  const label = state === "running" ? (ready ? "ready" : "not ready") : state;
  const tone = { ready: "good", failed: "bad" }[label] ?? "warn";
  return entry(html("code", { title: id }, name || id), badge(tone, label));
}

function eventEntry(event) {
  const repeats = event.count > 1 && html("span", { class: "detail" }, ` ×${count(event.count)} since ${moment(event.first)}`);
  return entry([eventBadge(event), repeats], age(event.last), event.message);
}
