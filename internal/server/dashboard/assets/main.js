// Shows the page that the address names, and keeps it fresh.

import { openOverview } from "./overview.js";
import { openPolicy } from "./policy.js";
import { poll } from "./poll.js";
import { byId } from "./dom.js";
import { linkTo, policyIn } from "./route.js";
import { keepTokenIn } from "./token.js";

let shownPolicy = null;

function navigate() {
  const previous = shownPolicy;
  // The token leaves the address bar at once. Someone who pastes the link over a policy's page stays on that page.
  if (keepTokenIn(location.hash)) history.replaceState(null, "", previous ? linkTo(previous) : "#/");
  shownPolicy = policyIn(location.hash);
  byId("overview").hidden = Boolean(shownPolicy);
  byId("policy").hidden = !shownPolicy;
  poll(shownPolicy ? openPolicy(shownPolicy) : openOverview(previous));
}

addEventListener("hashchange", navigate);
navigate();
