// Pieces that several pages share. A tone is "good", "bad", "warn", "paused" or "plain".

import { html } from "./dom.js";
import { ago, moment, plural } from "./format.js";

export const isTroubled = (summary) => summary.problems?.length > 0;

export const badge = (tone, text) => html("span", { class: `badge ${tone}` }, text);

// statesOf lists a policy's states as [tone, name]. A paused policy can be troubled too.
export function statesOf(summary) {
  const states = [];
  if (isTroubled(summary)) states.push(["bad", "Troubled"]);
  if (summary.pause) states.push(["paused", "Paused"]);
  return states.length > 0 ? states : [["good", "Healthy"]];
}

export const stateBadges = (summary) =>
  html("span", { class: "badges" }, statesOf(summary).map(([tone, name]) => badge(tone, name)));

export function pauseTerms({ replicas, until }) {
  const hold = replicas === undefined ? "The count is left alone" : `Pinned to ${plural(replicas, "replica")}`;
  return `${hold} until ${until ? moment(until) : "someone resumes it"}.`;
}

export const age = (time) => html("time", { datetime: time, title: moment(time) }, ago(time));

export const card = (title, ...content) => html("section", { class: "card", "data-key": title }, html("h2", {}, title), content);

export const notice = (tone, title, ...content) =>
  html("section", { class: `notice ${tone}`, "data-key": tone }, html("h2", {}, title), content);

// The list scrolls when it is long, and so must be in the keyboard's reach.
export const problemList = (problems) =>
  html("ul", { class: "problems", tabindex: problems.length > 3 && 0 }, problems.map(problemItem));

const problemItem = ({ subject, reason, message }) =>
  html("li", {}, html("strong", {}, reason), " ", html("span", { class: "muted" }, subject), html("p", { class: "verbatim" }, message));
