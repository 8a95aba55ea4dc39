// Taking in an export that lies in the station's export folder.

import { api } from "./client.js";
import { ask, notice } from "./dialogs.js";
import { button, facts, field, h, input, panel, select } from "./dom.js";
import { jobState, running } from "./jobs.js";
import { live } from "./live.js";
import { when } from "./words.js";

export function importsPanel(signal) {
  async function start() {
    const { directory, names } = await api.get("/imports/folders");
    const where = `Copy an export's folder into ${directory} on the station first.`;
    if (!names.length) return notice(where);
    const choices = [["", "Choose…"], ...names.map((name) => [name, name])];
    const content = [
      field("Export", select("export", choices, "", { required: true })),
      field("Prefix for codes that are taken here", input("prefix")),
      h("p.hint", where),
    ];
    const submit = (values) => api.post("/imports", { ...values, prefix: values.prefix || null });
    if (await ask("Import", content, "Import", submit)) await refresh();
  }

  const list = h(".stack");
  const load = async (own) => (await api.get("/jobs", { kind: "import", limit: 5 }, own)).items;
  const line = (job) =>
    h(".export", h("b", when(job.created_at)), h(".row", jobState(job)), summary(job.result));
  const draw = (jobs) => (jobs.length ? jobs.map(line) : h("p.empty", "There is no import yet."));
  const refresh = live(list, load, draw, { signal, again: (jobs) => jobs.some(running) });
  return panel("Imports", list, h(".row", button("Import…", start)));
}

function summary(report) {
  if (!report) return null;
  const listed = (items) => items.length > 0 && items.join(", ");
  const count = ([name, number]) => `${name === "pais" ? "instruments" : name}: ${number}`;
  const counts = (byTable) => listed(Object.entries(byTable).map(count));
  return facts([
    ["Added", counts(report.added) || "nothing"],
    ["Corrected", report.corrected > 0 && report.corrected],
    ["Files repaired", report.repaired > 0 && report.repaired],
    ["Renamed", listed(Object.entries(report.renamed).map((pair) => pair.join(" to ")))],
    ["Left out as erased", counts(report.left_out)],
    ["Not in the backup: subjects whose consent had expired", report.expired_subjects || null],
    ["Identifying attributes dropped", listed(report.dropped_attributes)],
    ["Unreadable models", listed(report.unusable_models)],
    ["Corrected at both sites", listed(report.conflicts)],
    ["Erased there: erase them here", listed(report.to_erase)],
    ["Deleted there: delete them here", listed(report.to_delete)],
  ]);
}
