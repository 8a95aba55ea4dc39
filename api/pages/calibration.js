// Each light's trend since the calibration, and calibrating or checking against the target.

import { api } from "./client.js";
import { ask, tell } from "./dialogs.js";
import { button, field, h, input, panel, sentence, table } from "./dom.js";
import { live } from "./live.js";
import { station } from "./station.js";
import { badge, channelName, spoken, when } from "./words.js";

const POLL_S = 3;
const [WIDTH, HEIGHT, REACH] = [240, 36, 0.3];

export function calibrationPanel(signal) {
  const state = h(".stack");
  const load = (own) => api.json("GET", "/calibration", { signal: own });
  const refresh = live(state, load, trends, { signal, again: () => true, everyS: POLL_S });

  async function check() {
    const found = await onTarget("Check", "/calibration/check");
    if (found) tell(found.ok ? "The calibration holds" : "The calibration is off", checks(found));
  }
  const calibrate = () => onTarget("Calibrate", "/calibration").then(refresh);
  const actions = h(
    ".row",
    button("Check against the target", check),
    station.admin && button("Calibrate", calibrate),
  );
  return panel("Calibration", actions, state);
}

function onTarget(action, path) {
  const reflectance = { type: "number", value: 0.5, min: 0.1, max: 1, step: "any", required: true };
  const content = [
    h("p", "Lay the clean reference target over the whole slot. This takes some seconds."),
    station.simulated && h("p.hint", "On this simulated box, present the target first."),
    field("The target's reflectance", input("reflectance", reflectance)),
  ];
  return ask(action, content, action, (values) =>
    api.post(path, { reflectance: Number(values.reflectance) }),
  );
}

function trends({ id, created_at, due, lights, due_at, limit }) {
  const rows = lights.map(({ name, followed, points }) => {
    if (!points.length) {
      return [channelName(name), h("span.hint", followed ? "No capture yet" : "Not followed"), ""];
    }
    const { level } = points.at(-1);
    const change = Math.abs(level - 1);
    const tone = change > limit ? "bad" : change > due_at ? "warn" : "good";
    return [channelName(name), badge(tone, percent(level)), chart(points, limit)];
  });
  return [
    h("p", { role: "status" }, due ? badge("warn", `Time to calibrate: ${due}`) : badge("good", "In force")),
    id && h("p.hint", `Calibration ${id}, of ${when(created_at)}`),
    id && table(["Light", "Level", `Trend, within ±${percent(limit)}`], rows),
  ];
}

function chart(points, limit) {
  const x = (at) => 3 + ((WIDTH - 6) * (at + 1)) / points.length;
  const y = (level) => (HEIGHT / 2) * (1 - Math.max(-1, Math.min(1, (level - 1) / REACH)) * 0.85);
  const line = [[3, y(1)], ...points.map(({ level }, at) => [x(at), y(level)])];
  const [first, last] = [points[0], points.at(-1)];
  const says = [first, last].map(({ at, level }) => `${percent(level)} on ${when(at)}`).join(" to ");
  return h(
    "svg.spectrum",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, width: WIDTH, role: "img", "aria-label": says },
    [1 - limit, 1 + limit].map((at) => h("line.axis", { x2: WIDTH, y1: y(at), y2: y(at) })),
    h("polyline.level", { points: line.join(" ") }),
    h("circle.level", { cx: line.at(-1)[0], cy: y(last.level), r: 2.5 }),
  );
}

function checks({ checks }) {
  const rows = checks.map(({ device, check, status, detail }) => [
    channelName(device),
    badge(status === "failed" ? "bad" : "good", spoken(check)),
    sentence(detail),
  ]);
  return table(["Part", "Check", "Found"], rows);
}

const percent = (share) => `${Math.round(100 * share)}%`;
