// Browse's filters. Their values are the API's own, so an export takes just what is listed.

import { api } from "./client.js";
import { button, field, fill, h, input, select } from "./dom.js";
import { failure } from "./live.js";
import { subjectBox } from "./subjects.js";
import { choicesOf, fingerName, FINGERS } from "./words.js";

const SHORTCUTS = {
  "Data set": { excluded: "false" },
  "To review": { excluded: "false", contradicts: "true", reviewed: "false" },
  "Failed checks": { excluded: "false", quality: "bad" },
  Excluded: { excluded: "true" },
};

/** While the subject's code is nobody's, or is being looked up, `why()` says so in place of values. */
export async function filters(query, changed, signal) {
  const species = (await api.get("/species")).items.map(({ id }) => id);
  let subject = query.subject_id ? await subjectOf(query.subject_id) : null;
  let trouble;
  let shortcut =
    Object.values(SHORTCUTS).findLast((values) =>
      Object.entries(values).every(([name, value]) => query[name] === value),
    ) ?? SHORTCUTS["Data set"];

  const found = (one, problem) => {
    if (one !== undefined && subject !== undefined && one?.id === subject?.id) return;
    [subject, trouble] = [one, problem];
    changed();
  };
  const box = subjectBox(found, { value: subject?.code, placeholder: "Any" }, signal);
  const id = input("id", { value: query.id, placeholder: "Any", oninput: changed });
  const list = (name, choices) =>
    select(name, [["", "Any"], ...choices], query[name], { onchange: changed });
  const lists = {
    Label: list("label", [...choicesOf(["bona_fide", "attack"]), ["none", "Unlabelled"]]),
    Species: list("species", choicesOf(species)),
    Finger: list(
      "finger",
      FINGERS.map((position) => [position, fingerName(position)]),
    ),
    Decision: list("decision", choicesOf(["bona_fide", "attack", "undecided"])),
  };
  const day = query.since && new Date(query.since).toLocaleDateString("sv");
  const since = input("since", { type: "date", value: day, max: "9000-01-01", onchange: changed });

  const shortcuts = h(".row", { role: "group", "aria-label": "Show" });
  const choose =
    (values) =>
    ({ currentTarget }) => {
      shortcut = values;
      for (const other of shortcuts.children) other.ariaPressed = other === currentTarget;
      changed();
    };
  fill(
    shortcuts,
    Object.entries(SHORTCUTS).map(([name, values]) =>
      button(name, choose(values), { "aria-pressed": `${values === shortcut}` }),
    ),
  );

  function why() {
    if (id.value.trim()) return id.value.trim().length < 4 && h("p.empty", "Type more of the id.");
    if (!box.control.value.trim() || subject) return null;
    if (trouble) return failure(trouble);
    return h("p.empty", subject === null ? "No subject has this code." : "Looking…");
  }

  function values() {
    if (why()) return null;
    if (id.value.trim()) return { id: id.value.trim() }; // whatever the others say
    const all = [
      ...Object.entries(shortcut),
      ...Object.values(lists).map(({ name, value }) => [name, value]),
      ["subject_id", subject?.id],
      ["since", since.value >= "2000" && new Date(`${since.value}T00:00`).toISOString()],
    ];
    return Object.fromEntries(all.filter(([, value]) => value));
  }
  const controls = Object.entries({ Subject: box.parts, ...lists, Since: since, "Capture id": id });
  const fields = h(
    ".fields",
    controls.map(([name, control]) => field(name, control)),
  );
  return { shortcuts, fields, values, why, subject: () => !id.value.trim() && subject };
}

/** Null if they have been erased since the address was made. */
const subjectOf = (id) =>
  api.get(`/subjects/${encodeURIComponent(id)}`).catch((problem) => {
    if (problem.status !== 404) throw problem;
    return null;
  });
