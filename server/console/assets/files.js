// The written files: their list, and the first rows of one.

import { call, readRows } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { downloadButton } from "./download.js";
import { address, count, size } from "./format.js";
import { fixedRows } from "./rows.js";
import { emptyState, heading, listing, timeAgo } from "./widgets.js";

const MAX_LISTED = 500;

/** @type {View} */
export async function filesView(main, query, signal) {
  const path = query.get("path");
  fill(main, await (path ? oneFile(path, signal) : allFiles(signal)));
}

/** @param {AbortSignal} signal */
async function allFiles(signal) {
  /** @type {{files: WrittenFile[], more: boolean}} */
  const { files, more } = await call("files", undefined, signal);
  const search = h("input", {
    type: "search",
    placeholder: "Search by path",
    "aria-label": "Search files",
    oninput: show,
  });
  const found = h("div", "stack");

  function show() {
    const matches = files.filter(({ path }) =>
      path.toLowerCase().includes(search.value.toLowerCase()),
    );
    const rows = matches
      .slice(0, MAX_LISTED)
      .map(({ path, bytes, saved }) => [
        h("a", { class: "named", href: address("/files", { path }) }, icon("file"), path),
        size(bytes),
        timeAgo(saved),
      ]);
    const advice =
      "A save to a file, such as tabledock put rows.csv --file exports/rows.arrow, appears here.";
    if (!files.length) fill(found, emptyState("file", "No files yet", advice));
    else if (!rows.length)
      fill(found, emptyState("file", "No file has that path", "Try a shorter search."));
    else fill(found, listing(["Path", "#Size", "#Written"], rows));
    if (rows.length < matches.length)
      found.append(
        h(
          "p",
          "muted",
          `The first ${rows.length} of ${count(matches.length, "file")}. Search to find the others.`,
        ),
      );
    if (more)
      found.append(
        h(
          "p",
          "muted",
          `There are more files than the ${count(files.length, "file")} that are searched here.`,
        ),
      );
  }

  show();
  return h(
    "div",
    "page",
    heading(
      "Written files",
      "Arrow files that workers wrote once, under the daemon's files folder.",
      search,
    ),
    found,
  );
}

/** @param {string} path @param {AbortSignal} signal */
async function oneFile(path, signal) {
  // As a variable, so that a `${` in the path stays as it is.
  const ticket = { file: "${PATH}", variables: { PATH: path } };
  const name = path.replace(/^.*\/|\.[^./]*$/g, "");
  const rows = fixedRows(await readRows(ticket, signal), "This file holds only its columns.");
  return h(
    "div",
    "page full",
    heading(
      path,
      "A written Arrow file.",
      downloadButton(name, () => ticket),
    ),
    rows,
  );
}
