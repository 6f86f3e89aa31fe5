// The list of all policies, under the agent's own problems.

import { getProblems, getSummaries } from "./api.js";
import { byId, html, render } from "./dom.js";
import { count, plural, readyOfCount } from "./format.js";
import { isTroubled, notice, pauseTerms, problemList, stateBadges, statesOf } from "./parts.js";
import { linkTo } from "./route.js";

// Redrawing a thousand rows at each keystroke would be felt. The filter still searches them all.
const pageSize = 100;
const columns = ["Policy", "State", "Metrics, now/target", "Replicas"];
const collator = new Intl.Collator("en", { numeric: true });

const filter = byId("filter");
const showMore = byId("show-more");
const links = () => [...byId("policies").querySelectorAll("a")];

let summaries = null; // until the first answer
let rowLimit = pageSize;

// openOverview returns the page to poll. Whoever comes back from a policy lands on its row.
export function openOverview(cameFrom) {
  document.title = "Policies · hpad";
  if (cameFrom) links().find((link) => link.hash === linkTo(cameFrom))?.focus();
  return { load: () => Promise.all([getSummaries(), getProblems()]), show };
}

function show([newSummaries, problems]) {
  summaries = newSummaries.sort(byUrgency);
  const title = `The agent has ${plural(problems.length, "problem")}`;
  render(byId("agent-problems"), problems.length > 0 && notice("bad", title, problemList(problems)));
  showRows();
}

const urgency = (summary) => (isTroubled(summary) ? 2 : 0) + (summary.pause ? 1 : 0);

const byUrgency = (a, b) =>
  urgency(b) - urgency(a) || collator.compare(a.namespace, b.namespace) || collator.compare(a.name, b.name);

function searchText(summary) {
  const states = statesOf(summary).map(([, name]) => name);
  const reasons = (summary.problems ?? []).map((problem) => problem.reason);
  return [`${summary.namespace}/${summary.name}`, summary.reference, ...states, ...reasons].join(" ").toLowerCase();
}

function showRows() {
  if (!summaries) return;
  const words = filter.value.toLowerCase().split(/\s+/);
  const matches = summaries.filter((summary) => {
    const text = searchText(summary);
    return words.every((word) => text.includes(word));
  });
  render(byId("tally"), tally(matches));
  render(byId("policies"), matches.length > 0 ? table(matches.slice(0, rowLimit)) : emptyMessage());

  const rest = matches.length - rowLimit;
  showMore.hidden = rest <= 0;
  render(showMore, rest > pageSize ? `Show ${pageSize} more of ${count(rest)}` : "Show the rest");
}

function tally(matches) {
  const all = plural(summaries.length, "policy", "policies");
  return [
    matches.length === summaries.length ? all : `${count(matches.length)} of ${all}`,
    `${count(matches.filter(isTroubled).length)} troubled`,
    `${count(matches.filter((summary) => summary.pause).length)} paused`,
  ].join(" · ");
}

const emptyMessage = () =>
  html("p", { class: "empty" }, summaries.length > 0 ? "No policy matches the filter." : "The agent has no policies yet.");

const table = (shown) =>
  html("table", {},
    html("thead", {}, html("tr", {}, columns.map((name) => html("th", { scope: "col" }, name)))),
    html("tbody", {}, shown.map(row)));

const row = (summary) =>
  html("tr", { "data-key": linkTo(summary) },
    html("th", { scope: "row" },
      html("a", { href: linkTo(summary) }, html("span", { class: "muted" }, `${summary.namespace}/`), summary.name),
      html("p", { class: "detail" }, summary.reference)),
    html("td", {},
      stateBadges(summary),
      isTroubled(summary) && html("p", { class: "detail clamped" }, summary.problems[0].message),
      summary.pause && html("p", { class: "detail" }, pauseTerms(summary.pause))),
    html("td", {}, (summary.targets ?? []).map((target) => html("p", { class: "code" }, target))),
    html("td", {},
      html("strong", {}, readyOfCount(summary) ?? "?"),
      html("p", { class: "detail" }, `${summary.minReplicas} to ${summary.maxReplicas}`)));

filter.addEventListener("input", () => {
  rowLimit = pageSize;
  showRows();
});

showMore.addEventListener("click", () => {
  const firstNew = rowLimit;
  rowLimit += pageSize;
  showRows();
  links()[firstNew]?.focus();
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target === filter || byId("overview").hidden) return;
  event.preventDefault();
  filter.focus();
});
