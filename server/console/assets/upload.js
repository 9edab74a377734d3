// Uploading a file. It is sent once; then the user chooses a target, corrects its columns, sees a
// dry run and saves. Leaving at any point before that stores nothing.

import { sendFile } from "./api.js";
import { fill, h, icon } from "./dom.js";
import { size } from "./format.js";
import { columnsStep } from "./upload-columns.js";
import { saveStep } from "./upload-save.js";
import { targetStep } from "./upload-target.js";
import { failure, heading, typeSuggestions } from "./widgets.js";

/** @type {View} */
export function uploadView(main, query, signal) {
  const [body, report] = [h("div", "stack wide"), h("div")];
  /** @type {HTMLInputElement} */
  const picker = h("input", {
    type: "file",
    class: "unseen",
    "aria-label": "File",
    onchange: () => take(picker.files?.[0]),
  });
  const zone = h(
    "label",
    "dropzone",
    picker,
    icon("upload"),
    h("strong", "", "Choose a file, or drop one here"),
    h("span", "muted", "CSV, TSV, JSON Lines, Parquet, Arrow or Excel"),
  );
  let current = new AbortController();

  function reset() {
    current.abort();
    picker.value = "";
    fill(body, zone, fill(report));
  }

  /** @param {File | undefined} file */
  async function take(file) {
    if (!file) return;
    reset();
    current = new AbortController();
    const lifetime = AbortSignal.any([signal, current.signal]);
    const progress = h("progress", { value: 0, "aria-label": "Sent" });
    const other = h("button", { onclick: reset }, "Cancel");
    const chosen = h(
      "div",
      "card actions",
      icon("file"),
      h("strong", "clip", file.name),
      h("span", "muted grow", size(file.size)),
      progress,
      other,
    );
    fill(body, chosen);
    try {
      const id = await sendFile(file, (share) => (progress.value = share), lifetime);
      progress.remove();
      other.textContent = "Choose another";
      body.append(...steps(id, file.name, query.get("table"), lifetime));
    } catch (error) {
      if (lifetime.aborted) return;
      reset();
      fill(report, failure(error));
    }
  }

  main.ondragover = (event) => event.preventDefault();
  main.ondrop = (event) => {
    event.preventDefault();
    take(event.dataTransfer?.files[0]);
  };
  reset();
  fill(
    main,
    h(
      "div",
      "page",
      heading(
        "Upload a file",
        "Nothing is stored until you save, and then all of it is, as one commit.",
      ),
      body,
      typeSuggestions(),
    ),
  );
}

/** @param {string} id @param {string} fileName @param {string | null} table @param {AbortSignal} signal */
function steps(id, fileName, table, signal) {
  const columns = columnsStep(id, signal);
  const target = targetStep(
    table ?? `default/${fileName.replace(/(\.[^.]+)?(\.gz)?$/i, "")}`,
    columns.aimAt,
    signal,
  );
  const order = () => ({ options: columns.options(), request: target.request(columns.key()) });
  const choosing = h(
    "fieldset",
    "stack wide",
    step(1, "Target", target.element),
    step(2, "Columns", columns.element),
  );
  const save = saveStep(id, order, choosing, signal);
  return [choosing, step(3, "Check and save", save)];
}

/** @param {number} number @param {string} title @param {HTMLElement} content */
const step = (number, title, content) =>
  h("section", "card stack", h("h2", "step", h("span", "", String(number)), title), content);
