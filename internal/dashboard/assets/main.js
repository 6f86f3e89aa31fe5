// Shows the page that the address names, and keeps it fresh.

import { openOverview } from "./overview.js";
import { openPolicy } from "./policy.js";
import { poll } from "./poll.js";
import { byId } from "./dom.js";
import { policyIn } from "./route.js";

let shownPolicy = null;

function navigate() {
  const previous = shownPolicy;
  shownPolicy = policyIn(location.hash);
  byId("overview").hidden = Boolean(shownPolicy);
  byId("policy").hidden = !shownPolicy;
  poll(shownPolicy ? openPolicy(shownPolicy) : openOverview(previous));
}

addEventListener("hashchange", navigate);
navigate();
