// Box: each device's health, a test capture, and the way to a kiosk.

import { calibrationPanel } from "./calibration.js";
import { api } from "./client.js";
import { dialog } from "./dialogs.js";
import { button, facts, fill, h, panel, sentence } from "./dom.js";
import { live } from "./live.js";
import { preview } from "./pictures.js";
import { simulatorPanel } from "./simulator.js";
import { lockedOutKiosks, openKiosk, station } from "./station.js";
import { viewer } from "./viewer.js";
import { badge, channelName, size, spoken } from "./words.js";

const POLL_S = 1;
const NAMES = { visible: "Visible camera", swir: "SWIR camera" };

export async function box(main, _, signal) {
  const [cards, counters] = [h(".cards"), h(".stack")];
  const lockouts = lockedOutKiosks();
  const simulator = station.simulated && (await simulatorPanel());
  const slot = panel(
    "Slot",
    preview(signal),
    h(
      ".row",
      button("Test capture", testCapture(signal), { kind: "primary" }),
      station.admin && button("Open a kiosk", openKiosk),
    ),
  );
  fill(
    main,
    h(".stack", cards, simulator && simulator.element, calibrationPanel(signal)),
    h("aside.stack", slot, lockouts.element, counters),
  );
  async function load() {
    if (simulator) await simulator.refresh();
    return api.get("/box");
  }
  function draw(state) {
    lockouts.show(state.lockouts);
    fill(counters, panel("Station", totals(state)));
    return devices(state);
  }
  await live(cards, load, draw, { signal, again: () => true, everyS: POLL_S })();
}

function devices({ devices, faults, temperatures_c }) {
  const names = new Set([...Object.keys(devices), ...faults.map(({ device }) => device)]);
  return [...names].sort().map((name) => {
    const own = faults.filter(({ device }) => device === name);
    return panel(
      NAMES[name] ?? channelName(name),
      own.length
        ? own.map(({ code, message }) => [badge("bad", spoken(code)), h("p", sentence(message))])
        : badge("good", "Working"),
      facts([
        [
          "Temperature",
          !own.length && name in temperatures_c && `${temperatures_c[name].toFixed(1)} °C`,
        ],
        ...Object.entries(devices[name] ?? {}).map(([key, value]) => [spoken(key), value]),
      ]),
    );
  });
}

function totals({ free_bytes, restarts, sequences, counters }) {
  const durations = Object.entries(sequences).map(([name, { duration_s }]) =>
    h("p", `${name}, ${duration_s.toFixed(2)} s`),
  );
  return [
    facts([
      ["Free space", size(free_bytes)],
      ["Driver restarts", restarts],
      ["Sequences", durations],
    ]),
    Object.entries(counters).map(([group, counts]) => [
      h("h3", spoken(group)),
      Object.keys(counts).length
        ? facts(Object.entries(counts).map(([name, n]) => [spoken(name), n]))
        : h("p.hint", "None"),
    ]),
  ];
}

const testCapture =
  (signal) =>
  async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      dialog("wide", "Test capture", viewer(await api.post("/capture", {}, signal)));
    } finally {
      currentTarget.disabled = false;
    }
  };
