// The installed models, and which of them decides.

import { api } from "./client.js";
import { compare, percent } from "./compare.js";
import { ask } from "./dialogs.js";
import { button, field, h, input, panel, select, sentence, table } from "./dom.js";
import { live } from "./live.js";
import { rescore, scoreMissing, sinceField, startOf } from "./rescoring.js";
import { station } from "./station.js";
import { badge, scoreText } from "./words.js";

const ROLES = {
  deciding: ["good", "Decides"],
  shadow: ["live", "In shadow"],
  idle: ["idle", "Idle"],
};
const AIMS = [
  ["bpcer", "Real fingers to reject (BPCER)"],
  ["apcer", "Worst species to accept (APCER)"],
];

export async function modelsPanel(signal) {
  const list = h(".stack");
  let wanted = new URLSearchParams(location.hash.split("?")[1]).get("compare");

  function draw({ items }) {
    const reopened = items.find(({ id }) => id === wanted);
    if (reopened) compare(reopened, signal);
    wanted = null;
    const rows = items.map((model) => {
      const action = (text, act) =>
        button(text, async () => (await act(model, signal), refresh()), { kind: "link" });
      const actions = [
        action("Compare", compare),
        station.admin && [
          action("Change…", assign),
          action("Rescore…", rescore),
          action("Threshold…", setThreshold),
          model.role !== "deciding" && action("Delete…", remove),
        ],
      ];
      return row(model, h(".row", actions));
    });
    return [
      !items.some(({ role }) => role === "deciding") &&
        badge("warn", "No model decides, so every capture is undecided."),
      table(["Model", "Role", "Threshold", "Validation"], rows, "No model is installed."),
    ];
  }

  const refresh = live(list, (own) => api.get("/models", {}, own), draw, { signal });
  await refresh();
  const adding = button("Install a model…", async () => (await install(), refresh()));
  return panel("Models", list, station.admin && h(".row", adding));
}

function row({ id, role, card, problem }, actions) {
  const { kind, origins, threshold, validation, notes, data } = card;
  const from = data.threshold_of && `: ${data.threshold_of} with a new threshold`;
  return [
    [
      h("b", kind),
      h("p.hint", id, from),
      [...notes, ...(validation.cautions ?? [])].map((note) => h("p.hint", note)),
      problem && badge("bad", sentence(problem)),
      actions,
    ],
    badge(...ROLES[role]),
    [scoreText(threshold), validation.aim && h("p.hint", `At ${validation.aim}`)],
    [
      `APCER ${percent(validation.apcer)}, BPCER ${percent(validation.bpcer)}`,
      h(
        "p.hint",
        origins.includes("simulated")
          ? badge("warn", "On simulated data")
          : `On ${origins.join(" and ")} data`,
      ),
    ],
  ];
}

function install() {
  const file = input("file", { type: "file", required: true });
  return ask(
    "Install a model",
    field("Model file, from swirbox pad train", file),
    "Install",
    (body) => api.post("/models", body.file),
  );
}

function assign({ id, role, card }) {
  const roles = Object.entries(ROLES).map(([value, [, text]]) => [value, text]);
  const content = [
    field("Role", select("role", roles, role)),
    h("p.hint", "A model in shadow scores every capture and decides none."),
    h("p.hint", "One model decides, from the next capture on and at kiosks too."),
  ];
  return ask(`${card.kind} ${id}`, content, "Save", (body) => api.put(`/models/${id}`, body));
}

function setThreshold({ id, card }, signal) {
  const rate = input("rate", {
    type: "number",
    min: 0.01,
    max: 99,
    step: "any",
    value: 1,
    required: true,
  });
  const progress = h(".stack");
  const content = [
    field("Aim", select("aim", AIMS)),
    h(".fields", field("Per cent", rate), sinceField()),
    h("p.hint", "It comes from the labelled captures of people who are new to the model."),
    h("p.hint", "The model stays as it is, and a copy with the new threshold is installed, idle."),
    progress,
  ];
  return ask(`New threshold for ${card.kind} ${id}`, content, "Set", async (body) => {
    const captures = { label: "any", since: startOf(body.since) };
    await scoreMissing(id, captures, progress, signal);
    return api.post(`/models/${id}/threshold`, { [body.aim]: body.rate / 100, captures });
  });
}

function remove({ id, card }) {
  const text = h("p", "Its file is deleted. The scores that it gave stay with their captures.");
  return ask(
    `Delete ${card.kind} ${id}`,
    text,
    "Delete",
    () => api.delete(`/models/${id}`),
    "danger",
  );
}
