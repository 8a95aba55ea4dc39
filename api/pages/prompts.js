// What a member of the public sees. Each prompt has its own picture and words.

import { fill, h } from "./dom.js";

const FINGER = ["M43 92V52a17 17 0 0 1 34 0v40", "M51 66V53a9 9 0 0 1 18 0v13", "M60 53v17"];

const PROMPTS = {
  place: ["Place your finger", "Lay it flat on the slot.", FINGER],
  hold: ["Hold still", "This takes a moment.", FINGER],
  done: ["Done", "Thank you. You can lift your finger.", ["M37 62l16 16 31-35"]],
  again: [
    "Please try again",
    "Lift your finger, then lay it flat on the slot.",
    ["M83 66a24 24 0 1 1-6-23l7 7", "M85 34v17H68"],
  ],
  lift: ["Lift your finger", "Take it right off the slot.", ["M60 86V36", "M41 54l19-19 19 19"]],
  wait: ["One moment", "The reader is in use.", ["M60 34v27l17 11"]],
  limit: ["Please wait", "There have been too many attempts.", ["M60 34v27l17 11"]],
  out: ["Out of service", "Please ask a member of staff.", ["M36 60h48"]],
};

const screen = h("main.screen", { "aria-live": "assertive" });
const banner = h("p.simulated", "Simulated box: no real finger is read");

export function showPrompt(name, simulated) {
  if (!screen.isConnected) fill(document.body, banner, screen);
  banner.hidden = !simulated;
  if (screen.dataset.prompt === name) return;
  screen.dataset.prompt = name;
  const [title, advice, strokes] = PROMPTS[name];
  const picture = h(
    "svg",
    { viewBox: "0 0 120 120", "aria-hidden": "true" },
    h("circle.disc", { cx: 60, cy: 60, r: 56 }),
    h("circle.ring", { cx: 60, cy: 60, r: 56, pathLength: 100 }),
    strokes.map((d) => h("path", { d })),
  );
  fill(screen, picture, h("div", h("h1", title), h("p", advice)));
}
