// Erasing a subject or one capture, after showing what will go; and the receipts.

import { api } from "./client.js";
import { ask, notice, tell } from "./dialogs.js";
import { button, facts, field, h, input, panel, table } from "./dom.js";
import { live } from "./live.js";
import { badge, counted, when } from "./words.js";

/** Resolves to true once the subject is erased. */
export async function erase({ id, code }) {
  const typed = field("Type the subject's code to confirm", input("code", { required: true }));
  const check = (values) => {
    if (values.code.trim() !== code) throw new Error(`that is not ${code}`);
  };
  return confirmed(`/subjects/${id}`, `Erase ${code}`, "Erase for good", typed, check);
}

/** Resolves to true once the capture is deleted. */
export const eraseCapture = ({ id }) =>
  confirmed(`/captures/${id}`, "Delete this capture", "Delete for good");

async function confirmed(path, title, action, more, check) {
  const extent = await api.get(`${path}/erasure`);
  const content = [h("p", "This cannot be undone. It removes:"), described(extent), more];

  async function confirm(values) {
    check?.(values);
    try {
      const { report } = await api.delete(path);
      notice(`Erased, with ${counted(report.captures, "capture")}. The receipt is under Lab.`);
    } catch (error) {
      if (error.code !== "erasure_unfinished") throw error;
      notice(error.message);
    }
    return true;
  }

  return ask(title, content, action, confirm, "danger");
}

function described(extent) {
  const donated = extent.donated_captures;
  const left = [
    ...extent.exports.map(({ path, captures, deleted }) => {
      const held = captures ? counted(captures, "capture") : "the subject's record";
      return deleted
        ? `The deleted export ${path} held ${held}: tell whoever has a copy.`
        : `The export ${path} holds ${held}: delete it, and tell whoever has a copy.`;
    }),
    ...extent.models.map(
      ({ kind, id, captures }) =>
        `The model ${kind} ${id} ${captures ? "was" : "may have been"} fitted on them.`,
    ),
  ];
  const casts = `, ${donated} of them with instruments made from their finger`;
  return [
    facts([
      ["Captures", `${extent.captures}${donated ? casts : ""}`],
      ["Sessions", extent.sessions],
      ["Instruments", extent.pais],
      ["Scores", extent.scores],
      ["Replays", extent.replays],
      ["Reports", extent.reports.join(", ") || 0],
    ]),
    left.length > 0 && [
      h("h3", "Left for you to delete or redo"),
      h(
        "ul.left",
        left.map((text) => h("li", text)),
      ),
    ],
  ];
}

export function receiptsPanel(signal) {
  function row({ id, created_at, who, report, scrubbed, subject_sha256 }) {
    const about = facts([
      ["Receipt", id],
      ["When", when(created_at)],
      ["By", who],
    ]);
    const show = () => tell("Receipt of an erasure", about, h("h3", "Removed"), described(report));
    return [
      when(created_at),
      subject_sha256 ? `A subject, ${counted(report.captures, "capture")}` : "One capture",
      scrubbed ? badge("good", "Finished") : badge("warn", "Traces remain for now"),
      button("Receipt…", show, { kind: "link" }),
    ];
  }

  const list = h(".stack");
  const draw = ({ items }) => table(["When", "What", "", ""], items.map(row), "There is none.");
  live(list, (own) => api.get("/erasures", {}, own), draw, { signal });
  return panel("Erasures", list);
}
