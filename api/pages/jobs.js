// Work that runs in the background: replays, exports, imports and rescoring.

import { api } from "./client.js";
import { button, h, sentence } from "./dom.js";
import { live } from "./live.js";
import { badge } from "./words.js";

export const running = ({ state }) => state === "running";

export function jobState({ id, state, stage, done, total, error }) {
  if (state === "failed") return badge("bad", sentence(error));
  if (state === "done") return error ? badge("warn", "Incomplete") : badge("good", "Done");
  return h(
    ".row",
    h("progress", { value: done, max: total || 1, "aria-label": "Progress" }),
    stage ? `${stage}: ${done} of ${total}` : "Waiting",
    button("Cancel", () => api.delete(`/jobs/${id}`), { kind: "link" }),
  );
}

/** An element with the job's progress, and then with `describe(its result)`. */
export function follow({ id }, describe, signal) {
  const element = h(".stack");
  const load = (own) => api.get(`/jobs/${id}`, {}, own);
  const draw = (job) => [h(".row", jobState(job)), job.result && describe(job.result)];
  live(element, load, draw, { signal, again: running });
  return element;
}
