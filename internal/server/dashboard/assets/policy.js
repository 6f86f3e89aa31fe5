// One policy's page.

import { getPolicy } from "./api.js";
import { byId, html, render } from "./dom.js";
import { eventsCard, explanationCards } from "./explanation.js";
import { readyOfCount } from "./format.js";
import { openHistory, refreshHistory } from "./history/panel.js";
import { age, dryRunNotice, figures, healthOf, notice, pauseTerms, problemList, stateBadges } from "./parts.js";
import { resetPauseForm, showPauseForm } from "./pause-form.js";
import { refreshRequests, resetRequests } from "./requests.js";

// openPolicy returns the page to poll.
export function openPolicy(id) {
  showNameOnly(id);
  openHistory(id);
  resetPauseForm(id);
  resetRequests(id);
  scrollTo(0, 0);
  byId("policy-name").focus({ preventScroll: true });
  return { load: (token) => load(id, token), show: (found) => (found ? show(found) : showMissing(id)) };
}

async function load(id, token) {
  try {
    return await getPolicy(id, token);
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
  byId("go-to-pause").hidden = true;
}

const showMissing = (id) =>
  showNameOnly(id, notice("warn", "No such policy", html("p", {}, "It may have been removed or renamed.")));

function show({ summary, policy, events }) {
  byId("policy-body").hidden = false;
  byId("go-to-pause").hidden = false;
  const { tone, heading } = healthOf(summary);
  showName(summary, stateBadges(summary));
  render(byId("policy-source"), `Scales ${summary.reference} · from ${policy.status.hpad.origin}`);
  render(byId("policy-alerts"),
    summary.dryRun && dryRunNotice(),
    summary.pause && notice("paused", "Scaling is paused", html("p", {}, pauseTerms(summary.pause))),
    summary.problems && notice(tone, heading, problemList(summary.problems, { withSubjects: false })));
  render(byId("figures"), presentFigures(summary, policy.status));
  render(byId("explanation"), explanationCards(policy));
  render(byId("events"), eventsCard(events ?? []));
  showPauseForm(summary);
  refreshHistory();
  refreshRequests();
}

function presentFigures(summary, { desiredReplicas, lastScaleTime, hpad: { lastSyncTime } }) {
  return figures({
    "Replicas": readyOfCount(summary) ?? "Unknown",
    "Desired": desiredReplicas ?? "Unknown",
    "Bounds": `${summary.minReplicas} to ${summary.maxReplicas}`,
    "Last scale": lastScaleTime ? age(lastScaleTime) : "None yet",
    "Last sync": lastSyncTime ? age(lastSyncTime) : "None yet",
  });
}
