// One table: its facts, its notes and its tabs, all following its commits.

import { act, hasStatus, ORIGIN, tableInfo } from "./api.js";
import { loadCatalog } from "./catalog.js";
import { codePanel } from "./code.js";
import { columnsPanel } from "./columns.js";
import { confirmed, openDialog } from "./dialogs.js";
import { fill, h, icon } from "./dom.js";
import { downloadButton } from "./download.js";
import {
  address,
  count,
  formatName,
  nameParts,
  number,
  size,
  tableAddress,
  tableAt,
} from "./format.js";
import { historyPanel } from "./history.js";
import { watch } from "./live.js";
import { Profiles } from "./profiles.js";
import { changesPanel, rowsPanel, samplePanel } from "./rows.js";
import { firstQuery } from "./sql.js";
import { emptyState, failure, go, linkButton, messageOf, timeAgo, workButton } from "./widgets.js";

/**
 * What a tab is made from.
 * @typedef {object} Context
 * @property {TableInfo} info
 * @property {Profiles} profiles
 * @property {URLSearchParams} query
 * @property {(tab: string, query?: Record<string, string>) => string} tabAddress
 * @property {AbortSignal} signal
 */

/** @type {Map<string, [string, (context: Context) => Panel | Promise<Panel>]>} */
const TABS = new Map([
  ["rows", ["Rows", rowsPanel]],
  ["columns", ["Columns", columnsPanel]],
  ["sample", ["Sample", samplePanel]],
  ["history", ["History", historyPanel]],
  ["changes", ["Changes", changesPanel]],
  ["code", ["Write to it", codePanel]],
]);

/** @type {View} */
export async function tableView(main, query, signal) {
  const name = tableAt(location) ?? "";
  document.title = `${name} · Tabledock`;
  /** What is on show, for as long as the table keeps its kind and columns.
   * @type {{design: string, update: NonNullable<Panel["update"]>} | undefined} */
  let shown;
  let showing = new AbortController();

  async function refresh() {
    try {
      const info = await tableInfo(name, signal);
      const design = JSON.stringify([info.kind, info.columns]);
      if (design === shown?.design) return await shown.update(info);
      showing.abort();
      showing = new AbortController();
      shown = undefined;
      shown = {
        design,
        update: await show(main, info, query, AbortSignal.any([signal, showing.signal])),
      };
    } catch (error) {
      const isMissing = hasStatus(error, 404);
      // What is on show is better than an error while the daemon is away.
      if (shown && !isMissing) return;
      shown = undefined;
      const title = isMissing ? "No such table" : "This table can't be shown";
      fill(
        main,
        emptyState(
          isMissing ? "dataset" : "alert",
          title,
          messageOf(error),
          linkButton("/tables", "list", "All tables"),
        ),
      );
    }
  }

  watch(name, refresh, signal)();
}

/** @param {HTMLElement} main @param {TableInfo} info @param {URLSearchParams} query @param {AbortSignal} signal */
async function show(main, info, query, signal) {
  /** @type {Context["tabAddress"]} */
  const tabAddress = (tab, more = {}) => {
    const url = new URL(tableAddress(info.table), location.href);
    Object.entries({ tab, ...more }).forEach(([key, value]) => url.searchParams.set(key, value));
    return url.href;
  };
  const asked = query.get("tab") ?? "";
  const current = TABS.has(asked) ? asked : "rows";
  const tabs = [...TABS].map(([tab, [label]]) =>
    h("a", { href: tabAddress(tab), "aria-current": tab === current && "page" }, label),
  );
  const { collection, name } = nameParts(info.table);
  const [facts, report, waiting] = [
    h("ul", "facts", factsOf(info)),
    h("div"),
    h("div", { class: "panel", "aria-busy": "true" }),
  ];
  const notes = notesOf(info);
  const title = h(
    "h1",
    "",
    h("a", { href: address("/tables", { search: `${collection}/` }) }, collection),
    h("span", "slash", "/"),
    name,
  );
  const header = h("header", "heading", h("div", "", title, facts), actionsOn(info, report));
  fill(
    main,
    h(
      "div",
      "page full",
      header,
      notes.element,
      report,
      h("nav", { class: "tabs", "aria-label": "Table" }, tabs),
      waiting,
    ),
  );

  const profiles = new Profiles(info, signal);
  const panel = await TABS.get(current)?.[1]({ info, profiles, query, tabAddress, signal });
  waiting.replaceWith(panel?.element ?? "");
  return async (/** @type {TableInfo} */ next) => {
    fill(facts, factsOf(next));
    notes.update(next);
    profiles.update(next);
    await panel?.update?.(next);
  };
}

/** @param {TableInfo} info */
function factsOf({ kind, format, total_rows, columns, bytes, version, saved }) {
  const facts = [
    h("span", `badge ${kind}`, kind),
    formatName(format),
    count(total_rows, "row"),
    count(columns.length, "column"),
    size(bytes),
    `version ${number(version)}`,
    ["saved ", timeAgo(saved)],
  ];
  return facts.map((fact) => h("li", "", fact));
}

/** @param {TableInfo} info @param {HTMLElement} report */
function actionsOn({ table, kind }, report) {
  const { collection, name } = nameParts(table);
  const drop = workButton(
    { "aria-label": "Drop the table", title: "Drop the table" },
    icon("trash"),
    report,
    async () => {
      const rows = count((await tableInfo(table)).total_rows, "row");
      if (
        !(await confirmed(
          `Drop ${table}?`,
          `This deletes the table and its ${rows}, and can't be undone.`,
          "Drop the table",
        ))
      )
        return;
      await act("drop", { table, origin: ORIGIN });
      await loadCatalog();
      go("/tables");
    },
  );
  return h(
    "div",
    "actions tools",
    linkButton(address("/sql", { collection, sql: firstQuery(table) }), "sql", "Query"),
    kind === "resultset" && linkButton(address("/design", { table }), "design", "Design"),
    linkButton(address("/upload", { table }), "upload", "Upload"),
    downloadButton(name, () => ({ table })),
    drop,
  );
}

/** @param {TableInfo} info */
function notesOf({ table, notes }) {
  const [text, edit] = [h("p", ""), h("button", { class: "link", onclick: openEditor })];

  /** @param {{notes: string}} next */
  function update(next) {
    notes = next.notes;
    if (text.textContent !== notes) text.textContent = notes;
    edit.textContent = notes ? "Edit notes" : "Add notes";
  }

  async function openEditor() {
    const report = h("div");
    // Notes make no event, so somebody else's may be newer than those on show.
    await tableInfo(table).then(update, (error) => fill(report, failure(error)));
    const editor = h(
      "textarea",
      {
        rows: 8,
        "aria-label": "Notes",
        placeholder: "Where the rows come from, and what to know about them",
      },
      notes,
    );
    const save = workButton("primary", "Save notes", report, async () => {
      update(await act("set_notes", { table, notes: editor.value }));
      dialog.close();
    });
    /** @type {HTMLDialogElement} */
    const dialog = openDialog(`Notes on ${table}`, [editor, report], [save]);
    editor.focus();
  }

  update({ notes });
  return { element: h("div", "notes", text, edit), update };
}
