// The list of all policies, under the agent's own problems.

import { getProblems, getSummaries } from "./api.js";
import { byId, html, render } from "./dom.js";
import { count, plural, readyOfCount } from "./format.js";
import { dryRunNotice, healthOf, notice, pauseTerms, problemList, stateBadges, statesOf } from "./parts.js";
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

const page = { load: (token) => Promise.all([getSummaries(token), getProblems(token)]), show };

// openOverview returns the page to poll. Whoever comes back from a policy lands on its row.
export function openOverview(cameFrom) {
  document.title = "Policies · hpad";
  if (cameFrom) links().find((link) => link.hash === linkTo(cameFrom))?.focus();
  return page;
}

function show([newSummaries, problems]) {
  summaries = newSummaries.sort(byUrgency);
  const title = `The agent has ${plural(problems.length, "problem")}`;
  render(byId("agent-problems"),
    summaries.some((summary) => summary.dryRun) && dryRunNotice(),
    problems.length > 0 && notice("bad", title, problemList(problems, { withSubjects: true })));
  showRows();
}

const urgency = (summary) => 2 * healthOf(summary).rank + (summary.pause ? 1 : 0);

const byUrgency = (a, b) =>
  urgency(b) - urgency(a) || collator.compare(a.namespace, b.namespace) || collator.compare(a.name, b.name);

const causeText = ({ reason, message }) => `${reason} ${message}`.toLowerCase();

function searchText(summary) {
  const states = statesOf(summary).map(([, name]) => name);
  const causes = [...(summary.problems ?? []).map(causeText), summary.pause?.reason, summary.pause?.by];
  return [`${summary.namespace}/${summary.name}`, summary.reference, ...states, ...causes].join(" ").toLowerCase();
}

const filterWords = () => filter.value.toLowerCase().split(/\s+/).filter(Boolean);

function showRows() {
  if (!summaries) return;
  const words = filterWords();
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
  const having = (name) => count(matches.filter((summary) => statesOf(summary).some((state) => state[1] === name)).length);
  return [
    matches.length === summaries.length ? all : `${count(matches.length)} of ${all}`,
    `${having("Troubled")} troubled`,
    `${having("At maximum")} at maximum`,
    `${having("Paused")} paused`,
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
      summary.problems && mainCause(summary.problems),
      summary.pause && html("p", { class: "detail clamped" }, pauseTerms(summary.pause))),
    html("td", {}, (summary.targets ?? []).map((target) => html("p", { class: "code" }, target))),
    html("td", {},
      html("strong", {}, readyOfCount(summary) ?? "?"),
      html("p", { class: "detail" }, `${summary.minReplicas} to ${summary.maxReplicas}`)));

// mainCause shows the problem that the filter found, or else the first, which is the gravest.
function mainCause(problems) {
  const found = problems.find((problem) => filterWords().some((word) => causeText(problem).includes(word)));
  const { reason, message } = found ?? problems[0];
  const others = problems.length > 1 && ` (and ${problems.length - 1} more)`;
  return html("p", { class: "detail clamped" }, html("strong", {}, reason), others, ": ", message);
}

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
