// Shows the page that the address names, and keeps it fresh.

import { byId } from "./dom.js";
import { followAddress } from "./history/panel.js";
import { openOverview } from "./overview.js";
import { openPolicy } from "./policy.js";
import { poll } from "./poll.js";
import { linkTo, policyIn } from "./route.js";
import { keepTokenIn } from "./token.js";

let shownPolicy = null;

function navigate(event) {
  // The token leaves the address bar at once. Someone who pastes the link over a page stays on that page.
  if (keepTokenIn(location.hash)) history.replaceState(null, "", (event && new URL(event.oldURL).hash) || "#/");
  const previous = shownPolicy;
  shownPolicy = policyIn(location.hash);
  if (shownPolicy && previous && linkTo(shownPolicy) === linkTo(previous)) return followAddress();

  byId("overview").hidden = Boolean(shownPolicy);
  byId("policy").hidden = !shownPolicy;
  poll(shownPolicy ? openPolicy(shownPolicy) : openOverview(previous));
}

addEventListener("hashchange", navigate);
navigate();
