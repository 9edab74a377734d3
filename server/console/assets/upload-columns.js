// An upload's columns: how the file is read, and each column's type, stored name and part in the key.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { count, folded, formatName, share } from "./format.js";
import {
  checkField,
  failure,
  field,
  listing,
  notice,
  roleBadge,
  select,
  suggestions,
  textInput,
  valueText,
} from "./widgets.js";

/** @typedef {import("./upload-target.js").Aim} Aim */
/** What the user said about one column. @typedef {{type?: string, name?: string, isKey?: boolean, isLeftOut?: boolean}} Edit */

const DETECT = "Detect";

/** The controls for the options of `tabledock put` that say how to read a file. */
function readingOptions() {
  const texts = {
    delimiter: select({ "": DETECT, ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar" }),
    date_order: select({ "": DETECT, dmy: "Day first", mdy: "Month first", ymd: "Year first" }),
    decimal: select({ "": DETECT, point: "Point: 1,234.5", comma: "Comma: 1.234,5" }),
    encoding: textInput({ placeholder: DETECT }),
    sheet: textInput({ placeholder: DETECT }),
  };
  const skip = h("input", { type: "number", min: 0, placeholder: DETECT });
  const [nulls, noHeader] = [
    textInput({ placeholder: "Such as n/a" }),
    h("input", { type: "checkbox" }),
  ];
  const element = h(
    "details",
    "",
    h("summary", "", "How the file is read"),
    h(
      "div",
      "fields",
      field("Delimiter", texts.delimiter),
      field("Date order", texts.date_order),
      field("Decimal mark", texts.decimal),
      field("Encoding", texts.encoding),
      field("Sheet", texts.sheet),
      field("Skip lines", skip),
      field("Text that means NULL", nulls),
      checkField("No header", noHeader),
    ),
  );
  const read = () => ({
    ...Object.fromEntries(
      Object.entries(texts).map(([key, { value }]) => [key, value || undefined]),
    ),
    skip_lines: skip.value ? Number(skip.value) : undefined,
    null: nulls.value ? [nulls.value] : [],
    no_header: noHeader.checked,
  });
  return { element, read };
}

/** A name without its case and spacing. @param {string} name */
const letters = (name) => name.toLowerCase().replace(/[\s_-]/g, "");

/** @param {string} id @param {AbortSignal} signal */
export function columnsStep(id, signal) {
  const reading = readingOptions();
  const [notes, report, table] = [
    h("p", "muted", "Reading the file…"),
    h("div"),
    h("div", "mapping"),
  ];
  /** @type {Aim} */
  let aim = { takesKey: false };
  /** @type {ColumnPreview[]} */
  let columns = [];
  /** By the column's name in the file. @type {Map<string, Edit>} */
  const edits = new Map();
  /** For each column, what brings its row up to date. @type {(() => void)[]} */
  let refreshers = [];
  let [previews, sampledRows] = [0, 0];

  /** @param {ColumnPreview} column */
  const editOf = ({ source }) =>
    edits.get(source) ?? /** @type {Edit} */ (edits.set(source, {}).get(source));
  /** @param {(name: string) => string} form @param {string} name */
  const storedLike = (form, name) =>
    aim.stored?.columns.find((stored) => form(stored.name) === form(name));
  /** @param {ColumnPreview} column */
  const nameOf = (column) =>
    editOf(column).name ||
    ((storedLike(folded, column.name) ?? storedLike(letters, column.name))?.name ?? column.name);
  const taken = () => columns.filter((column) => !editOf(column).isLeftOut);
  const types = () =>
    Object.fromEntries(
      columns.flatMap((column) =>
        editOf(column).type ? [[column.source, editOf(column).type]] : [],
      ),
    );

  /** @param {boolean} isNewLayout Whether the file may now have other columns. */
  async function preview(isNewLayout) {
    const own = ++previews;
    /** @param {object} more @returns {Promise<Preview>} */
    const read = (more) => call(`uploads/${id}/preview`, { ...reading.read(), ...more }, signal);
    try {
      if (isNewLayout) columns = (await read({})).columns;
      const found = await read({ types: types() });
      if (own !== previews) return;
      [columns, sampledRows] = [found.columns, found.rows];
      fill(
        notes,
        [
          `Read as ${formatName(found.format)}, from the first ${count(found.rows, "row")}`,
          ...found.notes,
        ].join(" · "),
      );
      fill(report);
      if (isNewLayout) showColumns();
      refreshers.forEach((refresh) => refresh());
    } catch (error) {
      fill(notes);
      fill(report, failure(error));
      reading.element.open ||= isNewLayout;
    }
    reading.element.open ||= columns.some(({ problem }) => problem);
  }

  function showColumns() {
    refreshers = [];
    const titles = [
      "Save",
      "In the file",
      "Type",
      "Save as",
      aim.takesKey ? "Key" : aim.stored ? "Stored type" : "",
      "#NULL",
      "Examples",
    ];
    const stored = suggestions("stored", aim.stored?.columns.map(({ name }) => name) ?? []);
    fill(table, columns.length > 0 && listing(titles, columns.map(row)), stored);
  }

  /** Controls stay while their row is brought up to date, so that they keep the focus. @param {ColumnPreview} first @param {number} at */
  function row(first, at) {
    const [edit, { source }] = [editOf(first), first];
    const save = h("input", {
      type: "checkbox",
      checked: !edit.isLeftOut,
      "aria-label": `Save ${source}`,
    });
    const type = textInput({
      list: "types",
      class: "type",
      value: edit.type,
      "aria-label": `Type of ${source}`,
    });
    const name = textInput({ list: "stored", value: edit.name, "aria-label": `Save ${source} as` });
    const key = h("input", {
      type: "checkbox",
      checked: edit.isKey,
      "aria-label": `${source} is in the key`,
    });
    const [match, nulls, examples] = [h("span", "name"), h("span"), h("div", "examples")];
    const refresh = () => {
      const column = columns[at] ?? first;
      const stored = storedLike(folded, nameOf(column));
      type.placeholder = column.type;
      name.placeholder = nameOf(column);
      fill(
        match,
        stored
          ? [h("span", "type", stored.type), roleBadge(stored.role)]
          : h("span", "badge new", "new column"),
      );
      nulls.textContent = share(column.nulls, sampledRows);
      fill(
        examples,
        column.problem
          ? notice("warning", column.problem)
          : column.examples.map((value) => h("span", "clip", valueText(value))),
      );
    };
    save.oninput = () => (edit.isLeftOut = !save.checked);
    key.oninput = () => (edit.isKey = key.checked);
    type.oninput = () => (edit.type = type.value.trim());
    type.onchange = () => preview(false);
    name.oninput = () => {
      edit.name = name.value;
      refresh();
    };
    refreshers.push(refresh);
    refresh();
    return [
      save,
      h("strong", "", source),
      type,
      name,
      aim.takesKey ? key : aim.stored && match,
      nulls,
      examples,
    ];
  }

  reading.element.onchange = () => preview(true);
  preview(true);
  return {
    element: h("div", "stack", notes, reading.element, report, table),
    /** @param {Aim} next */
    aimAt(next) {
      aim = next;
      showColumns();
    },
    key: () =>
      aim.takesKey
        ? taken()
            .filter((column) => editOf(column).isKey)
            .map(nameOf)
        : [],
    options() {
      const renamed = taken().filter((column) => nameOf(column) !== column.name);
      const rename = Object.fromEntries(renamed.map((column) => [column.source, nameOf(column)]));
      const exclude = columns
        .filter((column) => editOf(column).isLeftOut)
        .map(({ source }) => source);
      return { ...reading.read(), types: types(), rename, exclude };
    },
  };
}
