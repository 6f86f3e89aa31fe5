// The changes of the range, newest first. Choosing one puts the cursor on it.

import { byId, html, render } from "../dom.js";
import { count, moment } from "../format.js";
import { badge } from "../parts.js";
import { pin } from "./cursor.js";

const list = byId("changes");
const buttons = () => [...list.querySelectorAll("button")];

export function showChanges(timeline) {
  const changed = timeline?.spans.filter((span) => span.changes.length > 0 && span.time >= timeline.since) ?? [];
  render(byId("changes-title"), "Changes", changed.length > 0 && html("span", { class: "muted" }, ` ${count(changed.length)}`));
  let note = timeline?.isThinned && "Not every sync is shown. Zoom in for more.";
  if (timeline && changed.length === 0) note = "None in this range.";
  render(byId("changes-note"), note);
  render(list, changed.toReversed().map(row));
}

export const rewindChanges = () => list.scrollTo(0, 0);

const row = ({ start, time, changes }) =>
  html("li", { "data-key": start },
    html("button", { type: "button", "data-time": time },
      html("span", { class: "entry-head" },
        html("span", { class: "badges" }, changes.map(({ tone, title }) => badge(tone, title))),
        html("span", { class: "detail" }, moment(start))),
      html("span", { class: "detail clamped" }, changes.map((change) => change.detail).filter(Boolean).join(". "))));

// markChange also makes the list one stop for the Tab key, within which the arrow keys move.
export function markChange(span) {
  const all = buttons();
  const current = all.find((button) => Number(button.dataset.time) === span?.time);
  for (const button of all) {
    button.ariaCurrent = button === current ? "true" : null;
    button.tabIndex = button === (current ?? all[0]) ? 0 : -1;
  }
}

// revealChange scrolls the list alone, where scrollIntoView would move the page too.
export function revealChange() {
  const current = list.querySelector("[aria-current]")?.getBoundingClientRect();
  if (!current) return;
  const frame = list.getBoundingClientRect();
  list.scrollTop += Math.min(current.top - frame.top, 0) || Math.max(current.bottom - frame.bottom, 0);
}

list.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button) pin(Number(button.dataset.time));
});

list.addEventListener("keydown", (event) => {
  const all = buttons();
  const index = all.indexOf(event.target);
  const next = all[{ ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: all.length - 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
});
