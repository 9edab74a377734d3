// The frame's left side: the views, and every table by collection. In a narrow window it is a menu.

import { token } from "./api.js";
import { collections, followCatalog } from "./catalog.js";
import { fill, h, icon } from "./dom.js";
import { compact, folded, nameParts, tableAddress, tableAt } from "./format.js";
import { liveStatus } from "./live.js";

/** More tables than this are reached by searching. */
const MAX_LINKS = 500;

/** @type {[string, import("./dom.js").IconName, string][]} */
const PLACES = [
  ["/tables", "list", "All tables"],
  ["/files", "file", "Written files"],
  ["/upload", "upload", "Upload a file"],
  ["/design", "design", "Design a resultset"],
  ["/sql", "sql", "SQL"],
];

/** @param {AbortSignal} signal */
export function sidebar(signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Find a table",
    "aria-label": "Find a table",
    "aria-keyshortcuts": "/",
    oninput: showTables,
    onkeydown: openFirst,
  });
  const tree = h("div", "tree");
  const places = PLACES.map(([href, symbol, label]) => h("a", { href }, icon(symbol), label));
  /** @type {HTMLButtonElement} */
  const toggle = h(
    "button",
    {
      class: "quiet toggle",
      "aria-label": "Menu",
      onclick: () => open(toggle.ariaExpanded !== "true"),
    },
    icon("menu"),
  );
  const brand = h(
    "a",
    { class: "brand", href: "/tables" },
    h("img", { src: "/assets/icon.svg", alt: "" }),
    "Tabledock",
  );
  const signOut = token.get() && h("button", { class: "quiet", onclick: leave }, "Sign out");
  const element = h(
    "nav",
    { class: "sidebar", "aria-label": "Main" },
    h("div", "top", brand, liveStatus, toggle),
    h(
      "div",
      "menu",
      h("div", "places", places),
      h("div", "find", search, h("kbd", "", "/")),
      tree,
      signOut,
    ),
  );

  /** @param {boolean} isOpen */
  function open(isOpen) {
    toggle.ariaExpanded = String(isOpen);
    element.classList.toggle("open", isOpen);
  }

  function showTables() {
    const focused = tree.querySelector(":focus")?.getAttribute("href");
    let room = MAX_LINKS;
    const groups = collections(search.value).flatMap(({ name, members }) => {
      const shown = members.slice(0, Math.max(0, room));
      room -= members.length;
      return shown.length ? [h("h2", "", name), ...shown.map(tableLink)] : [];
    });
    const none = search.value ? "No table has that name." : "No tables yet.";
    fill(
      tree,
      groups,
      !groups.length && h("p", "muted", none),
      room < 0 && h("p", "muted", "Search to find the others."),
    );
    [...tree.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }

  /** @param {KeyboardEvent} event */
  function openFirst(event) {
    if (event.key === "Enter") tree.querySelector("a")?.click();
  }

  function markPlace() {
    const path = location.pathname === "/" ? "/tables" : location.pathname;
    places.forEach(
      (link) => (link.ariaCurrent = link.pathname === path && !tableAt(location) ? "page" : null),
    );
    open(false);
    showTables();
  }

  /** @param {KeyboardEvent} event */
  function focusSearch(event) {
    if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
    event.preventDefault();
    open(true);
    search.select();
  }

  addEventListener("keydown", focusSearch, { signal });
  followCatalog(showTables, signal);
  return { element, markPlace };
}

/** @param {TableSummary} summary */
function tableLink({ table, kind, total_rows }) {
  const isHere = folded(table) === folded(tableAt(location) ?? "");
  return h(
    "a",
    { href: tableAddress(table), title: table, "aria-current": isHere && "page" },
    icon(kind),
    h("span", "clip", nameParts(table).name),
    h("small", "", compact(total_rows)),
  );
}

function leave() {
  token.forget();
  dispatchEvent(new Event("signedout"));
}
