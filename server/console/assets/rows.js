// The panels that show a table's rows: all of them, a sample, and those changed since a version.

import { readRows } from "./api.js";
import { fill, h } from "./dom.js";
import { downloadButton } from "./download.js";
import { address, count, nameParts, number } from "./format.js";
import { Grid } from "./grid.js";
import { SAMPLE_ROWS } from "./profiles.js";
import { pageSource, TableSource } from "./sources.js";
import { emptyState, failure, linkButton, select } from "./widgets.js";

/** @typedef {import("./table.js").Context} Context */

const SAMPLE_SIZES = { 10: "10 rows", 100: "100 rows", 1000: "1,000 rows" };

/** A grid of one page, and how many rows that is. @param {RowPage} page @param {string} whyEmpty */
export function fixedRows(page, whyEmpty) {
  const source = pageSource(page);
  if (!source.total) return h("div", "framed", emptyState("dataset", "No rows", whyEmpty));
  const rows = count(source.total, "row");
  return h(
    "div",
    "framed",
    new Grid(source).element,
    h("footer", "", page.more ? `The first ${rows}. A download has them all.` : rows),
  );
}

/** @param {Context} context @returns {Promise<Panel>} */
export async function rowsPanel({ info, profiles, signal }) {
  const source = new TableSource(info, signal);
  await source.load(0);
  const grid = new Grid(source, profiles);
  const [report, summary] = [h("div"), h("span", "grow")];
  const none = emptyState(
    "dataset",
    "No rows yet",
    "They appear here as soon as they are saved.",
    linkButton(address("/upload", { table: info.table }), "upload", "Upload a file"),
  );
  const jump = h("input", {
    type: "number",
    min: 1,
    placeholder: "Go to row",
    "aria-label": "Go to row",
  });
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    grid.select(Number(jump.value) - 1);
    grid.element.focus();
  };
  source.onLoad = (error) => {
    fill(report, error !== undefined && failure(error));
    grid.draw();
  };
  profiles.addEventListener("change", () => grid.draw(), { signal });

  /** @param {TableInfo} next */
  function update(next) {
    source.update(next);
    none.hidden = next.total_rows > 0;
    summary.textContent = profiles.isSampled
      ? `≈ Charts and NULL shares come from a random sample of ${number(SAMPLE_ROWS)} rows`
      : "Charts count every row";
    grid.draw();
  }

  update(info);
  const footer = h(
    "footer",
    "",
    summary,
    h("span", "keys", h("kbd", "", "Enter"), " opens a cell"),
    h("form", { onsubmit }, jump),
  );
  return {
    element: h("div", "panel", report, h("div", "framed", grid.element, none, footer)),
    update,
  };
}

/**
 * Shows the rows of the latest ticket that it was given.
 * @param {AbortSignal} signal
 * @param {(page: RowPage) => Child} draw
 */
function results(signal, draw) {
  const element = h("div", "panel");
  let reading = new AbortController();
  /** @param {Ticket} ticket */
  async function show(ticket) {
    reading.abort();
    const own = (reading = new AbortController());
    element.ariaBusy = "true";
    const content = await readRows(ticket, AbortSignal.any([signal, own.signal])).then(
      draw,
      failure,
    );
    if (own.signal.aborted) return;
    fill(element, content).ariaBusy = null;
  }
  return { element, show };
}

/** A sample stays as it was drawn, whatever is saved later. @param {Context} context @returns {Panel} */
export function samplePanel({ info, signal }) {
  const found = results(signal, (page) => fixedRows(page, "The table is empty."));
  const method = select(
    { random: "Random", top: "Top" },
    { "aria-label": "Method", onchange: draw },
  );
  const rows = select(SAMPLE_SIZES, { "aria-label": "Size", onchange: draw });
  rows.value = "100";
  let seed = 0;

  /** @returns {Ticket} */
  const ticket = () => ({
    table: info.table,
    sample: { method: method.value === "top" ? "top" : "random", rows: Number(rows.value), seed },
  });

  function draw() {
    seed = Math.floor(Math.random() * 2 ** 32);
    found.show(ticket());
  }

  draw();
  const again = h("button", { onclick: draw }, "Sample again");
  const download = downloadButton(`${nameParts(info.table).name}-sample`, ticket);
  return {
    element: h(
      "div",
      "panel",
      h("div", "actions", method, rows, again, h("span", "grow"), download),
      found.element,
    ),
  };
}

/** @param {Context} context @returns {Panel} */
export function changesPanel({ info, query, signal }) {
  if (!info.key.length) {
    return {
      element: emptyState(
        "resultset",
        "Changes need a key",
        "Only a resultset with a key can tell which rows changed. History has the counts of every commit.",
      ),
    };
  }
  const found = results(signal, (page) =>
    fixedRows(changeFirst(page), "No row's data has changed since that version."),
  );
  /** @type {HTMLInputElement} */
  const since = h("input", {
    type: "number",
    min: 0,
    value: query.get("since") ?? info.version - 1,
    oninput: () => since.value && found.show(ticket()),
  });
  const present = h("span", "muted grow");
  const ticket = () => ({ table: info.table, changes_since: Number(since.value) });
  let shown = 0;

  /** @param {TableInfo} next */
  async function update({ version }) {
    if (version === shown) return;
    shown = version;
    since.max = String(version);
    present.textContent = `up to version ${number(version)}`;
    await found.show(ticket());
  }

  update(info);
  const download = downloadButton(`${nameParts(info.table).name}-changes`, ticket);
  const controls = h(
    "div",
    "actions",
    h("label", "check", "Rows changed since version", since),
    present,
    download,
  );
  return { element: h("div", "panel", controls, found.element), update };
}

/** The daemon sends `_change` last, where a wide table would hide it. @param {RowPage} page */
function changeFirst({ columns, values, more }) {
  return {
    columns: [...columns.slice(-1), ...columns.slice(0, -1)],
    values: [...values.slice(-1), ...values.slice(0, -1)],
    more,
  };
}
