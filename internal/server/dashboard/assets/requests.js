// The requests that a policy's workload should have, as a card.

import { getRecommendation } from "./api.js";
import { byId, html, render } from "./dom.js";
import { count, plural, span } from "./format.js";
import { age, badge, card } from "./parts.js";

// The advice moves slowly, and for a Compose service each answer costs the engine some calls.
const periodMs = 15000;

let shown;

export function resetRequests(id) {
  shown = { id, asked: -Infinity };
  render(byId("requests"));
}

// refreshRequests has a pace of its own, so that the rest of the page never waits for it.
export async function refreshRequests() {
  const mine = shown;
  if (performance.now() - mine.asked < periodMs) return;
  mine.asked = performance.now();
  const content = await getRecommendation(mine.id).then(recommendation, (error) => html("p", { class: "muted" }, `Unknown: ${error.message}`));
  if (mine === shown) render(byId("requests"), card("Recommended requests", content));
}

const recommendation = ({ containers, notes = [], warnings = [], snippet }) =>
  html("ul", { class: "entries" },
    containers.map((container) => [adviceEntry(container, "cpu"), adviceEntry(container, "memory")]),
    notes.map((note) => html("li", { class: "muted" }, note)),
    warnings.map(({ message }) => html("li", {}, badge("warn", "Warning"), " ", message)),
    snippet && html("li", {}, html("pre", { class: "code verbatim" }, snippet)));

function adviceEntry(container, resource) {
  if (!container[resource]) return false;
  const { unit, request, used, recommended, measuredSeconds, samples, enoughData } = container[resource];
  const amount = (n) => (unit === "m" ? `${n}m` : `${count(n)} ${unit}`);
  return html("li", {},
    html("div", { class: "entry-head" },
      html("span", {}, `${resource} of ${container.name}: `, html("strong", {}, amount(recommended))),
      !enoughData && badge("warn", "Too little data")),
    html("p", { class: "detail" },
      request !== undefined && `Requests ${amount(request)}. `,
      `${resource === "cpu" ? "Mostly within" : "Peaked at"} ${amount(used)} over ${span(measuredSeconds)}, in ${plural(samples, "sample")}, the last `,
      age(container.lastMeasured), "."));
}
