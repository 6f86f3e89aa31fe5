// The dialog in which a token is typed after a refusal.

import { byId, render } from "./dom.js";
import { refusal } from "./parts.js";
import { typedToken } from "./token.js";

const dialog = byId("token-dialog");
const form = byId("token-form");
const forget = byId("forget-token");

let retry;

// askForToken tries each token that is typed on the refused request, and resolves to whether one worked.
export function askForToken(request) {
  retry = request;
  form.reset();
  render(byId("token-outcome"));
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "accepted"), { once: true }));
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = form.elements.token.value.trim();
  try {
    await retry(token);
  } catch (error) {
    render(byId("token-outcome"), refusal(error));
    form.elements.token.select();
    return;
  }
  typedToken.set(token);
  forget.hidden = false;
  form.reset();
  dialog.close("accepted");
});

byId("token-cancel").addEventListener("click", () => dialog.close());

forget.hidden = !typedToken.get();
forget.addEventListener("click", () => {
  typedToken.set("");
  location.reload(); // so that nothing stays on the page that only the token could see
});
