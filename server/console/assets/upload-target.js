// An upload's target: the table, the mode, and what a new table is to be like.

import { tableInfo } from "./api.js";
import { collections, findTable } from "./catalog.js";
import { fill, h } from "./dom.js";
import { count, folded, formatName, nameParts } from "./format.js";
import { checkField, failure, field, options, select, suggestions, textInput } from "./widgets.js";

/** What the columns are saved into. @typedef {{stored?: TableInfo, takesKey: boolean}} Aim */

/** @type {Record<string, string>} */
const MODES = {
  append: "adds the rows after the stored ones.",
  replace: "deletes all stored rows, and saves these.",
  upsert: "updates rows whose key is stored, and inserts the others.",
  insert: "inserts rows whose key is new, and ignores the others.",
  update: "updates rows whose key is stored, and ignores the others.",
  sync: "inserts, updates and deletes until the table equals the file.",
  delete: "deletes the rows whose key is in the file.",
  except: "deletes the rows whose key is not in the file.",
};

/** The safest comes first. @param {string} kind @param {TableInfo | undefined} stored */
function modesFor(kind, stored) {
  if (kind === "dataset") return stored ? ["append", "replace"] : ["create"];
  if (!stored) return ["upsert", "replace"];
  return stored.key.length
    ? ["upsert", "insert", "update", "sync", "replace", "delete", "except"]
    : ["replace"];
}

/** @param {string} suggested @param {(aim: Aim) => void} onAim @param {AbortSignal} signal */
export function targetStep(suggested, onAim, signal) {
  const collection = textInput({
    value: nameParts(suggested).collection,
    list: "collections",
    oninput: lookUp,
  });
  const name = textInput({ value: nameParts(suggested).name, list: "names", oninput: lookUp });
  const kind = select({ dataset: "Dataset", resultset: "Resultset" }, { onchange: show });
  const mode = select({}, { onchange: explainMode });
  const format = select({ parquet: "Parquet", csv: "CSV", sqlite: "SQLite" });
  const [created, updated] = [
    textInput({ placeholder: "None" }),
    textInput({ placeholder: "None" }),
  ];
  const repeats = select({
    "": "Refuse the file",
    first: "Keep the first row",
    last: "Keep the last row",
  });
  const loose = h("input", { type: "checkbox" });
  const [status, modeHelp, names] = [h("div", "muted"), h("span"), h("div")];
  const parts = {
    format: field("Format", format),
    created: field("Created column", created),
    updated: field("Updated column", updated),
    repeats: field("If a key comes twice", repeats),
    loose: checkField("Let the file change the table's columns", loose),
  };
  const target = () => `${collection.value}/${name.value}`;
  /** @type {TableInfo | undefined} */
  let stored;

  async function lookUp() {
    const asked = target();
    const members =
      collections().find(({ name }) => folded(name) === folded(collection.value))?.members ?? [];
    fill(
      names,
      suggestions(
        "names",
        members.map(({ table }) => nameParts(table).name),
      ),
    );
    try {
      const found = findTable(asked) && (await tableInfo(asked, signal));
      if (asked !== target()) return;
      stored = found;
      show();
    } catch (error) {
      fill(status, failure(error));
    }
  }

  function show() {
    if (stored) kind.value = stored.kind;
    kind.disabled = stored !== undefined;
    const modes = modesFor(kind.value, stored);
    const chosen = mode.value;
    fill(mode, options(Object.fromEntries(modes.map((mode) => [mode, mode]))));
    if (modes.includes(chosen) && !stored) mode.value = chosen;
    const isNewResultset = !stored && kind.value === "resultset";
    parts.format.hidden = stored !== undefined || isNewResultset;
    parts.created.hidden = parts.updated.hidden = !isNewResultset;
    parts.repeats.hidden = !isNewResultset && !stored?.key.length;
    parts.loose.hidden = !stored;
    const keyed = stored?.key.length ? `, with the key ${stored.key.join(", ")}` : "";
    fill(
      status,
      stored
        ? `${stored.table} exists: ${count(stored.total_rows, "row")} in ${formatName(stored.format)}${keyed}.`
        : `This makes a new ${kind.value}.${isNewResultset ? " Tick its key among the columns below." : ""}`,
    );
    explainMode();
    onAim({ stored, takesKey: isNewResultset });
  }

  function explainMode() {
    modeHelp.textContent = mode.value in MODES ? `The mode ${mode.value} ${MODES[mode.value]}` : "";
  }

  /** @param {string[]} key @returns {SaveRequest} */
  function request(key) {
    /** @param {HTMLElement} part @param {{value: string}} control */
    const given = (part, control) => (!part.hidden && control.value) || undefined;
    return {
      [kind.value]: target(),
      mode: mode.value,
      format: given(parts.format, format),
      key: key.length ? key : undefined,
      created: given(parts.created, created),
      updated: given(parts.updated, updated),
      on_duplicate: given(parts.repeats, repeats),
      enforce_schema: !(stored && loose.checked),
    };
  }

  show();
  lookUp();
  const element = h(
    "div",
    "stack",
    h(
      "div",
      "fields",
      field("Collection", collection),
      field("Table", name),
      field("Kind", kind),
      field("Mode", mode),
      parts.format,
      parts.repeats,
      parts.created,
      parts.updated,
    ),
    h("div", "muted", status, modeHelp, names),
    parts.loose,
    suggestions(
      "collections",
      collections().map(({ name }) => name),
    ),
  );
  return { element, request };
}
