// An upload's last step. Only the choices that a dry run was shown for can be saved.

import { hasStatus, lines, ORIGIN } from "./api.js";
import { confirmed } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { count, number, tableAddress } from "./format.js";
import { linkButton, notice, receiptCounts, workButton } from "./widgets.js";

/** @typedef {{options: object, request: SaveRequest}} Order */

const DELETING_MODES = ["replace", "sync", "delete", "except"];
const NO_RECEIPT =
  "The connection broke before the receipt came. Try again: the rows are saved only once.";

/**
 * @param {string} id
 * @param {() => Order} order The choices as they stand.
 * @param {HTMLFieldSetElement} choosing Their controls.
 * @param {AbortSignal} signal
 */
export function saveStep(id, order, choosing, signal) {
  const [result, report, actions] = [h("div", "stack"), h("div"), h("div", "actions")];
  const check = workButton("primary", "Check with a dry run", report, dryRun);

  function reset() {
    fill(
      result,
      h("p", "muted", "A dry run reads the whole file, and counts what a save would do."),
    );
    fill(report);
    fill(actions, check);
  }

  /** @param {Order} order @returns {Promise<{receipt: Receipt, notes: string[]}>} */
  async function run(order) {
    const stop = new AbortController();
    const progress = h("progress", { class: "grow", value: 0, "aria-label": "Read" });
    fill(
      report,
      h("div", "actions", progress, h("button", { onclick: () => stop.abort() }, "Stop")),
    );
    choosing.disabled = true;
    try {
      for await (const line of lines(
        `uploads/${id}/save`,
        order,
        AbortSignal.any([signal, stop.signal]),
      )) {
        if (line.receipt) return line;
        progress.value = line.progress;
      }
      throw new Error(NO_RECEIPT);
    } catch (error) {
      if (stop.signal.aborted && !order.request.dry_run)
        throw new Error("Stopped. Unless the commit had begun, nothing was stored.");
      throw error instanceof TypeError ? new Error(NO_RECEIPT) : error;
    } finally {
      choosing.disabled = false;
      fill(report);
    }
  }

  async function dryRun() {
    const { options, request } = order();
    const { receipt: plan, notes } = await run({ options, request: { ...request, dry_run: true } });
    const terms = {
      origin: ORIGIN,
      idempotency_key: `console-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`,
      // No row is deleted that the user wasn't asked about.
      if_version: DELETING_MODES.includes(request.mode) ? plan.version - 1 : undefined,
    };
    const save = workButton("primary", `Save to ${plan.table}`, report, () =>
      commit({ options, request: { ...request, ...terms } }, plan),
    );
    fill(
      result,
      h("p", "", `Dry run of ${count(plan.received, "row")}. Nothing is stored yet.`),
      receiptCounts(plan),
      notes.length > 0 && h("p", "muted", notes.join(" · ")),
    );
    fill(actions, save);
    save.focus();
  }

  /** @param {Order} order @param {Receipt} plan */
  async function commit(order, plan) {
    const rows = count(plan.deleted, "row");
    if (
      plan.deleted &&
      !(await confirmed(
        `Delete ${rows}?`,
        `This ${order.request.mode} deletes ${rows} of ${plan.table}, and can't be undone.`,
        "Delete and save",
      ))
    )
      return;
    const { receipt } = await run(order).catch((error) => {
      if (!hasStatus(error, 412)) throw error;
      reset();
      throw new Error(
        `${plan.table} has changed since the dry run, so nothing was saved. Check again.`,
      );
    });
    choosing.disabled = true;
    const open = linkButton(tableAddress(receipt.table), "dataset", "Open the table", "primary");
    fill(
      result,
      notice("success", `Saved to ${receipt.table}, as version ${number(receipt.version)}.`),
      receiptCounts(receipt),
    );
    fill(actions, open);
    open.focus();
  }

  choosing.addEventListener("input", reset);
  reset();
  return h("div", "stack", result, report, actions);
}
