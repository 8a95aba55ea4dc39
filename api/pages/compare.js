// A candidate beside the deciding model, on the captures that neither was fitted on.

import { api } from "./client.js";
import { dialog } from "./dialogs.js";
import { button, h, table } from "./dom.js";
import { live } from "./live.js";
import { scoreMissing, sinceField, startOf } from "./rescoring.js";
import { station } from "./station.js";
import { badge, counted, decisionBadge, labelName, scoreText, spoken, when } from "./words.js";

const REASONS = {
  fitted_on: "that a model was fitted on",
  consent_expired: "whose consent has expired",
  failed_quality: "that failed a quality check",
  simulated: "simulated",
  unscored: "not yet scored",
  not_kept: "with no score, whose frames were not kept",
  unlabelled: "with no label",
  same_people: "of people whom a model was fitted on",
  set_threshold: "that set a threshold",
};

export const percent = (rate) => (typeof rate === "number" ? `${(100 * rate).toFixed(1)}%` : "n/a");

export function compare({ id, card }, signal) {
  const closed = new AbortController();
  const [body, progress] = [h(".stack"), h(".stack")];
  const since = sinceField({ onchange: () => refresh() });
  const filter = () => ({ since: startOf(since.control.value) });
  const options = { signal: AbortSignal.any([signal, closed.signal]) };

  async function score({ models }, { currentTarget }) {
    currentTarget.disabled = true;
    try {
      for (const model of models) await scoreMissing(model.id, filter(), progress, options.signal);
    } finally {
      currentTarget.disabled = false;
      refresh();
    }
  }

  const load = (own) => api.get(`/models/${id}/comparison`, filter(), own);
  const refresh = live(body, load, (found) => draw(found, score), options);
  const content = h(".stack", h(".row", since), progress, body);
  // In the address, so that Back from a capture returns here, to fresh figures.
  history.replaceState(null, "", `#lab?compare=${id}`);
  dialog("wide", `Compare ${card.kind} ${id}`, content).addEventListener("close", () => {
    closed.abort();
    if (location.hash === `#lab?compare=${id}`) history.replaceState(null, "", "#lab");
  });
}

function draw(found, score) {
  const { models, left_out, not_rated, warnings } = found;
  const names = models.map(({ kind, id }, at) => `${at ? "Deciding" : "Candidate"}: ${kind} ${id}`);
  return [
    h("p", `${counted(found.captures, "capture")} compared. `, reasons("Left out", left_out)),
    left_out.unscored > 0 &&
      station.admin &&
      h(
        ".row",
        button(
          `Score ${counted(left_out.unscored, "more capture")}`,
          (event) => score(found, event),
          { kind: "primary" },
        ),
      ),
    warnings.map((warning) => badge("warn", warning)),
    h("h3", "Error rates, with 95% intervals"),
    h("p", `They rest on ${counted(found.rated, "capture")}. `, reasons("Not rated", not_rated)),
    found.rated ? rates(models, names) : h("p.empty", "Collect labelled captures of new people."),
    models.length > 1 && disagreements(found, names),
  ];
}

function reasons(title, counts) {
  const given = Object.entries(counts).filter(([, count]) => count);
  const listed = given.map(([name, count]) => `${count} ${REASONS[name]}`).join("; ");
  return listed && `${title}: ${listed}.`;
}

function rates(models, names) {
  const figure = (rate, interval) => [
    h("b", percent(rate)),
    interval && h("span.hint", ` ${interval.map(percent).join(" to ")}`),
  ];
  const cell = ({ rate, interval, errors, answered, unanswered }) => [
    figure(rate, interval),
    h("p.hint", `${errors} of ${answered}`, unanswered > 0 && `, and ${unanswered} undecided`),
  ];
  const species = Object.keys(models[0].apcer).map((name) => [
    `${spoken(name)} accepted (APCER)`,
    ...models.flatMap(({ apcer: { [name]: found } }) => [
      cell(found),
      figure(found.three_tries, found.three_tries_interval),
    ]),
  ]);
  return table(
    ["", ...names.flatMap((name) => [name, "In three tries"])],
    [
      ["Bona fide rejected (BPCER)", ...models.flatMap(({ bpcer }) => [cell(bpcer), ""])],
      ...species,
    ],
  );
}

function disagreements({ disagreements: newest, disagreement_count: count }, names) {
  const rows = newest.map((one) => [
    h("a", { href: `#browse?id=${one.id}` }, when(one.created_at)),
    labelName(one),
    ...one.decisions.map((decision, at) => [
      decisionBadge(decision),
      h("span.hint", ` ${scoreText(one.scores[at])}`),
    ]),
  ]);
  return [
    h("h3", counted(count, "disagreement"), count > rows.length && `, the newest ${rows.length}`),
    table(["Capture", "Label", ...names], rows, "They agree on every capture."),
  ];
}
