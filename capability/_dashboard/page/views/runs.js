// Every run, filtered, searched and a page at a time.

import { changed, link } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { choice, empty, field, heading, list, pager } from "../parts.js";
import { runRow } from "../rows.js";
import { counted, named } from "../words.js";

const FILTERS = ["search", "status", "hours", "caller", "label"];
const STATES = ["running", "succeeded", "failed", "paused", "refused", "uncertain", "rolled_back", "rollback_failed"];
const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
];

export const runs = {
  title: "Runs",
  under: "runs",

  load({ query }) {
    const since = new Date(Date.now() - Number(query.hours) * 3_600_000).toJSON();
    return get("runs", { ...query, since });
  },

  frame: ({ query }) => [
    heading("Runs", { about: "Every call leaves a signed receipt, even one that fails or is refused." }),
    h(
      "div.filters",
      { role: "search" },
      field("search", "Search runs", query),
      choice("status", "Status", query.status, [["", "Any status"], ...STATES.map((name) => [name, named(name)[1]])]),
      choice("hours", "Period", query.hours, PERIODS),
      field("caller", "Caller", query, "text"),
      field("label", "Label, as key=value", query, "text"),
    ),
  ],

  draw({ rows, older }, { query }) {
    const isFiltered = FILTERS.some((name) => query[name]);
    if (!rows.length && isFiltered)
      return empty("No run matches. ", h("a", { href: link("runs") }, "Clear the filters"));
    if (!rows.length && !query.before) return empty("Nothing has run yet.");
    const extent = `${counted(rows.length, "run")} on this page. ${older ? "There are older ones." : "There are no older ones."}`;
    return [
      list(rows.map(runRow)),
      pager(
        [extent, !isFiltered && " A script's calls are on its own page, and in any search."],
        query.before && ["Newest", changed({ before: "" })],
        older && ["Older", changed({ before: older })],
      ),
    ];
  },
};
