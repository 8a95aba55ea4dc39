// Finding a subject by their code, recording their consent, and moving captures to them.

import { api } from "./client.js";
import { ask } from "./dialogs.js";
import { field, fill, h, input, select } from "./dom.js";
import { watch } from "./live.js";
import { trailTable } from "./trail.js";
import { counted } from "./words.js";

let boxes = 0;

/**
 * A text box that suggests codes. Only the server says which codes are the same. At each change of
 * the text, `found` hears undefined at once, and then the subject, or null if it is nobody's.
 */
export function subjectBox(found, more, signal) {
  const list = h("datalist", { id: `subjects-${++boxes}` });
  const control = input("code", { list: list.id, maxlength: 200, spellcheck: "false", ...more });
  const text = () => control.value.trim();
  const lookUp = async (until) =>
    (text() && (await api.get("/subjects", { code: text() }, until)).items[0]) || null;
  const load = (until) =>
    Promise.all([lookUp(until), api.get("/subjects", { search: text(), limit: 20 }, until)]);
  const loaded = ([subject, { items }]) => {
    fill(
      list,
      items.map(({ code }) => h("option", { value: code })),
    );
    found?.(subject);
  };
  const refresh = watch(load, loaded, (problem) => found?.(undefined, problem), { signal });
  control.addEventListener("input", () => {
    found?.(undefined);
    refresh();
  });
  /** For a form's submit: nobody's code is an error. */
  async function require() {
    const subject = await lookUp();
    if (!subject) throw new Error(`there is no subject ${text()}`);
    return subject;
  }
  return { control, parts: [control, list], lookUp, require, refresh };
}

export function consentFields({ form, given_on, expires_on, may_share = false }, required = true) {
  const today = new Date().toLocaleDateString("sv"); // ISO, in the local time zone
  const day = (name, more) => input(name, { type: "date", ...more });
  const sharing = [
    ["false", "No"],
    ["true", "Yes"],
  ];
  if (may_share === null) sharing.unshift(["null", "Not recorded, so exports take it"]);
  const named = { required, placeholder: "Its name or version", value: form };
  return [
    field("Consent form", input("form", named)),
    h(
      ".fields",
      field("Signed on", day("given_on", { required: true, value: given_on ?? today, max: today })),
      field("Expires on, if it does", day("expires_on", { value: expires_on })),
    ),
    field("Their data may be shared outside the lab", select("may_share", sharing, may_share)),
  ];
}

export const consentOf = ({ form, given_on, expires_on, may_share }) => ({
  form,
  given_on,
  expires_on: expires_on || null,
  may_share: JSON.parse(may_share ?? null),
});

export const consentText = ({ given_on, expires_on, may_share }) =>
  `Consented on ${given_on}${expires_on ? `, until ${expires_on}` : ""}` +
  `${may_share === false ? "; not to be shared" : ""}.`;

/** Resolves to the changed subject, or to undefined. Only what was edited is sent. */
export async function editSubject(id) {
  const path = `/subjects/${id}`;
  const [subject, changes] = await Promise.all([api.get(path), api.get(`${path}/changes`)]);
  const content = [
    field("Code", input("code", { required: true, value: subject.code })),
    consentFields(subject.consent ?? {}, Boolean(subject.consent)),
    changes.items.length > 0 && h("details", h("summary", "Changes"), trailTable(changes.items)),
  ];
  return ask(`Subject ${subject.code}`, content, "Save", (values) => {
    const [before, after] = [consentOf(subject.consent ?? {}), consentOf(values)];
    const edited = Object.entries(after).filter(([name, value]) => value !== before[name]);
    return api.patch(path, {
      code: values.code === subject.code ? undefined : values.code,
      consent: values.form && edited.length ? Object.fromEntries(edited) : undefined,
    });
  });
}

/** Asks whose fingers they were and why, and resolves to what `move(body, values)` gives. */
export function askRightSubject(title, content, move) {
  const box = subjectBox(null, { required: true });
  const fields = [
    field("The right subject's code", box.parts),
    content,
    field("Reason, for the audit trail", input("reason", { required: true })),
  ];
  return ask(title, fields, "Move", async (values) =>
    move({ subject_id: (await box.require()).id, reason: values.reason }, values),
  );
}

export const moveSession = ({ id, subject_code, captures }) =>
  askRightSubject(
    `Move this session from ${subject_code}`,
    h("p.hint", `Its ${counted(captures, "capture")} and its plan go with it.`),
    (body) => api.patch(`/sessions/${id}`, body),
  );
