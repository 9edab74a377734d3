// The tables that the user may see, kept up to date for the views that list them.

import { call } from "./api.js";
import { folded, nameParts } from "./format.js";

const changes = new EventTarget();

/** In order of name. @type {TableSummary[]} */
export let tables = [];

export async function loadCatalog() {
  tables = await call("tables");
  changes.dispatchEvent(new Event("change"));
}

/** Calls `show` now, and after each change. @param {() => void} show @param {AbortSignal} signal */
export function followCatalog(show, signal) {
  changes.addEventListener("change", show, { signal });
  show();
}

/** @param {string} name */
export const findTable = (name) => tables.find(({ table }) => folded(table) === folded(name));

/** The tables whose name holds every word of `search`, by collection. @param {string} [search] */
export function collections(search = "") {
  const words = search.toLowerCase().split(/\s+/);
  const found = tables.filter(({ table }) =>
    words.every((word) => table.toLowerCase().includes(word)),
  );
  const groups = Map.groupBy(found, ({ table }) => folded(nameParts(table).collection));
  return [...groups.values()].map((members) => ({
    name: nameParts(members[0].table).collection,
    members,
  }));
}
