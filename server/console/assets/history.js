// A table's commits, newest first, and a chart of what they changed.

import { call } from "./api.js";
import { activity } from "./charts.js";
import { fill, h } from "./dom.js";
import { moment, number } from "./format.js";
import { COUNTS, emptyState, listing, notice, workButton } from "./widgets.js";

const TITLES = [
  "#Version",
  "Time",
  "Mode",
  "Origin",
  "#Inserted",
  "#Updated",
  "#Deleted",
  "#Unchanged",
  "#Ignored",
  "#Total rows",
  "",
];

/** @param {import("./table.js").Context} context @returns {Promise<Panel>} */
export async function historyPanel({ info, tabAddress, signal }) {
  const [content, report, pager] = [h("div", "stack wide"), h("div"), h("div", "actions")];
  /** The newest version on show. Unset, it follows the table. @type {number | undefined} */
  let through;
  let [newest, oldest] = [0, 0];
  /** @param {number | undefined} version */
  const turnTo = (version) => {
    through = version;
    return load();
  };
  const older = workButton("", "Older commits", report, () => turnTo(oldest - 1));
  const latest = workButton("", "Back to the newest", report, () => turnTo(undefined));

  async function load() {
    /** @type {CommitPage} */
    const { commits, more } = await call("history", { table: info.table, through }, signal);
    [newest, oldest] = [commits[0]?.version ?? 0, commits.at(-1)?.version ?? 0];
    fill(report);
    older.hidden = !more;
    latest.hidden = through === undefined;
    if (commits.length) fill(content, activity(commits), listing(TITLES, commits.flatMap(rowsOf)));
    else
      fill(
        content,
        emptyState(
          "list",
          "No recent commits",
          "Commits are listed for as long as their events are kept.",
        ),
      );
  }

  /** @param {Commit} commit */
  function rowsOf(commit) {
    const { version, time, mode, origin, total_rows, warnings } = commit;
    const since = h(
      "a",
      { href: tabAddress("changes", { since: String(version) }) },
      "Changes since",
    );
    const counts = [
      h("strong", "", number(version)),
      moment(time),
      [h("span", "badge", mode), !commit.changed && h("small", "muted", " no change")],
      origin || h("span", "zero", "–"),
      ...COUNTS.map((verb) => h("span", commit[verb] ? verb : "zero", number(commit[verb]))),
      number(total_rows),
      info.key.length > 0 && since,
    ];
    return [counts, ...warnings.map((warning) => ["", notice("warning", warning)])];
  }

  await load();
  return {
    element: h("div", "stack wide", content, report, fill(pager, latest, older)),
    update: async ({ version }) => {
      if (through === undefined && version !== newest) await load();
    },
  };
}
