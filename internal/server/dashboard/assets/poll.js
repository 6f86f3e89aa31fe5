// Refreshes one page at a time, and says when what it shows is no longer fresh.

import { Refusal, needsToken } from "./api.js";
import { now } from "./clock.js";
import { byId, render } from "./dom.js";
import { moment } from "./format.js";
import { age, withCommands } from "./parts.js";
import { askForToken } from "./token-form.js";

const periodMs = 2000;

// Each page has its own age: the overview keeps its rows while a policy is open.
const shownAt = new WeakMap();

let page;
let timer;
let latestRound = 0;
let failure;

// poll takes a page as {load, show}: load fetches the data, with a token to try if it is given one, and show draws it.
export function poll(newPage) {
  page = newPage;
  if (failure) showConnection();
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  const round = ++latestRound;
  const [result] = await Promise.allSettled([page.load()]);
  // A slow answer may be for a page that has been left, or from before a pause.
  if (round !== latestRound) return;

  timer = setTimeout(refresh, periodMs);
  // A browser drops a password that was refused, so only the first refusal can say that it is wrong.
  const isRepeat = failure?.status === 401 && result.reason?.status === 401;
  if (!isRepeat) failure = result.reason;
  showConnection();
  if (result.status === "fulfilled") {
    shownAt.set(page, now());
    page.show(result.value);
  }
}

function showConnection() {
  document.body.dataset.connection = failure ? "lost" : "live";
  render(byId("connection"), failure ? "Not connected" : "Live");
  byId("outage").hidden = !failure;
  byId("outage-token").hidden = !failure || !needsToken(failure);
  render(byId("outage-cause"), failure && withCommands(cause(failure)));
  const time = shownAt.get(page);
  render(byId("outage-age"), failure && [time && ["What you see is from ", age(time), `, at ${moment(time)}. `], "Still trying."]);
}

function cause(error) {
  if (!(error instanceof Refusal)) return "The agent is not answering.";
  return `The agent ${needsToken(error) ? "refuses" : "answers with an error"}: ${error.message.replace(/\.$/, "")}.`;
}

byId("outage-token").addEventListener("click", async () => {
  if (await askForToken(page.load)) refresh();
});

// Browsers slow the timers of a hidden tab to about one a minute.
document.addEventListener("visibilitychange", () => document.hidden || refresh());
