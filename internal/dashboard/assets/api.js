// The agent's routes. They are relative, so that the page also works under a proxy's path prefix.

import { pathOf } from "./route.js";

// A hung agent must look like a stopped one, not like a quiet one.
const timeoutMs = 8000;

// Refusal is an answer that is not a success. Its message is the agent's reason.
export class Refusal extends Error {
  constructor(status, reason) {
    super(reason || `status ${status}`);
    this.status = status;
  }
}

async function request(path, options) {
  const response = await fetch(`v1/${path}`, { cache: "no-store", signal: AbortSignal.timeout(timeoutMs), ...options });
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

const get = async (path) => (await request(path)).json();

export const getSummaries = async () => (await get("summaries")).items ?? [];
export const getProblems = async () => (await get("problems")).items ?? [];
export const getPolicy = (id) => get(`policies/${pathOf(id)}`);
export const getHistory = (id) => get(`policies/${pathOf(id)}/history`);
export const getRecommendation = (id) => get(`policies/${pathOf(id)}/recommendation`);

export const resume = (id) => request(`policies/${pathOf(id)}/resume`, { method: "POST" });

export const pause = (id, terms) =>
  request(`policies/${pathOf(id)}/pause`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(terms),
  });
