// The agent's routes. They are relative, so that the page also works under a proxy's path prefix.

import { setClock } from "./clock.js";
import { pathOf } from "./route.js";
import { ownerToken, typedToken } from "./token.js";

// A hung agent must look like a stopped one, not like a quiet one.
const timeoutMs = 8000;

// Refusal is an answer that is not a success. Its message is the agent's reason.
export class Refusal extends Error {
  constructor(status, reason) {
    super(reason || `status ${status}`);
    this.status = status;
  }
}

export const needsToken = (error) => error.status === 401 || error.status === 403;

// Without a token, the browser sends the password that it asked for when it opened the page, if it did.
async function request(path, token, options = {}) {
  // X-Requested-With asks for a plain refusal. The browser would hide any other behind its password prompt.
  const headers = { "X-Requested-With": "fetch", ...options.headers };
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(`v1/${path}`, { cache: "no-store", signal: AbortSignal.timeout(timeoutMs), ...options, headers });
  setClock(response.headers.get("Date"));
  if (!response.ok) throw new Refusal(response.status, (await response.text()).trim());
  return response;
}

const get = async (path, token = typedToken.get()) => (await request(path, token)).json();

export const getSummaries = async (token) => (await get("summaries", token)).items ?? [];
export const getProblems = async (token) => (await get("problems", token)).items ?? [];
export const getPolicy = (id, token) => get(`policies/${pathOf(id)}`, token);
export const getHistory = (id, query) => get(`policies/${pathOf(id)}/history?${new URLSearchParams(query)}`);
export const getRecommendation = (id) => get(`policies/${pathOf(id)}/recommendation`);

// change shows the owner token only after a refusal, since it takes the place of a password that the browser would send.
async function change(path, terms, tokenToTry) {
  const post = (token) => request(path, token, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(terms) });
  if (tokenToTry) return post(tokenToTry);
  try {
    return await post(typedToken.get());
  } catch (error) {
    if (error.status !== 403 || !ownerToken.get()) throw error;
    return post(ownerToken.get()).catch((second) => {
      // An old link's token says nothing of why a password or a typed token was refused.
      throw second.status === 401 || (second.status === 403 && typedToken.get()) ? error : second;
    });
  }
}

export const pause = (id, terms, token) => change(`policies/${pathOf(id)}/pause`, terms, token);
export const resume = (id, token) => change(`policies/${pathOf(id)}/resume`, undefined, token);
