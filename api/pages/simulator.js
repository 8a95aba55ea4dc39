// The simulator's controls: what lies on the slot, and what is broken.

import { api } from "./client.js";
import { button, checkbox, facts, field, fill, form, h, options, panel, select } from "./dom.js";
import { newSeed, present, simulatedSlot } from "./simulated_slot.js";
import { choicesOf, spoken } from "./words.js";

const FLAWS = {
  None: {},
  Moving: { speed_mm_s: 2 },
  "Off centre": { offset_mm: 6 },
  Hovering: { defocus_mm: 4 },
  "Room light": { ambient: 0.05 },
};

export async function simulatorPanel() {
  const { species, faults } = await api.get("/simulator/choices");
  const [onSlot, broken] = [h("div"), h("div")];

  function draw({ presentation, scenario, faults, broken: lasting, unplugged }) {
    const { kind, variation } = presentation;
    const what = kind === "none" ? "Nothing" : [spoken(kind), variation && ` (${variation})`];
    const named = ({ device, fault }) => `${device} ${fault}`;
    const listed = (names) => names.join(", ") || "None";
    fill(
      onSlot,
      facts([
        [
          "On the slot",
          scenario ? `A scenario: ${scenario.taken} of ${scenario.captures} taken` : what,
        ],
      ]),
    );
    fill(
      broken,
      facts([
        ["Waiting to strike", listed(faults.map(named))],
        ["Broken", listed([...unplugged.map((name) => `${name} unplug`), ...lasting.map(named)])],
      ]),
    );
  }
  const refresh = async () => draw(await api.get("/simulator/state"));

  const place = async (presentation) => {
    simulatedSlot.obeys = false;
    draw(await present({ ...presentation, seed: newSeed() }));
  };
  const variations = (kind) => [["", "Any"], ...(species[kind] ?? []).map((name) => [name, name])];
  const slot = form(
    ({ kind, variation, flaw }) => place({ kind, variation: variation || null, ...FLAWS[flaw] }),
    h("h3", "Slot"),
    linked(
      select("kind", choicesOf(["bona_fide", ...Object.keys(species)])),
      "variation",
      variations,
    ),
    field(
      "Flaw",
      select(
        "flaw",
        Object.keys(FLAWS).map((name) => [name, name]),
      ),
    ),
    h(
      ".row",
      h("button.primary", "Put it on the slot"),
      button("Lift it off", () => place({ kind: "none" })),
    ),
    onSlot,
  );

  const mend = () => api.delete("/simulator/faults").then(refresh);
  const devices = Object.keys(faults).map((name) => [name, name]);
  const fault = form(
    async ({ device, fault, now }) =>
      draw(await api.post("/simulator/faults", { device, fault, now: Boolean(now) })),
    h("h3", "Faults"),
    linked(select("device", devices), "fault", (device) => choicesOf(faults[device])),
    checkbox("Strike now, not in the next capture", { name: "now" }),
    h(".row", h("button.danger", "Inject"), button("Mend everything", mend)),
    broken,
  );
  return { element: panel("Simulator", h(".halves", slot, fault)), refresh };
}

/** Two lists, the second of which offers `choices(the first's value)`. */
function linked(first, name, choices) {
  const second = select(name, choices(first.value));
  first.addEventListener("change", () => fill(second, options(choices(first.value))));
  return h(
    ".fields",
    [first, second].map((list) => field(spoken(list.name), list)),
  );
}
