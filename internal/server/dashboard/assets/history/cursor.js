// The moment that the charts, the decision and the list of changes all point at.
// It is a time and not an index, so that it keeps its place when the history is read again or the range changes.

// pinned is set by a click, a touch or a key, and stays. hovered follows the mouse, and is shown while there is one.
// selection is the [start, end] of a drag.
export const cursor = { pinned: null, hovered: null, selection: null };

const moves = new EventTarget();

// onMove calls the listener with the name of the part that has moved.
export const onMove = (listener) => moves.addEventListener("move", ({ detail }) => listener(detail));

function move(part, value) {
  cursor[part] = value;
  moves.dispatchEvent(new CustomEvent("move", { detail: part }));
}

export function pin(time) {
  cursor.hovered = null;
  move("pinned", time);
}

export const hover = (time) => time === cursor.hovered || move("hovered", time);

export const select = (selection) => move("selection", selection);
