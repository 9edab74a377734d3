// Downloading a ticket's rows as a file. The browser streams it to disk, whatever its size.

import { call } from "./api.js";
import { openDialog } from "./dialogs.js";
import { h, icon } from "./dom.js";
import { formatName } from "./format.js";
import { checkField, workButton } from "./widgets.js";

const FORMATS = {
  csv: "opens anywhere",
  parquet: "keeps the types, and is small",
  arrow: "keeps the types",
  jsonl: "one object a line",
  xlsx: "up to a million rows",
};

/** @param {string} name The file's name, without an extension. @param {() => Ticket} ticket */
export function downloadButton(name, ticket) {
  return h("button", { onclick: () => offer(name, ticket()) }, icon("download"), "Download");
}

/** @param {string} name @param {Ticket} ticket */
function offer(name, ticket) {
  let chosen = "csv";
  const choices = Object.entries(FORMATS).map(([format, advice]) => {
    const radio = h("input", {
      type: "radio",
      name: "format",
      checked: format === chosen,
      onchange: () => (chosen = format),
    });
    const choice = checkField(formatName(format), radio);
    choice.append(h("span", "muted", advice));
    return choice;
  });
  const report = h("div");
  const start = workButton("primary", "Download", report, async () => {
    const { address } = await call("downloads", { ticket, format: chosen });
    h("a", { href: address, download: `${name}.${chosen}` }).click();
    dialog.close();
  });
  /** @type {HTMLDialogElement} */
  const dialog = openDialog(`Download ${name}`, [...choices, report], [start]);
}
