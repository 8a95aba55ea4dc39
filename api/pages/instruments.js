// Naming and registering attack instruments.

import { api } from "./client.js";
import { ask } from "./dialogs.js";
import { field, fill, h, input, select } from "./dom.js";
import { subjectBox } from "./subjects.js";
import { spoken } from "./words.js";

export const instrumentName = ({ code, species, variation }) =>
  `${code}: ${spoken(species)}${variation ? ` (${variation})` : ""}`;

/** For a list whose value is `bona_fide` or an instrument's id. */
export const labelChoices = (instruments) => [
  ["bona_fide", "None: bona fide"],
  ...instruments.map((instrument) => [instrument.id, instrumentName(instrument)]),
];

export const labelChoice = ({ label, pai_id }) => pai_id ?? label ?? "";

export function labelsOf(choice) {
  if (!choice) return { label: null, pai_id: null };
  return choice === "bona_fide"
    ? { label: choice, pai_id: null }
    : { label: "attack", pai_id: choice };
}

/** Resolves to the new instrument, or to undefined. */
export async function registerInstrument() {
  const { items } = await api.get("/species");
  const variations = h("datalist", { id: "variations" });
  const onchange = ({ target }) => {
    const known = items.find(({ id }) => id === target.value)?.variations ?? [];
    fill(
      variations,
      known.map((value) => h("option", { value })),
    );
  };
  const species = [["", "Choose…"], ...items.map(({ id }) => [id, spoken(id)])];
  const donor = subjectBox(null, { name: "donor" });
  const content = [
    field("Code", input("code", { required: true })),
    field("Species", select("species", species, "", { required: true, onchange })),
    field("Variation", [input("variation", { list: variations.id }), variations]),
    field("Donor: the subject whose print it carries", donor.parts),
    field("Recipe", h("textarea", { name: "recipe", rows: 2 })),
  ];
  return ask("Register an instrument", content, "Register", async (values) => {
    const subject = values.donor.trim() ? await donor.require() : null;
    return api.post("/pais", {
      code: values.code,
      species: values.species,
      variation: values.variation.trim() || null,
      recipe: values.recipe.trim() || null,
      donor_id: subject?.id,
    });
  });
}
