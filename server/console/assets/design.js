// Designing a resultset: a new one, or changes to one that exists.

import { act, ORIGIN, tableInfo } from "./api.js";
import { collections } from "./catalog.js";
import { confirmed } from "./dialogs.js";
import { fill, h, icon } from "./dom.js";
import { count, tableAddress } from "./format.js";
import {
  field,
  go,
  heading,
  listing,
  select,
  suggestions,
  textInput,
  typeSuggestions,
  workButton,
} from "./widgets.js";

/** A column as it is wanted, and as it is stored. @typedef {{name: string, type: string, role: string, stored?: Column}} Draft */

const ROLES = { "": "None", key: "Key", created: "Created", updated: "Updated" };
const STAMP = "timestamp[us, UTC]";
const ROLE_HELP =
  "The key tells rows apart, and may span several columns. The daemon fills the created column when a row is inserted, and the updated column whenever it is written.";

/** @type {View} */
export async function designView(main, query, signal) {
  const table = query.get("table");
  const stored = table ? await tableInfo(table, signal) : undefined;
  /** @type {Draft[]} */
  const drafts = stored?.columns.map((column) => ({
    ...column,
    role: column.role ?? "",
    stored: column,
  })) ?? [
    { name: "id", type: "int64", role: "key" },
    { name: "name", type: "string", role: "" },
    { name: "created_at", type: STAMP, role: "created" },
    { name: "updated_at", type: STAMP, role: "updated" },
  ];
  const [collection, name] = [
    textInput({ value: "default", list: "collections" }),
    textInput({ placeholder: "people" }),
  ];
  const [columns, report] = [h("div", "drafts"), h("div")];

  function showColumns() {
    const rows = drafts.map((draft, at) => {
      /** @param {HTMLInputElement | HTMLSelectElement} control @param {"name" | "type" | "role"} part */
      const bound = (control, part) => {
        control.value = draft[part];
        control.ariaLabel = `Column ${at + 1} ${part}`;
        control.oninput = () => (draft[part] = control.value);
        return control;
      };
      const remove = () => {
        drafts.splice(at, 1);
        showColumns();
        add.focus();
      };
      return [
        bound(textInput(), "name"),
        bound(textInput({ list: "types", class: "type" }), "type"),
        bound(select(ROLES), "role"),
        h(
          "button",
          { class: "quiet", "aria-label": `Remove column ${at + 1}`, onclick: remove },
          icon("close"),
        ),
      ];
    });
    fill(columns, listing(["Name", "Type", "Role", "#"], rows));
  }

  const add = h("button", "", icon("plus"), "Add a column");
  add.onclick = () => {
    drafts.push({ name: "", type: "string", role: "" });
    showColumns();
    columns.querySelector("tbody")?.lastElementChild?.querySelector("input")?.focus();
  };
  const save = workButton(
    "primary",
    stored ? "Apply the changes" : "Create the resultset",
    report,
    async () => {
      fill(report);
      const receipt = await (stored
        ? alter(stored, drafts)
        : create(`${collection.value}/${name.value}`, drafts));
      if (receipt) go(tableAddress(receipt.table));
    },
  );

  showColumns();
  const top = stored
    ? heading(
        `Design ${stored.table}`,
        "Stored values are converted exactly, or the change is refused.",
      )
    : heading(
        "Design a resultset",
        "A table that workers insert into, update and sync by its key.",
      );
  fill(
    main,
    h(
      "div",
      "page narrow",
      top,
      !stored && h("div", "fields", field("Collection", collection), field("Name", name)),
      columns,
      h("p", "muted", ROLE_HELP),
      report,
      h("div", "actions", add, h("span", "grow"), save),
      typeSuggestions(),
      suggestions(
        "collections",
        collections().map(({ name }) => name),
      ),
    ),
  );
}

/** @param {Draft[]} drafts */
function roles(drafts) {
  const named = (/** @type {Role} */ role) =>
    drafts.filter((draft) => draft.role === role).map(({ name }) => name);
  const [key, created, updated] = [named("key"), named("created"), named("updated")];
  if (created.length > 1 || updated.length > 1)
    throw new Error("Only one column can be the created one, and only one the updated one.");
  return { key, created: created[0] ?? null, updated: updated[0] ?? null };
}

/** @param {Draft[]} drafts */
const newColumns = (drafts) =>
  drafts.filter(({ stored }) => !stored).map(({ name, type }) => ({ name, type }));

/** @param {string} resultset @param {Draft[]} drafts @returns {Promise<Receipt>} */
function create(resultset, drafts) {
  const { key, ...stamps } = roles(drafts);
  return act("create_resultset", {
    resultset,
    columns: newColumns(drafts),
    key: key.length ? key : null,
    ...stamps,
    origin: ORIGIN,
  });
}

/** @param {TableInfo} table @param {Draft[]} drafts @returns {Promise<Receipt | undefined>} */
async function alter(table, drafts) {
  const kept = drafts.flatMap(({ stored, ...wanted }) => (stored ? [{ stored, ...wanted }] : []));
  const drop = table.columns
    .filter((column) => !kept.some(({ stored }) => stored === column))
    .map(({ name }) => name);
  // The key's order is the rows' order, so its old parts keep their places.
  const keyPlace = (/** @type {Draft} */ { stored }) =>
    stored?.role === "key" ? table.key.indexOf(stored.name) : table.key.length;
  const request = {
    resultset: table.table,
    drop,
    rename: Object.fromEntries(
      kept
        .filter(({ name, stored }) => name !== stored.name)
        .map(({ name, stored }) => [stored.name, name]),
    ),
    retype: Object.fromEntries(
      kept.filter(({ type, stored }) => type !== stored.type).map(({ name, type }) => [name, type]),
    ),
    add: newColumns(drafts),
    ...roles(drafts.toSorted((a, b) => keyPlace(a) - keyPlace(b))),
    origin: ORIGIN,
  };
  const loss = `This deletes the values of ${drop.join(", ")} in every row, and can't be undone.`;
  if (
    drop.length &&
    !(await confirmed(`Drop ${count(drop.length, "column")}?`, loss, "Drop and apply"))
  )
    return undefined;
  return act("alter_resultset", request);
}
