// The page's start: signing in, the frame, and which view an address shows.

import { hasStatus } from "./api.js";
import { browseView } from "./browse.js";
import { findTable, loadCatalog } from "./catalog.js";
import { designView } from "./design.js";
import { fill, h } from "./dom.js";
import { filesView } from "./files.js";
import { tableAddress, tableAt } from "./format.js";
import { stayLive, watch } from "./live.js";
import { sidebar } from "./sidebar.js";
import { showSignIn } from "./signin.js";
import { sqlView } from "./sql.js";
import { tableView } from "./table.js";
import { uploadView } from "./upload.js";
import { emptyState, go, messageOf, refreshTimes } from "./widgets.js";

const SAMPLE = "samples/marketing";
const VISITED_KEY = "tabledock.visited";

/** @type {Record<string, View>} */
const VIEWS = {
  "/files": filesView,
  "/upload": uploadView,
  "/design": designView,
  "/sql": sqlView,
};

/** Lasts while the user is signed in. */
let session = new AbortController();
/** Lasts while one view is on show. */
let visit = new AbortController();

async function start() {
  session = new AbortController();
  const { signal } = session;
  try {
    await loadCatalog();
  } catch (error) {
    if (!hasStatus(error, 401)) fill(document.body, h("main", "signin", broken(error, start)));
    return;
  }
  if (location.pathname === "/" && !localStorage.getItem(VISITED_KEY) && findTable(SAMPLE)) {
    history.replaceState(null, "", tableAddress(SAMPLE));
  }
  localStorage.setItem(VISITED_KEY, "yes");

  const nav = sidebar(signal);
  let main = h("main");
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to content");
  fill(document.body, skip, nav.element, main);

  const show = () => {
    // A new element, so that late answers for the last view have nowhere to land.
    const next = h("main", { tabindex: -1 });
    main.replaceWith(next);
    main = next;
    nav.markPlace();
    showView(main, show);
  };
  /** @param {Event} event */
  const move = (event) => {
    if (event instanceof CustomEvent) history.pushState(null, "", event.detail);
    show();
    main.focus();
  };
  addEventListener("popstate", move, { signal });
  addEventListener("go", move, { signal });
  show();
  watch(null, loadCatalog, signal);
  stayLive(signal);
}

/** @param {HTMLElement} main @param {() => void} retry */
async function showView(main, retry) {
  visit.abort();
  visit = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const view = tableAt(location) ? tableView : (VIEWS[location.pathname] ?? browseView);
  try {
    await view(main, new URLSearchParams(location.search), visit.signal);
  } catch (error) {
    fill(main, broken(error, retry));
  }
}

/** @param {unknown} error @param {() => void} retry */
function broken(error, retry) {
  return emptyState(
    "alert",
    "This can't be shown",
    messageOf(error),
    h("button", { onclick: retry }, "Try again"),
  );
}

addEventListener("signedout", () => {
  if (session.signal.aborted) return;
  session.abort();
  visit.abort();
  showSignIn(start);
});

addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a");
  if (!link || link.download || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)
    return;
  event.preventDefault();
  go(link.href);
});

// Leaving the page lets go of an upload. Coming back to a page that the browser kept starts anew.
addEventListener("pagehide", () => visit.abort());
addEventListener("pageshow", (event) => event.persisted && location.reload());

setInterval(refreshTimes, 20_000);
start();
