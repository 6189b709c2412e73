// Ties the address, the data and the views together.

import { load } from "./api.js";
import { assetView } from "./asset.js";
import { h, patch, printable } from "./dom.js";
import { Feed } from "./feed.js";
import { fleetView } from "./fleet.js";
import { updateScrollPadding } from "./overlays.js";
import * as routes from "./route.js";
import { statusView, title } from "./status.js";

const TYPING_MS = 150;

const view = document.getElementById("view");
const feed = new Feed((signal) => load(route, signal), draw);
let route = routes.current();
let fleetPlace = { route: {}, scrollY: 0 }; // to come back to
let arriving = false;

function draw() {
  const data = feed.data?.route.asset === route.asset ? feed.data : null;
  const hadFocus = view.contains(document.activeElement);
  drawStatus();
  if (!data) patch(view, h("p.empty", feed.failure ? "Nothing to show." : "Loading…"));
  else if (route.asset) patch(view, assetView(data, route, routes.link(fleetPlace.route), feed.isOld));
  else patch(view, fleetView(data, route, feed.isOld));
  updateScrollPadding();
  if (hadFocus && !view.contains(document.activeElement)) view.focus({ preventScroll: true });
  if (data && arriving) {
    arriving = false;
    view.focus({ preventScroll: true });
    scrollTo(0, route.asset ? 0 : fleetPlace.scrollY);
  }
}

function drawStatus() {
  patch(document.getElementById("status"), statusView(feed));
  view.classList.toggle("old", feed.isOld);
  document.title = printable(title(feed, route));
}

addEventListener("hashchange", () => {
  const before = route;
  route = routes.current();
  if (!before.asset && route.asset) fleetPlace = { route: before, scrollY };
  if (!before.asset && route.page !== before.page) scrollTo(0, 0);
  arriving ||= route.asset !== before.asset;
  feed.restart(route.find === before.find ? 0 : TYPING_MS);
  draw();
});

document.addEventListener("visibilitychange", () => {
  feed.restart();
  drawStatus();
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("find");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape" && route.supposed.size) routes.amend({ supposed: [] });
});

history.scrollRestoration = "manual";
setInterval(() => document.hidden || (feed.isOld ? draw() : drawStatus()), 1000);
feed.restart();
draw();
