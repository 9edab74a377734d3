// Modal dialogs. The browser's own element keeps the focus inside, and closes on Escape.

import { h } from "./dom.js";

/**
 * @param {string} title
 * @param {Child[]} content
 * @param {HTMLElement[]} [actions] They follow the button that closes it.
 */
export function openDialog(title, content, actions = []) {
  const close = h(
    "button",
    { autofocus: true, onclick: () => dialog.close() },
    actions.length ? "Cancel" : "Close",
  );
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("div", "stack", h("h2", "", title), content, h("div", "actions end", close, actions)),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Asks before something that can't be undone. Enter alone cancels.
 * @param {string} question
 * @param {Child} detail
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirmed(question, detail, verb) {
  const agree = h("button", { class: "danger", onclick: () => dialog.close("yes") }, verb);
  /** @type {HTMLDialogElement} */
  const dialog = openDialog(question, [h("div", "", detail)], [agree]);
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")),
  );
}
