// The agent's routes. They are relative, so that the page also works under a proxy's path prefix.

import { pathOf } from "./route.js";
import { ownerToken } from "./token.js";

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

// change shows the owner token only after a refusal, since it takes the place of a password that the browser would send.
async function change(path, terms) {
  const post = (headers) =>
    request(path, { method: "POST", headers: { "Content-Type": "application/json", ...headers }, body: JSON.stringify(terms) });
  try {
    return await post({});
  } catch (error) {
    if (error.status !== 403 || !ownerToken()) throw error;
    return post({ Authorization: `Bearer ${ownerToken()}` });
  }
}

export const pause = (id, terms) => change(`policies/${pathOf(id)}/pause`, terms);
export const resume = (id) => change(`policies/${pathOf(id)}/resume`);
