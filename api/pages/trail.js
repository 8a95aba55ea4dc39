// A record's audit trail, in an operator's words: one row for each edit.

import { h, table } from "./dom.js";
import { fingerName, spoken, when } from "./words.js";

const NAMES = {
  pai_id: "Instrument",
  subject_id: "Subject",
  donor_id: "Donor",
  consent_given_on: "Consent signed on",
  consent_may_share: "May be shared",
};
const EVENTS = {
  note: () => "A note, with no change",
  session_id: () => "Moved to another session",
  excluded: (is) => (is ? "Excluded from the data set" : "Put back in the data set"),
  reviewed: (is) => (is ? "Marked as reviewed" : "No longer marked as reviewed"),
};

function valueText(field, value, code) {
  if (code || value === null) return code ?? "none";
  if (field === "finger") return fingerName(Number(value));
  if (["label", "condition", "species"].includes(field)) return spoken(value);
  return { true: "yes", false: "no" }[value] ?? value;
}

function changeText({ field, before, after, before_code, after_code }) {
  if (field in EVENTS) return EVENTS[field](after === "true");
  const values = [valueText(field, before, before_code), valueText(field, after, after_code)];
  return `${NAMES[field] ?? spoken(field)}: ${values.join(" → ")}`;
}

export function trailTable(changes) {
  const rows = [...Map.groupBy(changes, ({ number }) => number).values()].map((edit) => [
    when(edit[0].created_at),
    h("span", { title: edit[0].who }, edit[0].who.replace(/ \(\w{8}\)$/, "")),
    edit.map((change) => h("p", changeText(change))),
    edit[0].reason,
  ]);
  return rows.length > 0 && table(["Changed", "By", "What", "Why"], rows);
}
