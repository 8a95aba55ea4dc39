// The start of Collect: enrol or pick a subject and make a plan, or resume a session.

import { api } from "./client.js";
import { ask } from "./dialogs.js";
import { button, checkbox, field, fill, form, h, input, panel, sentence, table } from "./dom.js";
import { hands, redraw } from "./hands.js";
import { instrumentName, registerInstrument } from "./instruments.js";
import { listsPanel } from "./lists.js";
import { live } from "./live.js";
import { consentFields, consentOf, consentText, subjectBox } from "./subjects.js";
import { badge, counted, when } from "./words.js";

// The next subject usually gets the same plan. Instruments are chosen afresh.
const usual = { fingers: new Set([1, 2, 3, 4, 6, 7, 8, 9]), rounds: 1, site: "", operator: "" };

export function enrol(main, signal) {
  const [subject, instruments] = [subjectPart(signal), instrumentsPart(signal)];
  const start = async (values) => {
    Object.assign(usual, { rounds: values.rounds, site: values.site, operator: values.operator });
    const fingers = [...usual.fingers].sort((a, b) => a - b);
    const pai_ids = [...instruments.chosen];
    const person = await subject.resolve(values);
    if (!(person && (await isWanted(person)))) return;
    const session = await api.post("/sessions", {
      subject_id: person.id,
      site: values.site.trim() || null,
      operator: values.operator.trim() || null,
      plan: fingers.length + pai_ids.length ? { fingers, pai_ids, rounds: +values.rounds } : null,
    });
    location.hash = `#collect?session=${session.id}`;
  };
  const who = h(
    ".stack",
    h("h3", "Subject"),
    subject.parts,
    h(
      ".fields",
      field(
        "Operator",
        input("operator", { value: usual.operator, placeholder: "This token's name" }),
      ),
      field("Site", input("site", { value: usual.site, placeholder: "This station's" })),
    ),
  );
  const plan = h(".stack", h("h3", "Plan"), fingersPart(), instruments.parts);
  const fresh = form(
    start,
    h(".halves", who, plan),
    h("footer", h("button.primary", "Start the session")),
  );
  main.classList.add("enrol");
  const lists = listsPanel(() => Promise.all([subject.refresh(), instruments.refresh()]));
  fill(main, panel("New session", fresh), h("aside.stack", openSessions(signal), lists));
  subject.focus();
}

/** A second open session is usually the first one, forgotten. */
async function isWanted({ id, code }) {
  const { items } = await api.get("/sessions", { subject_id: id, ended: false });
  const title = `${code} has an open session`;
  return !items.length || ask(title, sessionsTable(items), "Start another", () => true, "plain");
}

function subjectPart(signal) {
  const standing = h("p.hint", { role: "status" });
  const [consent, attributes] = [h(".stack"), h(".fields")];
  const particulars = h("fieldset.stack", { hidden: true, disabled: true }, consent, attributes);

  /** Nothing that was said of one person stays for the next, but the form's name. */
  function clear() {
    const form = consent.querySelector("[name=form]")?.value;
    fill(
      consent,
      consentFields({ form }),
      checkbox("The subject has signed this form", { required: true }),
    );
    fill(attributes, field("Age band", input("age_band")), field("Skin type", input("skin_type")));
  }

  function found(known, problem) {
    const typed = box.control.value.trim();
    if (known === undefined) {
      clear();
      return fill(standing, problem ? badge("bad", sentence(problem.message)) : "Looking…");
    }
    particulars.hidden = particulars.disabled = inForce(known) || !typed;
    attributes.hidden = Boolean(known);
    fill(
      standing,
      typed ? standingOf(known) : "A known code picks the subject; a new one enrols them.",
    );
  }
  const box = subjectBox(
    found,
    { required: true, placeholder: "A pseudonym, never a name" },
    signal,
  );
  clear();

  /** The subject, with consent in force; or undefined, if the operator thought better of it. */
  async function resolve(values) {
    const { code, age_band = "", skin_type = "" } = values;
    const known = await box.lookUp();
    if (inForce(known)) return known;
    if (!values.form) throw new Error("record this subject's consent first");
    const consent = consentOf(values);
    if (known) return api.patch(`/subjects/${known.id}`, { consent });
    const given = Object.entries({ age_band, skin_type }).filter(([, value]) => value.trim());
    const body = { code, consent, attributes: Object.fromEntries(given) };
    return api.post("/subjects", body).catch((problem) => {
      if (problem.code !== "code_erased") throw problem;
      const says = "Go on only if this is another person, or if they have consented anew.";
      const again = () => api.json("POST", "/subjects", { body, query: { reuse_code: true } });
      return ask(
        `A subject with the code ${code} was erased`,
        h("p", says),
        "Enrol",
        again,
        "danger",
      );
    });
  }
  const parts = [field("Subject code", box.parts), standing, particulars];
  return { parts, resolve, refresh: box.refresh, focus: () => box.control.focus() };
}

