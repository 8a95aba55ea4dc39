// Stored captures, opened: one to check and correct, or two side by side. Each is read afresh.

import { api } from "./client.js";
import { ask, dialog } from "./dialogs.js";
import { button, checkbox, field, fill, h, input, select } from "./dom.js";
import { eraseCapture } from "./erase.js";
import { download } from "./exports.js";
import { labelChoice, labelChoices, labelsOf } from "./instruments.js";
import { live } from "./live.js";
import { station } from "./station.js";
import { askRightSubject } from "./subjects.js";
import { trailTable } from "./trail.js";
import { viewer } from "./viewer.js";
import { choicesOf, CONDITIONS, fingerName, FINGERS, subjectName, when } from "./words.js";

const heading = (capture) => `${subjectName(capture)} · ${when(capture.created_at)}`;

function opened(title, body) {
  const [element, closing] = [dialog("wide", title, body), new AbortController()];
  element.addEventListener("close", () => closing.abort());
  return { element, signal: closing.signal };
}

export function compare(ids) {
  const body = h(".halves.compared");
  const load = (until) => Promise.all(ids.map((id) => api.get(`/captures/${id}`, {}, until)));
  const side = (capture) => h(".stack", h("b", heading(capture)), viewer(capture));
  live(body, load, (pair) => pair.map(side), opened("Compare", body));
}

/** Opens the capture `ids[at]`, with a way to its neighbours. `changed()` hears of each edit. */
export function review(ids, at, changed) {
  const body = h(".stack");
  const { element, signal } = opened("Capture", body);
  const load = (until) =>
    Promise.all(["", "/changes"].map((end) => api.get(`/captures/${ids[at]}${end}`, {}, until)));
  const refresh = live(body, load, draw, { signal });

  function step(by) {
    if (!ids[at + by]) return;
    at += by;
    body.inert = true; // its buttons are still the last capture's
    return refresh().then(() => (body.inert = false) || body.querySelector("button")?.focus());
  }

  function draw([capture, changes]) {
    const { id, label, pai_id, contradicts, reviewed, sha256, kiosk } = capture;
    const path = `/captures/${id}`;
    const edit = (text, work, more) => {
      const onclick = () => work(capture).finally(() => (element.open && refresh(), changed()));
      return button(text, onclick, more);
    };
    const approve = () => api.patch(path, { reviewed: true, was: { label, pai_id } });
    const remove = async () => (await eraseCapture(capture)) && element.close();
    const actions = [
      edit("Correct…", correct, { kind: "primary" }),
      contradicts && !reviewed && edit("The label is right", approve),
      !kiosk && edit("Move…", move),
      button("Download", () => download(`${path}/file`, `${id}.h5`), { disabled: !sha256 }),
      station.admin && edit("Delete…", remove, { kind: "danger" }),
      button("←", () => step(-1), { "aria-label": "Newer", disabled: at === 0 }),
      button("→", () => step(1), { "aria-label": "Older", disabled: at === ids.length - 1 }),
    ];
    fill(element.querySelector("h2"), heading(capture), " ", h("code.hint", id));
    queueMicrotask(() => actions[0].focus());
    return [h(".row", actions), viewer(capture), trailTable(changes.items)];
  }

  const onkey = ({ key, target }) => {
    const inFront = [...document.querySelectorAll("dialog")].at(-1) === element;
    if (inFront && !target.matches("input")) step({ ArrowLeft: -1, ArrowRight: 1 }[key]);
  };
  document.addEventListener("keydown", onkey, { signal });
}

/** Only what was edited is sent, with what it was, so another operator's edit is never undone. */
async function correct(capture) {
  const labels = [["", "Not known: unlabelled"], ...labelChoices(await api.all("/pais"))];
  const fingers = [0, ...FINGERS].map((position) => [position, fingerName(position)]);
  const optional = (name, choices) =>
    select(name, [["", "Not recorded"], ...choices], capture[name]);
  const content = [
    field("Instrument", select("label", labels, labelChoice(capture))),
    h(
      ".fields",
      field("Finger", optional("finger", fingers)),
      field("Condition", optional("condition", choicesOf(CONDITIONS))),
    ),
    checkbox("Exclude it from the data set", { name: "excluded", checked: capture.excluded }),
    checkbox("Reviewed: the label is right", { name: "reviewed", checked: capture.reviewed }),
    field("Reason, for the audit trail", input("reason", { required: true })),
  ];
  return ask("Correct this capture", content, "Save", (values) => {
    const groups = [
      labelsOf(values.label),
      { finger: values.finger ? Number(values.finger) : null },
      { condition: values.condition || null },
      { excluded: "excluded" in values },
      { reviewed: "reviewed" in values },
    ].map(Object.entries);
    const edits = groups.filter((group) => group.some(([name, v]) => v !== capture[name])).flat();
    const seen = edits.flatMap(([name]) => (name === "reviewed" ? ["label", "pai_id"] : name));
    const was = Object.fromEntries(seen.map((name) => [name, capture[name]]));
    const body = { ...Object.fromEntries(edits), was, reason: values.reason };
    return api.patch(`/captures/${capture.id}`, body);
  });
}

const move = ({ id, session_id, subject_id }) =>
  askRightSubject(
    "Move to the right subject",
    session_id && checkbox("Move its whole session", { name: "whole" }),
    (body, { whole }) =>
      whole
        ? api.patch(`/sessions/${session_id}`, body)
        : api.patch(`/captures/${id}`, { ...body, was: { subject_id } }),
  );
