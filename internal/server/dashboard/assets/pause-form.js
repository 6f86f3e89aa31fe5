// Pausing and resuming the policy that is shown.

import { Refusal, pause, resume } from "./api.js";
import { byId, html, render } from "./dom.js";
import { refresh } from "./poll.js";

const form = byId("pause-form");
const outcome = byId("pause-outcome");

let policyId;

export function resetPauseForm(id) {
  policyId = id;
  form.reset();
  render(outcome);
}

export function showPauseForm(summary) {
  render(byId("pause"), summary.pause ? "Change pause" : "Pause");
  byId("pause").classList.toggle("primary", !summary.pause);
  byId("resume").classList.toggle("primary", Boolean(summary.pause));
  // Not `disabled`, which would drop the focus from the button that was just pressed.
  byId("resume").ariaDisabled = String(!summary.pause);
}

// withCommands sets what the agent wrote between backticks as code.
const withCommands = (text) => text.split("`").map((part, i) => (i % 2 ? html("code", {}, part) : part));

async function send(request, confirmation) {
  const id = policyId;
  let message = html("span", { class: "visually-hidden" }, confirmation); // the sighted see the page change
  try {
    await request(id);
  } catch (error) {
    const reason = error instanceof Refusal ? error.message : "The agent did not answer, so this may not have taken effect.";
    message = html("span", { class: "refusal" }, withCommands(reason));
  }
  if (id === policyId) render(outcome, message);
  refresh();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  const terms = Object.fromEntries(filled.map(([name, value]) => [name, Number(value)]));
  send((id) => pause(id, terms), "Paused.");
});

byId("resume").addEventListener("click", ({ currentTarget }) => {
  if (currentTarget.ariaDisabled !== "true") send(resume, "Resumed.");
});
