// A grid that draws only the cells in sight, so that its size costs nothing.
//
// A browser's elements can't be as tall as ten million rows. So the grid keeps its own position,
// `#y`, and the scroll bar shows that to scale.

import { distribution, nullShare } from "./charts.js";
import { openDialog } from "./dialogs.js";
import { fill, h, place } from "./dom.js";
import { isNumeric, number } from "./format.js";
import { failure, roleBadge, valueText } from "./widgets.js";

/** @typedef {import("./profiles.js").Profiles} Profiles */

const ROW_PX = 30;
const HEAD_PX = 52;
const CHART_PX = 50;
const MAX_SCROLL_PX = 8_000_000;
const DIGIT_PX = 8.5;
const PADDING_PX = 26;
const [MIN_COLUMN_PX, MAX_COLUMN_PX] = [84, 340];
/** No column is wide enough to show more. */
const MAX_CELL_CHARACTERS = 200;
const MEASURED_ROWS = 100;
const FONT = getComputedStyle(document.documentElement).fontFamily;

const ruler = h("canvas").getContext("2d");

/** @param {string} text */
function textPx(text) {
  if (!ruler) return MAX_COLUMN_PX;
  ruler.font = `13px ${FONT}`;
  return ruler.measureText(text.slice(0, MAX_CELL_CHARACTERS)).width * 1.05;
}

export class Grid {
  #source;
  #profiles;
  #headPx;
  /** Where each column starts, and then where the last one ends. @type {number[]} */
  #edges = [0];
  #y = 0;
  /** The scroll bar's position for `#y`. */
  #scrollTop = 0;
  #sight = { left: 0, right: 0 };
  #active = { row: 0, column: 0 };
  #window = h("div", { class: "window", role: "rowgroup" });
  #extent = h("div", { role: "presentation" }, this.#window);
  element = h(
    "div",
    { class: "grid", role: "grid", tabindex: 0, "aria-label": "Rows" },
    this.#extent,
  );

  /** @param {RowSource} source @param {Profiles} [profiles] For charts in the header. */
  constructor(source, profiles) {
    this.#source = source;
    this.#profiles = profiles;
    this.#headPx = HEAD_PX + (profiles ? CHART_PX : 0);
    source.columns.forEach((_, at) =>
      this.#edges.push(this.#edges[at] + this.#measure(at, 0, MEASURED_ROWS)),
    );
    const { element } = this;
    element.onscroll = () => this.#scrolled();
    element.onkeydown = (event) => this.#pressed(event);
    element.onmousedown = (event) => this.#pointed(event);
    element.addEventListener("wheel", (event) => this.#wheeled(event), { passive: false });
    element.addEventListener("copy", (event) => this.#copy(event));
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** The width that a column needs for its header and these rows.
   * @param {number} column @param {number} first @param {number} last */
  #measure(column, first, last) {
    const { name, type, role } = this.#source.columns[column];
    let longest = "";
    for (let row = first; row <= last; row++) {
      const value = this.#source.cell(row, column) ?? "";
      if (value.length > longest.length) longest = value;
    }
    const header = Math.max(textPx(`${name}${role ? ` (${role})` : ""}`) * 1.08, type.length * 7);
    const values = isNumeric(type)
      ? longest.length * DIGIT_PX
      : Math.min(MAX_COLUMN_PX, textPx(longest));
    return Math.ceil(Math.max(MIN_COLUMN_PX, Math.min(MAX_COLUMN_PX, header), values) + PADDING_PX);
  }

  /** A number is never cut, and later rows may have longer ones.
   * @param {number} first @param {number} last */
  #widenNumbers(first, last) {
    const edges = [0];
    this.#source.columns.forEach(({ type }, at) => {
      const [left, right] = [this.#edges[at], this.#edges[at + 1]];
      const needed = isNumeric(type) && this.#isInSight(at) ? this.#measure(at, first, last) : 0;
      edges.push(edges[at] + Math.max(right - left, needed));
    });
    this.#edges = edges;
  }

