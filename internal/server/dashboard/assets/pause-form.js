// Pausing and resuming the policy that is shown. A new pause replaces the present one whole, so the form starts from that.

import { needsToken, pause, resume } from "./api.js";
import { byId, html, render } from "./dom.js";
import { moment, plural } from "./format.js";
import { refusal } from "./parts.js";
import { refresh } from "./poll.js";
import { askForToken } from "./token-form.js";

const form = byId("pause-form");
const fields = form.elements;
const outcome = byId("pause-outcome");
const keepEnd = html("option", { value: "keep" });

const valuesInForm = () => Object.fromEntries(new FormData(form));

// unedited has each field's value as it was last filled or sent. A refresh leaves alone a field that has been changed since.
let unedited;

let policyId;
let summary;
let refusedOrder;

export function resetPauseForm(id) {
  policyId = id;
  unedited = valuesInForm();
  showOutcome();
}

export function showPauseForm(latest) {
  summary = latest;
  const isPaused = Boolean(summary.pause);
  render(byId("pause"), isPaused ? "Change pause" : "Pause");
  render(byId("go-to-pause"), isPaused ? "Resume or change…" : "Pause…");
  byId("pause").classList.toggle("primary", !isPaused);
  byId("resume").classList.toggle("primary", isPaused);
  // Not `disabled`, which would drop the focus from the button that was just pressed.
  byId("resume").ariaDisabled = String(!isPaused);
  fill(summary.pause ?? {});
}

function fill({ replicas = "", until, reason = "" }) {
  const before = valuesInForm();
  if (until) {
    render(keepEnd, `Until ${moment(until)}`);
    if (!keepEnd.isConnected) fields.forSeconds.prepend(keepEnd);
  } else {
    keepEnd.remove();
  }
  const values = { replicas: String(replicas), forSeconds: until ? keepEnd.value : "", reason };
  for (const [name, value] of Object.entries(values)) {
    // A list that loses its chosen option falls to another, which is no edit.
    const isEdited = before[name] !== unedited[name] && before[name] === fields[name].value;
    if (!isEdited && fields[name].value !== value) fields[name].value = value;
  }
  unedited = values;
}

function termsInForm() {
  const terms = {};
  if (fields.replicas.value) terms.replicas = Number(fields.replicas.value);
  if (fields.reason.value.trim()) terms.reason = fields.reason.value.trim();
  if (keepEnd.selected && keepEnd.isConnected) terms.until = summary.pause.until;
  else if (fields.forSeconds.value) terms.forSeconds = Number(fields.forSeconds.value);
  return terms;
}

// confirmCount resolves to whether a count is meant. It asks only about one outside the bounds.
function confirmCount(replicas) {
  const { namespace, name, minReplicas, maxReplicas } = summary;
  if (replicas === undefined || (replicas >= minReplicas && replicas <= maxReplicas)) return true;
  const bound = replicas < minReplicas ? `below its minimum of ${minReplicas}` : `above its maximum of ${maxReplicas}`;
  render(byId("confirm-title"), `Pin ${namespace}/${name} to ${plural(replicas, "replica")}?`);
  render(byId("confirm-text"), `That is ${bound}.`, replicas === 0 && " Every replica will be stopped.");
  const dialog = byId("confirm-dialog");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "pin"), { once: true }));
}

// send takes an order as {request, values, confirmation, endsPause}. Its request takes a token to try.
async function send(order) {
  const id = policyId;
  const [result] = await Promise.allSettled([order.request()]);
  if (id !== policyId) return;
  if (result.status === "fulfilled") return showDone(order);
  showOutcome(refusal(result.reason), needsToken(result.reason) && order);
  refresh();
}

function showDone({ values, confirmation, endsPause }) {
  // What was typed while the order was on its way is still an edit.
  unedited = values;
  // The next poll may be slow, and until then the form must not offer the count of a pause that has ended.
  if (endsPause) showPauseForm({ ...summary, pause: undefined });
  showOutcome(html("span", { class: "visually-hidden" }, confirmation)); // the sighted see the page change
  refresh();
}

function showOutcome(message, orderToRetry) {
  render(outcome, message);
  refusedOrder = orderToRetry;
  byId("pause-token").hidden = !orderToRetry;
}

// A refused order is no longer what the form says.
form.addEventListener("input", () => showOutcome());

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const id = policyId;
  const terms = termsInForm();
  const values = valuesInForm();
  if (await confirmCount(terms.replicas)) send({ request: (token) => pause(id, terms, token), values, confirmation: "Paused." });
});

byId("resume").addEventListener("click", () => {
  const id = policyId;
  if (summary.pause) send({ request: (token) => resume(id, token), values: valuesInForm(), confirmation: "Resumed.", endsPause: true });
});

byId("pause-token").addEventListener("click", async () => {
  const order = refusedOrder;
  if (!(await askForToken(order.request))) return;
  showDone(order);
  byId("pause").focus(); // the button that had the focus is gone
});

byId("go-to-pause").addEventListener("click", () => {
  form.scrollIntoView({ block: "center" });
  fields.replicas.focus();
});
