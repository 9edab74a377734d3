// All collections and their tables.

import { collections, followCatalog, tables } from "./catalog.js";
import { fill, h, icon } from "./dom.js";
import { address, count, formatName, nameParts, number, size, tableAddress } from "./format.js";
import { emptyState, heading, linkButton, listing, timeAgo } from "./widgets.js";

/** @type {View} */
export function browseView(main, query, signal) {
  const search = h("input", {
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Search tables",
    value: query.get("search") ?? "",
    oninput: show,
  });
  const found = h("div", "stack wide collections");
  const upload = () => linkButton("/upload", "upload", "Upload a file", "primary");

  function show() {
    const focused = found.querySelector(":focus")?.getAttribute("href");
    const groups = collections(search.value);
    if (groups.length) fill(found, groups.map(collection));
    else if (tables.length)
      fill(found, emptyState("list", "No table has that name", "Try fewer words."));
    else
      fill(
        found,
        emptyState(
          "list",
          "No tables yet",
          "They appear here as soon as a worker saves rows.",
          upload(),
        ),
      );
    [...found.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
  }

  fill(
    main,
    h(
      "div",
      "page",
      heading("All tables", "Datasets and resultsets, by collection.", search, upload()),
      found,
    ),
  );
  followCatalog(show, signal);
}

/** @param {{name: string, members: TableSummary[]}} group */
function collection({ name, members }) {
  const rows = members.map((table) => [
    h(
      "a",
      { class: "named", href: tableAddress(table.table) },
      icon(table.kind),
      h("span", "clip", nameParts(table.table).name),
    ),
    h("span", `badge ${table.kind}`, table.kind),
    formatName(table.format),
    number(table.total_rows),
    size(table.bytes),
    timeAgo(table.saved),
  ]);
  const bytes = members.reduce((sum, table) => sum + table.bytes, 0);
  return h(
    "section",
    "stack",
    h(
      "div",
      "actions",
      h("h2", "", name),
      h("span", "muted grow", `${count(members.length, "table")} · ${size(bytes)}`),
      linkButton(address("/sql", { collection: name }), "sql", "Query", "quiet"),
    ),
    listing(["Table", "Kind", "Format", "#Rows", "#Size", "#Last save"], rows),
  );
}
