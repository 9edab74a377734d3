// The profiles of a table's columns. Each takes a pass over the table, so they are fetched only
// for the columns in sight, and less often the longer they take.

import { call } from "./api.js";

export const SAMPLE_ROWS = 10_000;
const GROUP_COLUMNS = 25;
const MIN_REST_MS = 1000;
/** A table that keeps changing is profiled for at most about a twentieth of the time. */
const REST_FACTOR = 20;

export class Profiles extends EventTarget {
  /** @type {Map<string, Profile>} */
  #byName = new Map();
  /** The groups of columns that have been asked for since the last expiry. @type {Set<number>} */
  #asked = new Set();
  #queue = Promise.resolve();
  #restUntil = 0;
  #expiry = 0;
  #info;
  #signal;
  /** Why the last fetch failed, if it did. @type {unknown} */
  error;

  /** @param {TableInfo} info @param {AbortSignal} signal */
  constructor(info, signal) {
    super();
    this.#info = info;
    this.#signal = signal;
  }

  /** A `change` event follows if there is none yet. @param {number} column */
  get(column) {
    const group = Math.floor(column / GROUP_COLUMNS);
    if (!this.#asked.has(group)) {
      this.#asked.add(group);
      this.#queue = this.#queue.then(() => this.#fetch(group));
    }
    return this.#byName.get(this.#info.columns[column].name);
  }

  get isSampled() {
    return this.#info.total_rows > SAMPLE_ROWS;
  }

  /** @param {TableInfo} info With the same columns. */
  update(info) {
    if (info.version === this.#info.version && !this.error) return;
    this.#info = info;
    this.#expiry ||= setTimeout(async () => {
      await this.#queue;
      this.#expiry = 0;
      this.#asked.clear();
      this.dispatchEvent(new Event("change"));
    }, this.#restUntil - performance.now());
  }

  /** @param {number} group */
  async #fetch(group) {
    const start = performance.now();
    const columns = this.#info.columns
      .slice(group * GROUP_COLUMNS, (group + 1) * GROUP_COLUMNS)
      .map(({ name }) => name);
    const sample = { method: "random", rows: SAMPLE_ROWS, seed: 1 };
    try {
      /** @type {Profile[]} */
      const profiles = await call(
        "profile",
        { table: this.#info.table, columns, sample },
        this.#signal,
      );
      profiles.forEach((profile) => this.#byName.set(profile.name, profile));
      this.error = undefined;
    } catch (error) {
      this.error = error;
    }
    const now = performance.now();
    this.#restUntil = now + Math.max(MIN_REST_MS, REST_FACTOR * (now - start));
    this.dispatchEvent(new Event("change"));
  }
}
