// The charts: a column's distribution, and the rows that commits changed over time.

import { h, svg } from "./dom.js";
import { compact, count, moment, number, share } from "./format.js";

const VERBS = /** @type {const} */ (["inserted", "updated", "deleted"]);
const [MIN_SLOTS, MAX_SLOTS] = [12, 60];
const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];

/** How long one bar may last, in seconds. @type {[number, string][]} */
const STEPS = [
  [1, "second"],
  [5, "5 seconds"],
  [15, "15 seconds"],
  [MINUTE, "minute"],
  [5 * MINUTE, "5 minutes"],
  [15 * MINUTE, "15 minutes"],
  [HOUR, "hour"],
  [3 * HOUR, "3 hours"],
  [DAY, "day"],
  [30 * DAY, "30 days"],
];

/** @param {string} style @param {number} width @param {string} label @param {(Child | Child[])[]} bars */
const plot = (style, width, label, ...bars) =>
  svg(
    "svg",
    {
      class: style,
      viewBox: `0 0 ${width} 100`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": label,
    },
    ...bars,
  );

/** @param {string} tip @param {import("./dom.js").Attributes} shape */
const bar = (tip, shape) => svg("rect", shape, svg("title", {}, tip));

/** A histogram, or one band that the most common values share. @param {Profile} profile */
export function distribution(profile) {
  if (profile.shape === "histogram") {
    const { bins, min, max } = profile;
    const most = Math.max(...bins);
    const bars = bins.map((rows, at) => {
      const height = rows && Math.max(4, (100 * rows) / most);
      return bar(count(rows, "row"), { x: at + 0.08, width: 0.84, y: 100 - height, height });
    });
    return plot("distribution", bins.length, `Histogram from ${min} to ${max}`, bars);
  }
  let x = 0;
  const bands = profile.common.map(([value, rows], at) => {
    const width = (100 * rows) / profile.rows;
    x += width;
    const shape = {
      x: x - width,
      width: Math.max(0, width - 0.7),
      y: 35,
      height: 65,
      opacity: 1 - at * 0.09,
    };
    return bar(`${value}: ${share(rows, profile.rows)}`, shape);
  });
  const width = Math.max(0, (100 * (profile.rows - profile.nulls)) / (profile.rows || 1) - x);
  return plot(
    "distribution",
    100,
    count(profile.distinct, "different value"),
    bands,
    bar("Other values", { class: "rest", x, width, y: 35, height: 65 }),
  );
}

/** @param {Profile} profile @param {boolean} isSampled */
export const nullShare = ({ nulls, rows }, isSampled) =>
  h("span", nulls ? "nulls some" : "nulls", `${isSampled ? "≈ " : ""}${share(nulls, rows)} NULL`);

/** @param {Commit[]} commits Newest first, and at least one. */
export function activity(commits) {
  const seconds = commits.map(({ time }) => Date.parse(time) / 1000);
  const [oldest, newest] = [Math.min(...seconds), Math.max(...seconds)];
  const [step, stepName] =
    STEPS.find(([step]) => newest - oldest < step * (MAX_SLOTS - 1)) ?? STEPS[STEPS.length - 1];
  const end = Math.floor(newest / step) + 1;
  const length = Math.min(MAX_SLOTS, Math.max(MIN_SLOTS, end - Math.floor(oldest / step)));
  const start = end - length;
  const slots = Array.from({ length }, () => ({ inserted: 0, updated: 0, deleted: 0 }));
  commits.forEach((commit, at) => {
    const slot = slots[Math.max(0, Math.floor(seconds[at] / step) - start)];
    VERBS.forEach((verb) => (slot[verb] += commit[verb]));
  });
  const most = Math.max(1, ...slots.map((slot) => slot.inserted + slot.updated + slot.deleted));
  const timeOf = (/** @type {number} */ slot) => moment((start + slot) * step * 1000);

  const bars = slots.flatMap((slot, at) => {
    let y = 100;
    return VERBS.filter((verb) => slot[verb]).map((verb) => {
      const height = Math.max(1.5, (97 * slot[verb]) / most);
      y -= height;
      return bar(`${timeOf(at)}: ${number(slot[verb])} ${verb}`, {
        class: verb,
        x: at + 0.12,
        width: 0.76,
        y,
        height,
      });
    });
  });
  const legend = VERBS.map((verb) =>
    h(
      "span",
      `legend ${verb}`,
      `${number(slots.reduce((sum, slot) => sum + slot[verb], 0))} ${verb}`,
    ),
  );
  return h(
    "figure",
    "card stack activity",
    h(
      "figcaption",
      "actions",
      h("h2", "", `Rows changed per ${stepName}`),
      h("span", "muted grow", `in the last ${count(commits.length, "commit")}`),
      h("div", "actions", legend),
    ),
    h(
      "div",
      "axes",
      h("div", "scale", h("span", "", compact(most)), h("span", "", "0")),
      plot("", length, "Rows changed over time", bars),
      h("div", "ends", h("span", "", timeOf(0)), h("span", "", timeOf(length))),
    ),
  );
}
