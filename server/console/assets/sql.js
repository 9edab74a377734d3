// SQL over one collection. A query only reads; a write shows its counts, and asks, first.

import { act, ORIGIN, readRows } from "./api.js";
import { collections } from "./catalog.js";
import { confirmed } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { downloadButton } from "./download.js";
import { address, folded, nameParts, number, tableAddress } from "./format.js";
import { fixedRows } from "./rows.js";
import { emptyState, heading, linkButton, notice, receiptCounts, workButton } from "./widgets.js";

/** @param {string} table */
const quoted = (table) => `"${nameParts(table).name.replaceAll('"', '""')}"`;

/** @param {string} table */
export const firstQuery = (table) => `SELECT *\nFROM ${quoted(table)}\nLIMIT 100`;

/** @type {View} */
export function sqlView(main, query, signal) {
  const all = collections();
  const top = heading(
    "SQL",
    "SQLite's dialect, over all tables of one collection, whatever their format.",
  );
  if (!all.length) {
    const none = emptyState(
      "sql",
      "Nothing to query yet",
      "Save a table first.",
      linkButton("/upload", "upload", "Upload a file"),
    );
    return void fill(main, h("div", "page", top, none));
  }
  const asked = folded(query.get("collection") ?? "");
  const collection = h(
    "select",
    { onchange: showTables },
    all.map(({ name }) => h("option", { value: name, selected: folded(name) === asked }, name)),
  );
  const members = () => all[collection.selectedIndex].members;
  const editor = h(
    "textarea",
    { class: "editor", rows: 6, spellcheck: "false", "aria-label": "SQL" },
    query.get("sql") ?? firstQuery(members()[0].table),
  );
  const names = h("div", "chips");
  const results = h(
    "div",
    "panel",
    h("div", "framed", emptyState("sql", "Results appear here", "Run the query with Ctrl+Enter.")),
  );
  const download = h("span");

  function showTables() {
    /** @param {string} table */
    const insert = (table) => {
      editor.setRangeText(quoted(table), editor.selectionStart, editor.selectionEnd, "end");
      editor.focus();
    };
    fill(
      names,
      members().map(({ table }) =>
        h(
          "button",
          { title: "Insert this name", onclick: () => insert(table) },
          nameParts(table).name,
        ),
      ),
    );
  }

  function statement() {
    const request = { collection: collection.value, sql: editor.value };
    history.replaceState(null, "", address("/sql", request));
    fill(download);
    return request;
  }

  const run = workButton("primary", "Run query", results, async () => {
    const ticket = statement();
    fill(results, fixedRows(await readRows(ticket, signal), "The query matched nothing."));
    fill(
      download,
      downloadButton("query", () => ticket),
    );
  });
  const write = workButton(
    { title: "For INSERT, UPDATE and DELETE" },
    "Run as a write…",
    results,
    async () => {
      const request = { ...statement(), origin: ORIGIN };
      /** @type {Receipt} */
      const plan = await act("execute", { ...request, dry_run: true });
      if (!(await confirmed(`Write to ${plan.table}?`, receiptCounts(plan), "Commit"))) return;
      /** @type {Receipt} */
      const receipt = await act("execute", { ...request, if_version: plan.version - 1 });
      const link = h("a", { href: tableAddress(receipt.table) }, receipt.table);
      fill(
        results,
        notice("success", link, ` is now at version ${number(receipt.version)}.`),
        receiptCounts(receipt),
      );
    },
  );
  editor.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run.click();
  };

  showTables();
  fill(
    main,
    h(
      "div",
      "page full",
      top,
      h("div", "actions", h("label", "check", "Collection", collection), names),
      editor,
      h("div", "actions", run, write, h("span", "grow"), download),
      results,
    ),
  );
}
