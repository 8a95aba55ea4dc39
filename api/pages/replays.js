// Replaying a session, and what today's models decide beside what was decided then.

import { api } from "./client.js";
import { button, field, form, h, panel, select, table } from "./dom.js";
import { jobState } from "./jobs.js";
import { live } from "./live.js";
import { review } from "./review.js";
import { badge, counted, decisionBadge, fingerName, labelName, REASONS, scoreText, when } from "./words.js";

export async function replaysPanel(signal) {
  const { items: sessions } = await api.get("/sessions", { limit: 100 });
  const names = new Map(
    sessions.map((one) => [one.id, `${one.subject_code} · ${when(one.created_at)}`]),
  );
  const nameOf = (replay) => names.get(replay.session_id) ?? replay.export ?? "An older session";
  const outcome = h(".stack");
  let chosen; // else the latest

  async function load() {
    const { items } = await api.get("/replays", { limit: 6 });
    const shown = items.find(({ id }) => id === chosen) ?? items[0];
    return { items, replay: shown && (await api.get(`/replays/${shown.id}`)) };
  }
  function draw({ items, replay }) {
    const rows = items.map((one) => [
      when(one.created_at),
      nameOf(one),
      button("Show", () => show(one), { kind: "link" }),
    ]);
    return (
      replay && [
        h(".row", h("b", nameOf(replay)), h(".end", jobState(replay))),
        h("p.hint", `Replayed ${when(replay.created_at)}. ${judges(replay)}`),
        comparison(replay),
        rows.length > 1 && [h("h3", "Latest replays"), table(["Started", "Of", ""], rows)],
      ]
    );
  }
  const again = ({ replay }) => replay?.state === "running";
  const refresh = live(outcome, load, draw, { signal, again });
  function show({ id }) {
    chosen = id;
    return refresh();
  }
  const paces = [
    ["flat_out", "Flat out"],
    ["recorded", "As recorded"],
  ];
  const start = form(
    (body) => api.post("/replays", body).then(show),
    h(
      ".fields.replay",
      field("Session", select("session_id", [...names], "", { required: true })),
      field("Pace", select("pace", paces)),
      h("button.primary", { disabled: !sessions.length }, "Replay"),
    ),
  );
  const says =
    "Sends a session's frames through the drivers again, for today's model to decide. Nothing stored changes.";
  return panel("Replay", h("p.hint", says), start, outcome);
}

const modelName = ({ model, version }) => `${model} ${version}`;

function judges({ captures }) {
  const scores = captures.flatMap((one) => one.scores_after);
  const named = (deciding) =>
    [...new Set(scores.filter((score) => score.deciding === deciding).map(modelName))].join(", ");
  const shadows = named(false) && ` In its shadow: ${named(false)}.`;
  return captures.length ? `Deciding: ${named(true) || "no model"}.${shadows}` : "";
}

function comparison({ captures, export: exported }) {
  const differs = (one) => one.decision_before !== one.decision_after;
  const decided = (decision, reason, scores) => {
    const score = scores.find(({ deciding }) => deciding);
    return [
      decisionBadge(decision),
      h("p.hint", REASONS[reason] ?? (score && `${modelName(score)}: ${scoreText(score.score)}`)),
    ];
  };
  const ids = captures.map((one) => one.source_id);
  const shadowed = captures.some((one) => one.shadows.length);
  const rows = captures.map((one, at) => [
    [
      exported ? `No. ${at + 1}` : button(`No. ${at + 1}`, () => review(ids, at, () => {}), { kind: "link" }),
      one.captured_at && [
        h("p", labelName(one), one.excluded && " (excluded)"),
        h("p.hint", `${fingerName(one.finger)}, ${when(one.captured_at)}`),
      ],
    ],
    decided(one.decision_before, one.reason_before, one.scores_before),
    decided(one.decision_after, one.reason_after, one.scores_after),
    ...(shadowed ? [one.shadows.map((shadow) => shadowSays(shadow, one.scores_after))] : []),
    differs(one) ? badge("warn", "Changed") : h("span.hint", "Same"),
    one.frames_equal ? h("span.hint", "Bit for bit") : badge("bad", one.problem),
  ]);
  const simulated = captures.some((one) => one.simulated) ? " Simulated data." : "";
  const summary = `${captures.filter(differs).length} of ${counted(captures.length, "decision")} changed.${simulated}`;
  return (
    rows.length > 0 && [
      h("p", { role: "status" }, summary),
      table(["Capture", "Then", "Now", ...(shadowed ? ["Shadow"] : []), "Decision", "Frames"], rows),
    ]
  );
}

function shadowSays({ decision, version }, scores) {
  const score = scores.find((one) => one.version === version);
  return [decisionBadge(decision), h("p.hint", `${modelName(score)}: ${scoreText(score.score)}`)];
}
