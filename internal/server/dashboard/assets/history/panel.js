// A policy's history: reads the range that the address names, and keeps the parts that show it in step.

import { Refusal } from "../api.js";
import { now } from "../clock.js";
import { byId, html, render } from "../dom.js";
import { interval } from "../format.js";
import { linkTo, policyIn, queryIn } from "../route.js";
import { markChange, revealChange, rewindChanges, showChanges } from "./change-list.js";
import { showCharts, showCursor, showValues, spokenValues } from "./charts.js";
import { listen } from "./controls.js";
import { cursor, onMove, pin } from "./cursor.js";
import { showMoment, spokenMoment } from "./moment.js";
import { between, presets, queryOf, rangeIn, refreshPeriodOf, shifted, timeIn, timeText, zoomed } from "./range.js";
import { readTimeline } from "./read.js";
import { spanAt } from "./timeline.js";
import { showUsage } from "./usage.js";

const zoomFactor = 4;
const [quarterHour, lastHour] = presets;

let policyId;
// defaultRange is for an address that names none.
let defaultRange;
// reading is {range, due, isUnderWay}. Each new range gets a new one, by which a late answer for the last is known.
let reading;
// timeline stays on the page until the next range has been read.
let timeline = null;
let addressTimer;

export function openHistory(id) {
  policyId = id;
  defaultRange = lastHour;
  show(null);
  followAddress();
}

export function followAddress() {
  const query = queryIn(location.hash);
  reading = { range: rangeIn(query) ?? defaultRange, due: 0, isUnderWay: false };
  const isMistaken = (query.since || query.until) && !rangeIn(query);
  reading.complaint = isMistaken && "The address has no range that can be read. One looks like since=6h, or has two times as since and until.";
  pin(timeIn(query.at) || null);
  showRangeControls();
  byId("history").ariaBusy = "true";
  refreshHistory();
}

// refreshHistory has a pace of its own, so that the rest of the page never waits for it.
export async function refreshHistory() {
  const mine = reading;
  if (mine.isUnderWay || Date.now() < mine.due) return;
  mine.isUnderWay = true;
  const [result] = await Promise.allSettled([readTimeline(policyId, mine.range)]);
  mine.isUnderWay = false;
  if (mine !== reading || !isOnPage()) return;

  byId("history").ariaBusy = null;
  const problem = result.reason ? failureText(result.reason) : mine.complaint;
  render(byId("history-failure"), problem && html("span", { class: "refusal" }, problem));
  const isFirstRead = mine.due === 0;
  if (result.reason) {
    // The charts of another range must not pass for those of this one.
    if (isFirstRead) show(null);
    return;
  }
  if (mine.range === lastHour && isFirstRead && isYoung(result.value)) {
    defaultRange = quarterHour;
    return followAddress();
  }
  mine.due = Date.now() + refreshPeriodOf(mine.range);
  show(result.value);
  if (!isFirstRead) return;
  rewindChanges();
  revealChange();
}

const isOnPage = () => linkTo(policyIn(location.hash) ?? {}) === linkTo(policyId);

// The first minutes of a history would be a sliver at the edge of an hour.
const isYoung = ({ spans }) => !spans.some((span) => (span.point || span.isMissed) && span.start < now() - quarterHour.length);

const failureText = (error) => `The history cannot be read: ${error instanceof Refusal ? error.message : "the agent is not answering"}.`;

function show(latest) {
  timeline = latest;
  render(byId("shown-range"), timeline && interval(timeline.since, timeline.until));
  showCharts(timeline);
  showUsage(timeline);
  showChanges(timeline);
  showAtCursor();
}

function showRangeControls() {
  const { length, until } = reading.range;
  render(byId("ranges"), presets.map((preset) =>
    html("a", {
      "href": linkTo(policyId, queryOf(preset)),
      "title": `The last ${preset.name}`,
      "aria-current": !until && length === preset.length && "true",
    }, preset.label)));
  byId("later").ariaDisabled = String(!until);
}

const pinnedSpan = () => (timeline ? spanAt(timeline, cursor.pinned) : undefined);

function showAtCursor() {
  const pointed = timeline && spanAt(timeline, cursor.hovered ?? cursor.pinned);
  const shown = pointed ?? timeline?.spans.at(-1);
  showCursor(timeline, pointed, cursor.selection);
  showValues(shown);
  showMoment(shown);
  markChange(pinnedSpan());
  byId("moment").classList.toggle("pinned", Boolean(pinnedSpan()));
  byId("release").ariaDisabled = String(!pinnedSpan());
}

onMove((part) => {
  showAtCursor();
  if (part !== "pinned") return;
  revealChange();
  // Announcing each refresh would drown out all else, so only the cursor's moves are.
  const span = pinnedSpan();
  render(byId("spoken-moment"), span && `${spokenMoment(span)}. ${spokenValues(span)}`);
  // A browser limits how often a page may change its address, and a held key would pass that limit.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(putCursorInAddress, 300);
});

function withCursor({ at: _, ...query }) {
  return linkTo(policyId, cursor.pinned === null ? query : { ...query, at: timeText(cursor.pinned) });
}

function putCursorInAddress() {
  if (isOnPage()) history.replaceState(history.state, "", withCursor(queryIn(location.hash)));
}

// A zoom in is an entry in the browser's history, so that both Back and "Zoom out" return to the range before it.
function zoomInTo(range) {
  if (linkTo(policyId, queryOf(range)) === linkTo(policyId, queryOf(reading.range))) return;
  putCursorInAddress();
  history.pushState({ isZoom: true }, "", withCursor(queryOf(range)));
  followAddress();
}

function replaceRange(range) {
  history.replaceState(history.state, "", withCursor(queryOf(range)));
  followAddress();
}

listen({
  timeline: () => timeline,
  zoomTo: (start, end) => zoomInTo(between(start, end)),
  zoomIn: () => zoomInTo(zoomed(reading.range, 1 / zoomFactor, pinnedSpan() && cursor.pinned)),
  zoomOut: () => (history.state?.isZoom ? history.back() : replaceRange(zoomed(reading.range, zoomFactor))),
  shift: (direction) => replaceRange(shifted(reading.range, direction)),
});

let drawnWidth = 0;
new ResizeObserver(() => {
  if (byId("charts").clientWidth === drawnWidth) return;
  drawnWidth = byId("charts").clientWidth;
  // Drawing changes the height, which an observer must not do in the frame that called it.
  requestAnimationFrame(() => show(timeline));
}).observe(byId("charts"));
