// A card for each column: its type, role, distribution and NULLs.

import { distribution, nullShare } from "./charts.js";
import { fill, h } from "./dom.js";
import { count, number, share } from "./format.js";
import { SAMPLE_ROWS } from "./profiles.js";
import { failure, roleBadge, valueText } from "./widgets.js";

const LISTED_VALUES = 4;

/** @param {import("./table.js").Context} context @returns {Panel} */
export function columnsPanel({ info, profiles, signal }) {
  const basis = h("div", "muted");
  const bodies = info.columns.map(() => h("div", "profile"));
  const cards = info.columns.map(({ name, type, role }, at) =>
    h(
      "section",
      "card column",
      h("div", "name", h("h2", { class: "clip", title: name }, name), roleBadge(role)),
      h("div", { class: "type clip", title: type }, type),
      bodies[at],
    ),
  );

  /** @type {Set<Element>} */
  const inSight = new Set();
  const observer = new IntersectionObserver((entries) => {
    entries.forEach(({ target, isIntersecting }) =>
      isIntersecting ? inSight.add(target) : inSight.delete(target),
    );
    draw();
  });

  function draw() {
    const rows = profiles.isSampled
      ? `≈ From a random sample of ${number(SAMPLE_ROWS)} rows.`
      : "From every row.";
    fill(basis, profiles.error ? failure(profiles.error) : rows);
    bodies.forEach((body, at) => {
      const profile = inSight.has(body) && profiles.get(at);
      if (profile) fill(body, details(profile, profiles.isSampled));
    });
  }

  bodies.forEach((body) => observer.observe(body));
  profiles.addEventListener("change", draw, { signal });
  signal.addEventListener("abort", () => observer.disconnect());
  return { element: h("div", "stack", basis, h("div", "cards", cards)) };
}

/** @param {Profile} profile @param {boolean} isSampled */
function details(profile, isSampled) {
  const nulls = nullShare(profile, isSampled);
  if (profile.shape === "histogram") {
    const ends = [profile.min, profile.max].map((end) =>
      h("span", { class: "clip", title: end }, end),
    );
    return [distribution(profile), h("div", "ends", ends), h("footer", "", nulls)];
  }
  const common = profile.common
    .slice(0, LISTED_VALUES)
    .map(([value, rows]) =>
      h(
        "div",
        "common",
        h("span", { class: "clip", title: value }, valueText(value)),
        h("progress", { value: rows, max: profile.rows, "aria-hidden": "true" }),
        h("span", "numeric", share(rows, profile.rows)),
      ),
    );
  const distinct = `${isSampled ? "≥ " : ""}${count(profile.distinct, "different value")}`;
  return [...common, h("footer", "", nulls, distinct)];
}
