// Pieces that several pages share. A tone is "good", "bad", "warn", "paused" or "plain".

import { Refusal } from "./api.js";
import { html, render } from "./dom.js";
import { ago, moment, plural, second } from "./format.js";

// healths has how each health that the agent reports is shown. A higher rank is listed first.
const healths = {
  Failing: { rank: 4, tone: "bad", name: "Troubled", heading: "This policy is in trouble" },
  AtMaximum: { rank: 3, tone: "warn", name: "At maximum", heading: "This policy is held at its maximum" },
  Waiting: { rank: 2, tone: "plain", name: "Waiting", heading: "This policy waits to scale" },
  Starting: { rank: 1, tone: "plain", name: "Starting", heading: "This policy has just started" },
  Healthy: { rank: 0, tone: "good", name: "Healthy", heading: "This policy would scale" },
};

// A leader of an older release reports no health.
export const healthOf = ({ health, problems }) => healths[health] ?? (problems ? healths.Failing : healths.Healthy);

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

// statesOf lists a policy's states as [tone, name]. A paused policy can be troubled too.
export function statesOf(summary) {
  const health = healthOf(summary);
  const states = [];
  if (health !== healths.Healthy || !summary.pause) states.push([health.tone, health.name]);
  if (summary.pause) states.push(["paused", "Paused"]);
  if (summary.dryRun) states.push(["plain", "Dry run"]);
  return states;
}

export const stateBadges = (summary) =>
  html("span", { class: "badges" }, statesOf(summary).map(([tone, name]) => badge(tone, name)));

export function pauseTerms({ replicas, until, reason, by }) {
  const hold = replicas === undefined ? "The count is left alone" : `Pinned to ${plural(replicas, "replica")}`;
  const terms = `${hold} until ${until ? moment(until) : "someone resumes it"}.`;
  return [terms, by && `Paused by ${by}.`, reason && `Reason: ${reason}`].filter(Boolean).join(" ");
}

export const dryRunNotice = () =>
  notice("plain", "This agent is a dry run", html("p", {}, "It decides, and changes no count. What it would have set is shown as desired, or allowed."));

export const age = (time) => html("time", { class: "age", datetime: new Date(time).toISOString(), title: moment(time) }, ago(time));

// Ages keep growing when no answer comes to redraw them.
setInterval(() => document.querySelectorAll(".age").forEach((time) => render(time, ago(time.dateTime))), second);

// withCommands sets what the agent wrote between backticks as code.
export const withCommands = (text) => text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

export const refusal = (error) =>
  html("span", { class: "refusal" }, error instanceof Refusal ? withCommands(error.message) : "The agent did not answer, so this may not have taken effect.");

export const steps = (sentences) => html("ol", { class: "steps" }, sentences.map((sentence) => html("li", {}, sentence)));

export const figures = (values) =>
  Object.entries(values).map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value)));

export const eventBadge = ({ type, reason }) => badge(type === "Warning" ? "warn" : "plain", reason);

export const card = (title, ...content) => html("section", { class: "card", "data-key": title }, html("h2", {}, title), content);

export const notice = (tone, title, ...content) =>
  html("section", { class: `notice ${tone}`, "data-key": tone }, html("h2", {}, title), content);

// The list scrolls when it is long, and so must be in the keyboard's reach. On a policy's own page, a problem needs no subject.
export const problemList = (problems, { withSubjects }) =>
  html("ul", { class: "problems", tabindex: problems.length > 3 && 0 }, problems.map(({ subject, namespace, reason, message }) =>
    html("li", {},
      html("strong", {}, reason),
      withSubjects && html("span", { class: "muted" }, ` ${subject}`, namespace && `, in namespace ${namespace}`),
      html("p", { class: "verbatim" }, message))));
