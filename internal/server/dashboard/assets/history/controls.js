// Turns the mouse, touches, keys and buttons into moves of the cursor and of the range.

import { byId } from "../dom.js";
import { shownAxis } from "./charts.js";
import { cursor, hover, pin, select } from "./cursor.js";
import { nearestSpan, peakOf, spanAt } from "./timeline.js";

const panel = byId("charts");

// A hand that moves less than this meant to click.
const leastDragPixels = 6;
const snapPixels = 4;

// listen takes {timeline, zoomTo, zoomIn, zoomOut, shift}, where timeline returns the one that is shown, if any.
export function listen(view) {
  listenToPointer(view);

  // go pins the span that choose finds, and leaves the cursor where it is if there is none.
  const go = (choose) => () => {
    const timeline = view.timeline();
    const span = timeline && choose(timeline, timeline.spans.indexOf(spanAt(timeline, cursor.pinned)));
    if (span) pin(span.time);
  };
  const isChange = (span) => span.changes.length > 0;
  // With no cursor the index is -1. Going back then starts from the end, and going on from the start.
  const previousSync = go(({ spans }, index) => (index < 0 ? spans.at(-1) : spans[index - 1]));
  const nextSync = go(({ spans }, index) => spans[index + 1]);
  const previousChange = go(({ spans }, index) => spans.slice(0, index < 0 ? undefined : index).findLast(isChange));
  const nextChange = go(({ spans }, index) => spans.slice(index + 1).find(isChange));
  const peak = go(peakOf);

  const keys = {
    "ArrowLeft": previousSync,
    "ArrowRight": nextSync,
    "Shift ArrowLeft": previousChange,
    "Shift ArrowRight": nextChange,
    "Home": go(({ spans }) => spans.find((span) => span.point)),
    "End": go(({ spans }) => spans.at(-1)),
    "p": peak,
    "P": peak,
    "+": view.zoomIn,
    "=": view.zoomIn,
    "-": view.zoomOut,
    "Escape": () => pin(null),
  };
  panel.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return; // the browser's own Back, Print and Zoom
    const action = (event.shiftKey && keys[`Shift ${event.key}`]) || keys[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });

  const buttons = {
    "previous-change": previousChange,
    "next-change": nextChange,
    "peak": peak,
    "release": () => pin(null),
    "zoom-in": view.zoomIn,
    "zoom-out": view.zoomOut,
    "earlier": () => view.shift(-1),
    "later": () => view.shift(1),
  };
  for (const [id, action] of Object.entries(buttons)) {
    byId(id).addEventListener("click", () => byId(id).ariaDisabled === "true" || action());
  }
}

// A mouse hovers, clicks to pin and drags to zoom. A finger cannot hover, so its drag moves the cursor.
function listenToPointer(view) {
  let pressed = null;

  const on = (type, handle) =>
    panel.addEventListener(type, (event) => {
      const timeline = view.timeline();
      if (!timeline) return;
      const axis = shownAxis(timeline);
      const time = axis.timeAt(event.clientX - panel.getBoundingClientRect().left);
      const nearest = nearestSpan(timeline, time, snapPixels * axis.msPerPixel).time;
      const isDrag = pressed !== null && Math.abs(event.clientX - pressed.x) >= leastDragPixels && time !== pressed.time;
      const dragged = isDrag ? [Math.min(pressed.time, time), Math.max(pressed.time, time)] : null;
      handle(event, { time, nearest, dragged });
    });

  on("pointerdown", (event, { time }) => {
    if (event.button !== 0) return;
    pressed = { x: event.clientX, time };
    panel.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event, { nearest, dragged }) => {
    if (event.pointerType === "touch") return dragged && pin(nearest);
    hover(nearest);
    if (pressed) select(dragged);
  });
  on("pointerup", (event, { nearest, dragged }) => {
    if (!pressed) return;
    if (dragged && event.pointerType !== "touch") view.zoomTo(...dragged);
    else pin(nearest);
  });
  // This follows a release, and also a touch that has turned into a scroll.
  panel.addEventListener("lostpointercapture", ({ target }) => {
    if (target !== panel) return;
    pressed = null;
    select(null);
  });
  panel.addEventListener("pointerleave", () => hover(null));
}
