// Where a grid's cells come from: one page that is all there is, or a table, a page at a time.

import { readRows } from "./api.js";

const PAGE_ROWS = 100;
const MAX_PAGES = 40;

/** @param {RowPage} page @returns {RowSource} */
export function pageSource({ columns, values }) {
  return { columns, total: values[0]?.length ?? 0, cell: (row, column) => values[column][row] };
}

/** @implements {RowSource} */
export class TableSource {
  /** By page number, the least recently loaded first. Values are by column name.
   * @type {Map<number, {version: number, values: Map<string, (string | null)[]>}>} */
  #pages = new Map();
  /** @type {number[]} */
  #wanted = [];
  #loading = false;
  #info;
  #signal;
  /** Hears of each load, and of its error if it failed. @type {(error?: unknown) => void} */
  onLoad = () => {};

  /** @param {TableInfo} info @param {AbortSignal} signal */
  constructor(info, signal) {
    this.#info = info;
    this.#signal = signal;
    this.columns = info.columns;
  }

  get total() {
    return this.#info.total_rows;
  }

  /** The old rows stay on show until the new ones arrive. @param {TableInfo} info With the same columns. */
  update(info) {
    this.#info = info;
    this.#loadWanted();
  }

  /** @param {number} row @param {number} column */
  cell(row, column) {
    const page = this.#pages.get(Math.floor(row / PAGE_ROWS));
    return page?.values.get(this.columns[column].name)?.[row % PAGE_ROWS];
  }

  /** @param {number} first @param {number} last */
  want(first, last) {
    const wanted = [];
    for (let page = Math.floor(first / PAGE_ROWS); page * PAGE_ROWS <= last; page++)
      wanted.push(page);
    if (String(wanted) === String(this.#wanted)) return;
    this.#wanted = wanted;
    this.#loadWanted();
  }

  /** @param {number} row @param {number} column */
  async whole(row, column) {
    const columns = [this.columns[column].name];
    const page = await readRows(
      { table: this.#info.table, columns, offset: row, limit: 1 },
      this.#signal,
    );
    return page.values[0][0] ?? null;
  }

  /** @param {number} number */
  async load(number) {
    const { table, version } = this.#info;
    const page = await readRows(
      { table, offset: number * PAGE_ROWS, limit: PAGE_ROWS },
      this.#signal,
    );
    const values = new Map(page.columns.map(({ name }, at) => [name, page.values[at]]));
    this.#pages.delete(number);
    this.#pages.set(number, { version, values });
    const [oldest] = this.#pages.keys();
    if (this.#pages.size > MAX_PAGES) this.#pages.delete(oldest);
  }

  /** One request at a time, so that dragging the scroll bar skips the pages on the way. */
  async #loadWanted() {
    if (this.#loading) return;
    this.#loading = true;
    const age = (/** @type {number} */ page) =>
      this.#info.version - (this.#pages.get(page)?.version ?? 0);
    try {
      for (;;) {
        const [stalest] = this.#wanted.filter(age).sort((a, b) => age(b) - age(a));
        if (stalest === undefined) break;
        await this.load(stalest);
        this.onLoad();
      }
    } catch (error) {
      this.onLoad(error);
    }
    this.#loading = false;
  }
}