  /** @param {number} column */
  #isInSight(column) {
    const { left, right } = this.#sight;
    return this.#edges[column + 1] > left && this.#edges[column] < right;
  }

  get #gutterPx() {
    return Math.round(Math.max(2, number(this.#source.total).length) * DIGIT_PX + 14);
  }

  get #bodyPx() {
    return Math.max(ROW_PX, this.element.clientHeight - this.#headPx);
  }

  get #maxY() {
    return Math.max(0, this.#source.total * ROW_PX - this.#bodyPx);
  }

  /** How far the rows move for one pixel of scrolling. */
  get #scale() {
    return Math.max(1, this.#maxY / MAX_SCROLL_PX);
  }

  draw() {
    const { element } = this;
    const { columns, total } = this.#source;
    if (!element.isConnected) return;
    this.#y = Math.max(0, Math.min(this.#y, this.#maxY));
    const first = Math.floor(this.#y / ROW_PX);
    const last = Math.min(total - 1, Math.floor((this.#y + this.#bodyPx) / ROW_PX));
    const { clientWidth: width, clientHeight: height, scrollLeft: x } = element;
    const gutter = this.#gutterPx;
    this.#sight = { left: x, right: x + width - gutter };
    this.#widenNumbers(first, last);
    const edges = this.#edges;
    place(this.#extent, {
      width: gutter + edges[columns.length],
      height: height + this.#maxY / this.#scale,
    });
    place(this.#window, {
      width,
      height,
      "--row": ROW_PX,
      "--head": this.#headPx,
      "--gutter": gutter,
    });

    const seen = [...columns.keys()].filter((at) => this.#isInSight(at));
    /** @param {HTMLElement} cell @param {number} at */
    const inColumn = (cell, at) => {
      cell.ariaColIndex = String(at + 2);
      return place(cell, { left: gutter + edges[at] - x, width: edges[at + 1] - edges[at] });
    };
    const rows = [];
    for (let row = first; row <= last; row++) {
      const label = h("div", { class: "gutter", role: "rowheader" }, number(row + 1));
      const cells = seen.map((at) => inColumn(this.#cell(row, at), at));
      const top = this.#headPx + row * ROW_PX - this.#y;
      rows.push(
        place(h("div", { class: "row", role: "row", "aria-rowindex": row + 2 }, label, cells), {
          top,
        }),
      );
    }
    const corner = h("div", { class: "gutter", role: "columnheader", "aria-label": "Row number" });
    const head = h(
      "div",
      { class: "row head", role: "row", "aria-rowindex": 1 },
      corner,
      seen.map((at) => inColumn(this.#header(at), at)),
    );
    fill(this.#window, head, rows);
    element.ariaRowCount = String(total + 1);
    element.ariaColCount = String(columns.length + 1);
    element.setAttribute("aria-activedescendant", this.#window.querySelector(".active")?.id ?? "");
    this.#source.want?.(first, last);
  }

  /** @param {number} column */
  #header(column) {
    const { name, type, role } = this.#source.columns[column];
    const profile = this.#profiles?.get(column);
    return h(
      "div",
      { class: "cell", role: "columnheader", title: `${name}: ${type}` },
      h("div", "name", h("span", "clip", name), roleBadge(role)),
      h("div", "type clip", type),
      profile &&
        profile.rows > 0 && [
          distribution(profile),
          nullShare(profile, this.#profiles?.isSampled ?? false),
        ],
    );
  }

  /** @param {number} row @param {number} column */
  #cell(row, column) {
    const value = this.#source.cell(row, column);
    const { name, type } = this.#source.columns[column];
    const text =
      value !== undefined &&
      valueText(value && value.slice(0, MAX_CELL_CHARACTERS).replace(/\r?\n/g, "↵"));
    const cell = h(
      "div",
      { class: "cell", role: "gridcell", "data-row": row, "data-column": column },
      text,
    );
    cell.classList.toggle("numeric", isNumeric(type));
    cell.classList.toggle("pending", value === undefined);
    if (name === "_change" && value) cell.dataset.change = value;
    if (row === this.#active.row && column === this.#active.column) {
      cell.classList.add("active");
      cell.id = `cell-${row}-${column}`;
    }
    return cell;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    if (scrollTop !== this.#scrollTop) {
      this.#scrollTop = scrollTop;
      this.#y = scrollTop >= scrollHeight - clientHeight - 1 ? this.#maxY : scrollTop * this.#scale;
    }
    this.draw();
  }

  /** @param {number} y */
  #moveTo(y) {
    this.#y = Math.max(0, Math.min(y, this.#maxY));
    this.element.scrollTop = this.#y / this.#scale;
    this.#scrollTop = this.element.scrollTop;
    this.draw();
  }

  /** To scale, one notch of the wheel would skip whole screens. @param {WheelEvent} event */
  #wheeled(event) {
    if (this.#scale === 1 || event.ctrlKey || event.shiftKey) return;
    event.preventDefault();
    this.element.scrollLeft += event.deltaX;
    this.#moveTo(this.#y + event.deltaY);
  }

  /** Makes a cell the active one, and brings it into sight. @param {number} row @param {number} [column] */
  select(row, column = this.#active.column) {
    const { element } = this;
    row = Math.max(0, Math.min(row, this.#source.total - 1));
    column = Math.max(0, Math.min(column, this.#source.columns.length - 1));
    this.#active = { row, column };
    const leastLeft = this.#edges[column + 1] + this.#gutterPx - element.clientWidth;
    element.scrollLeft = Math.min(this.#edges[column], Math.max(element.scrollLeft, leastLeft));
    this.#moveTo(Math.min(row * ROW_PX, Math.max(this.#y, (row + 1) * ROW_PX - this.#bodyPx)));
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    const { row, column } = this.#active;
    const page = Math.floor(this.#bodyPx / ROW_PX);
    const isFar = event.ctrlKey || event.metaKey;
    const step = isFar ? Infinity : 1;
    /** @type {Record<string, [number, number] | undefined>} */
    const moves = {
      ArrowUp: [row - step, column],
      ArrowDown: [row + step, column],
      ArrowLeft: [row, column - step],
      ArrowRight: [row, column + step],
      PageUp: [row - page, column],
      PageDown: [row + page, column],
      Home: isFar ? [0, column] : [row, 0],
      End: isFar ? [Infinity, column] : [row, Infinity],
    };
    const move = moves[event.key];
    if (move && !event.altKey) this.select(...move);
    else if (event.key === "Enter") this.#inspect();
    else return;
    event.preventDefault();
  }

  /** Drawing replaces the cell, so neither focus nor a double click can be left to the browser. @param {MouseEvent} event */
  #pointed(event) {
    const cell = event.target instanceof Element && event.target.closest("[data-row]");
    if (!(cell instanceof HTMLElement) || event.button !== 0) return;
    event.preventDefault();
    this.element.focus();
    this.select(Number(cell.dataset.row), Number(cell.dataset.column));
    if (event.detail === 2) this.#inspect();
  }

  /** @param {ClipboardEvent} event */
  #copy(event) {
    const value = this.#source.cell(this.#active.row, this.#active.column);
    event.clipboardData?.setData("text/plain", value ?? "");
    event.preventDefault();
  }

  #inspect() {
    const { row, column } = this.#active;
    const value = this.#source.cell(row, column);
    if (value === undefined) return;
    const { name, type } = this.#source.columns[column];
    const text = h("pre", { class: "value", tabindex: 0 }, valueText(value));
    openDialog(name, [h("p", "muted", `Row ${number(row + 1)} · ${type}`), text]);
    // The daemon marks the place where it cut a value.
    if (!value?.includes("…")) return;
    this.#source.whole?.(row, column).then(
      (whole) => fill(text, valueText(whole)),
      (error) => text.after(failure(error) || ""),
    );
  }
}