const inForce = (subject) => Boolean(subject?.consent && !subject.consent.expired);

function standingOf(subject) {
  if (!subject) return badge("warn", "New subject.");
  const { code, consent } = subject;
  if (inForce(subject)) return badge("good", `Returning: ${code}. ${consentText(consent)}`);
  return badge(
    "warn",
    consent ? `Consent expired on ${consent.expires_on}.` : "No consent is recorded.",
  );
}

function fingersPart() {
  const holder = h("div");
  const mark = (position) =>
    usual.fingers.has(position)
      ? { tone: "chosen", sign: "✓", says: "in the plan" }
      : { tone: "idle", says: "not in the plan" };
  const draw = () => redraw(holder, hands(mark, toggle));
  function toggle(position) {
    if (!usual.fingers.delete(position)) usual.fingers.add(position);
    draw();
  }
  draw();
  const rounds = input("rounds", {
    type: "number",
    min: 1,
    max: 20,
    required: true,
    value: usual.rounds,
  });
  return h(".plan", holder, field("Rounds", rounds));
}

function instrumentsPart(signal) {
  const list = h(".instruments", { role: "group", "aria-label": "Instruments" });
  const chosen = new Set();
  const line = (instrument) =>
    checkbox([instrumentName(instrument), h("span.hint", counted(instrument.uses, "use"))], {
      checked: chosen.has(instrument.id),
      onchange: () => chosen.delete(instrument.id) || chosen.add(instrument.id),
    });
  const chosenFirst = (a, b) => chosen.has(b.id) - chosen.has(a.id);
  const draw = (instruments) => instruments.toSorted(chosenFirst).map(line);
  const refresh = live(list, () => api.all("/pais"), draw, { signal });
  const register = async () => {
    const instrument = await registerInstrument();
    if (instrument) chosen.add(instrument.id);
    await refresh();
  };
  const head = h(".row", h("h3", "Instruments"), h(".end", button("Register one", register)));
  return { parts: [head, list], chosen, refresh };
}

function openSessions(signal) {
  const list = h(".sessions");
  const cursors = [undefined]; // the `after` of each page that is shown
  const page = (after, until) => api.get("/sessions", { ended: false, after }, until);
  const load = (until) => Promise.all(cursors.map((after) => page(after, until)));
  const draw = (pages) => {
    const { next } = pages.at(-1);
    const more = () => cursors.includes(next) || (cursors.push(next), refresh());
    return [
      sessionsTable(pages.flatMap(({ items }) => items)),
      next && h("footer", button("Show older", more)),
    ];
  };
  const refresh = live(list, load, draw, { signal, again: () => cursors.length === 1, everyS: 5 });
  return panel("Open sessions", list);
}

function sessionsTable(sessions) {
  const rows = sessions.map(({ id, subject_code, created_at, captures, ...plan }) => {
    const [all, done] = [plan.steps_planned, plan.steps_planned - plan.steps_left];
    return [
      [h("b", subject_code), h("p.hint", when(created_at))],
      all
        ? [
            `${done} of ${all} steps`,
            h("progress", { value: done, max: all, "aria-hidden": "true" }),
          ]
        : counted(captures, "capture"),
      h("a", { href: `#collect?session=${id}` }, "Resume"),
    ];
  });
  return table(["Subject", "Progress", ""], rows, "No session is open.");
}
