// Adding a model's scores to stored captures, in the background.

import { api } from "./client.js";
import { ask, tell } from "./dialogs.js";
import { field, fill, h, input, select } from "./dom.js";
import { follow, jobState, running } from "./jobs.js";
import { failure, watch } from "./live.js";
import { choicesOf, counted, decisionBadge } from "./words.js";

/** Only the captures that a comparison or a new threshold lacks. `element` shows the progress. */
export async function scoreMissing(id, filter, element, signal) {
  const which = { ...filter, excluded: false };
  const started = await api.post(`/models/${id}/rescore?missing=true`, which);
  const job = await new Promise((ended) => {
    const load = (own) => api.get(`/jobs/${started.id}`, {}, own);
    const loaded = (now) => (running(now) ? fill(element, jobState(now)) : ended(now));
    watch(load, loaded, (problem) => fill(element, failure(problem)), { signal, again: running });
  });
  fill(element, job.result && unreadable(job.result));
  if (job.state === "failed") throw new Error(job.error);
}

export const sinceField = (more) =>
  field("Captures since", input("since", { type: "date", max: "9000-01-01", ...more }));

export const startOf = (day) =>
  day >= "2000" ? new Date(`${day}T00:00`).toISOString() : undefined;

export async function rescore({ id, card }, signal) {
  const labels = [["", "All"], ["any", "Labelled"], ...choicesOf(["bona_fide", "attack"])];
  const content = [
    h(".fields", field("Label", select("label", labels)), sinceField()),
    h("p.hint", "This adds the model's score to each stored capture. No decision changes."),
  ];
  const title = `Rescore with ${card.kind} ${id}`;
  const started = await ask(title, content, "Start", ({ label, since }) =>
    api.post(`/models/${id}/rescore`, { label: label || undefined, since: startOf(since) }),
  );
  const describe = (result) => {
    const counts = Object.entries(result.decisions[id]);
    return [
      h("p", counts.length ? "It would have decided:" : "No stored capture matches."),
      counts.map(([name, count]) => h(".row", decisionBadge(name), counted(count, "capture"))),
      unreadable(result),
    ];
  };
  if (started) tell(title, follow(started, describe, signal));
}

function unreadable({ unreadable: ids }) {
  const link = (id) => [h("a", { href: `#browse?id=${id}` }, id.slice(0, 8)), " "];
  const text = `${counted(ids.length, "capture")} could not be read: `;
  return ids.length > 0 && h("p.refusal", text, ids.slice(0, 20).map(link));
}
