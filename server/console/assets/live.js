// One subscription for the whole page. An event only says which table to look at again, so after
// a break there is nothing to replay: everybody looks again.

import { lines } from "./api.js";
import { h } from "./dom.js";
import { folded } from "./format.js";

const TYPES = ["dataset_saved", "resultset_saved", "table_dropped"];
const RETRY_MS = 1000;
/** The daemon sends a heartbeat every ten seconds. */
const SILENCE_MS = 30_000;
const PACE_MS = 400;

/** @type {Set<(table: string | null) => void>} */
const watchers = new Set();

export const liveStatus = h("span", { class: "live", role: "status" }, "Connecting");

/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {AbortSignal} signal */
export async function stayLive(signal) {
  while (!signal.aborted) {
    // A browser allows six connections to a host, so a tab in the background gives its own up.
    if (!document.hidden) await listen(signal);
    await pause(RETRY_MS);
  }
}

/** @param {AbortSignal} signal */
async function listen(signal) {
  const stop = new AbortController();
  document.addEventListener("visibilitychange", () => stop.abort(), { signal: stop.signal });
  let silence = 0;
  try {
    for await (const event of lines(
      "events",
      { types: TYPES },
      AbortSignal.any([signal, stop.signal]),
    )) {
      if (!silence) {
        showStatus(true);
        watchers.forEach((watcher) => watcher(null));
      }
      clearTimeout(silence);
      silence = setTimeout(() => stop.abort(), SILENCE_MS);
      if (event.table) watchers.forEach((watcher) => watcher(folded(event.table)));
    }
  } catch {
    // Whatever broke it, the status shows that, and the next try follows.
  }
  stop.abort();
  showStatus(false);
}

/** @param {boolean} isLive */
function showStatus(isLive) {
  liveStatus.classList.toggle("on", isLive);
  liveStatus.textContent = isLive ? "Live" : "Reconnecting";
}

/**
 * Calls `refresh` after commits: one call at a time, however fast they come, and one after the last.
 * @param {string | null} table `null` means any.
 * @param {() => Promise<unknown>} refresh
 * @param {AbortSignal} signal
 */
export function watch(table, refresh, signal) {
  let [running, due] = [false, false];
  /** @param {string | null} changed */
  const watcher = async (changed) => {
    if (table && changed && changed !== folded(table)) return;
    due = true;
    if (running) return;
    running = true;
    while (due && !signal.aborted) {
      due = false;
      const start = performance.now();
      // A failure here means a lost connection, and a new one brings another call.
      await refresh().catch(() => {});
      await pause(Math.max(PACE_MS, performance.now() - start));
    }
    running = false;
  };
  watchers.add(watcher);
  signal.addEventListener("abort", () => watchers.delete(watcher));
  return () => watcher(null);
}
