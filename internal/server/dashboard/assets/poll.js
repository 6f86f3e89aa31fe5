// Refreshes one page at a time, and says when the agent stops answering.

import { Refusal } from "./api.js";
import { byId, html, render } from "./dom.js";
import { clockTime } from "./format.js";

const periodMs = 2000;

let page;
let timer;
let latestRound = 0;
let lastAnswer;

// poll takes a page as {load, show}: load fetches the data, and show draws it.
export function poll(newPage) {
  page = newPage;
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  const round = ++latestRound;
  const [result] = await Promise.allSettled([page.load()]);
  // A slow answer may be for a page that has been left, or from before a pause.
  if (round !== latestRound) return;

  timer = setTimeout(refresh, periodMs);
  showConnection(result.reason);
  if (result.status === "fulfilled") {
    lastAnswer = Date.now();
    page.show(result.value);
  }
}

function showConnection(error) {
  document.body.dataset.connection = error ? "lost" : "live";
  render(byId("connection"), error ? "Not connected" : "Live");
  render(byId("outage"), error && outage(error));
}

function outage(error) {
  const cause = error instanceof Refusal ? `The agent answers with an error: ${error.message}.` : "The agent is not answering.";
  return html("p", {}, html("strong", {}, cause), lastAnswer && ` What you see is from ${clockTime(lastAnswer)}.`, " Still trying.");
}

// Browsers slow the timers of a hidden tab to about one a minute.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
