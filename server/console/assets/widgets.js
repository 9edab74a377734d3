// Small pieces that several views are made of.

import { fill, h, icon } from "./dom.js";
import { ago, moment, number } from "./format.js";

/** @typedef {import("./dom.js").IconName} IconName */
/** @typedef {import("./dom.js").Attributes} Attributes */

const TYPES = [
  "string",
  "int64",
  "int32",
  "float64",
  "decimal(18,2)",
  "bool",
  "date32",
  "timestamp[us]",
  "timestamp[us, UTC]",
  "time[us]",
  "binary",
];

export const COUNTS = /** @type {const} */ ([
  "inserted",
  "updated",
  "deleted",
  "unchanged",
  "ignored",
]);

/** @param {string} to */
export const go = (to) => dispatchEvent(new CustomEvent("go", { detail: to }));

/** @param {string} title @param {string} lead @param {Child[]} actions */
export function heading(title, lead, ...actions) {
  document.title = `${title} · Tabledock`;
  return h(
    "header",
    "heading",
    h("div", "", h("h1", "", title), h("p", "muted", lead)),
    h("div", "actions", actions),
  );
}

/** @param {IconName} symbol @param {string} title @param {string} advice @param {Child[]} actions */
export const emptyState = (symbol, title, advice, ...actions) =>
  h(
    "div",
    "empty",
    icon(symbol),
    h("h2", "", title),
    h("p", "muted", advice),
    h("div", "actions", actions),
  );

/** @param {"error" | "warning" | "success"} tone @param {Child[]} content */
export const notice = (tone, ...content) =>
  h(
    "div",
    { class: `notice ${tone}`, role: tone === "error" ? "alert" : "status" },
    icon(tone === "success" ? "check" : "alert"),
    h("div", "", content),
  );

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Nothing for work that the user stopped. @param {unknown} error */
export function failure(error) {
  const stopped = error instanceof DOMException && error.name === "AbortError";
  return !stopped && notice("error", messageOf(error));
}

/**
 * A button that rests while its work runs, and shows a failure in `report`.
 * @param {Attributes | string} attributes
 * @param {Child | Child[]} label
 * @param {Element} report
 * @param {() => Promise<unknown>} work
 */
export function workButton(attributes, label, report, work) {
  const button = h("button", attributes, label);
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  button.onclick = async () => {
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    await work().catch((error) => fill(report, failure(error)));
    button.ariaBusy = null;
  };
  return button;
}

/** @param {string} href @param {IconName} symbol @param {string} label @param {string} [style] */
export const linkButton = (href, symbol, label, style = "") =>
  h("a", { class: `button ${style}`, href }, icon(symbol), label);

/** @param {string} label @param {HTMLElement} control @param {Child} [hint] */
export const field = (label, control, hint) =>
  h(
    "div",
    "field",
    h("label", "", h("span", "", label), control),
    hint && h("small", "muted", hint),
  );

/** @param {string} label @param {HTMLInputElement} box */
export const checkField = (label, box) => h("label", "check", box, label);

/** @param {Record<string, string>} choices Labels by value. @param {Attributes} [attributes] */
export const select = (choices, attributes) => h("select", attributes, options(choices));

/** @param {Record<string, string>} choices */
export const options = (choices) =>
  Object.entries(choices).map(([value, label]) => h("option", { value }, label));

/** @param {Attributes} [attributes] */
export const textInput = (attributes) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

/** @param {string} id @param {string[]} values */
export const suggestions = (id, values) =>
  h(
    "datalist",
    { id },
    values.map((value) => h("option", { value })),
  );

/** For inputs with `list="types"`. */
export const typeSuggestions = () => suggestions("types", TYPES);

/** @param {Role | null} role */
export const roleBadge = (role) => role && h("span", `badge role-${role}`, role);

/** `refreshTimes` keeps it true. @param {string} time */
export const timeAgo = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

export function refreshTimes() {
  document.querySelectorAll("time").forEach((time) => (time.textContent = ago(time.dateTime)));
}

/** @param {string | null} value */
export function valueText(value) {
  if (value === null) return h("span", "null", "NULL");
  return value === "" ? h("span", { class: "blank", title: "Empty text" }) : value;
}

/**
 * @param {string[]} titles One that starts with `#` heads numbers.
 * @param {(Child | Child[])[][]} rows The last cell of a short one spans the rest.
 */
export function listing(titles, rows) {
  const style = titles.map((title) => (title.startsWith("#") ? "numeric" : ""));
  const head = titles.map((title, at) =>
    h("th", { class: style[at], scope: "col" }, title.replace(/^#/, "")),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      "",
      cells.map((cell, at) =>
        h("td", { class: style[at], colspan: at === cells.length - 1 && titles.length - at }, cell),
      ),
    ),
  );
  return h(
    "div",
    "listing",
    h("table", "", h("thead", "", h("tr", "", head)), h("tbody", "", body)),
  );
}

/** What a commit did, or would do. @param {Receipt} receipt */
export function receiptCounts(receipt) {
  /** @param {string} label @param {number} rows */
  const figure = (label, rows) =>
    h("div", rows ? label : "zero", h("dt", "", label), h("dd", "", number(rows)));
  return h(
    "div",
    "stack",
    h(
      "dl",
      "figures",
      COUNTS.map((verb) => figure(verb, receipt[verb])),
      figure("total", receipt.total_rows),
    ),
    receipt.warnings.map((warning) => notice("warning", warning)),
  );
}
