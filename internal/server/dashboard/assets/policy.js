// One policy's page.

import { getHistory, getPolicy } from "./api.js";
import { resetCharts, showCharts } from "./charts.js";
import { byId, html, render } from "./dom.js";
import { eventsCard, explanationCards } from "./explanation.js";
import { readyOfCount } from "./format.js";
import { age, isTroubled, notice, pauseTerms, problemList, stateBadges } from "./parts.js";
import { resetPauseForm, showPauseForm } from "./pause-form.js";
import { refreshRequests, resetRequests } from "./requests.js";

// openPolicy returns the page to poll.
export function openPolicy(id) {
  showNameOnly(id);
  resetCharts();
  resetPauseForm(id);
  resetRequests(id);
  scrollTo(0, 0);
  byId("policy-name").focus({ preventScroll: true });
  return { load: () => load(id), show: (found) => (found ? show(found) : showMissing(id)) };
}

async function load(id) {
  try {
    const [details, history] = await Promise.all([getPolicy(id), getHistory(id)]);
    return { ...details, history };
  } catch (error) {
    if (error.status === 404) return null;
    throw error;
  }
}

function showName({ namespace, name, pause }, badges) {
  document.title = `${pause ? "Paused: " : ""}${namespace}/${name} · hpad`;
  render(byId("policy-name"), html("span", {}, html("span", { class: "muted" }, `${namespace}/`), name), badges);
}

function showNameOnly(id, alert) {
  showName(id);
  render(byId("policy-source"));
  render(byId("policy-alerts"), alert);
  byId("policy-body").hidden = true;
}

const showMissing = (id) =>
  showNameOnly(id, notice("warn", "No such policy", html("p", {}, "It may have been removed or renamed.")));

function show({ summary, policy, events, history }) {
  byId("policy-body").hidden = false; // first, since the charts measure their width
  showName(summary, stateBadges(summary));
  render(byId("policy-source"), `Scales ${summary.reference} · from ${policy.status.hpad.origin}`);
  render(byId("policy-alerts"),
    summary.pause && notice("paused", "Scaling is paused", html("p", {}, pauseTerms(summary.pause))),
    isTroubled(summary) && notice("bad", "This policy is in trouble", problemList(summary.problems)));
  render(byId("figures"), figures(summary, policy.status));
  render(byId("explanation"), explanationCards(policy));
  render(byId("events"), eventsCard(events ?? []));
  showCharts(history, summary);
  showPauseForm(summary);
  refreshRequests();
}

function figures(summary, { desiredReplicas, lastScaleTime, hpad: { lastSyncTime } }) {
  return Object.entries({
    "Replicas": readyOfCount(summary) ?? "Unknown",
    "Desired": desiredReplicas ?? "Unknown",
    "Bounds": `${summary.minReplicas} to ${summary.maxReplicas}`,
    "Last scale": lastScaleTime ? age(lastScaleTime) : "None yet",
    "Last sync": lastSyncTime ? age(lastSyncTime) : "None yet",
  }).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));
}
