// The API's values in an operator's words. Each state has a sign, so none rests on colour.

import { h, sentence } from "./dom.js";

const DIGITS = ["thumb", "index", "middle", "ring", "little"];
export const FINGERS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
export const CONDITIONS = ["normal", "dry", "moist", "dirty", "inked", "injured"];

export const fingerName = (position) =>
  position ? `${position <= 5 ? "Right" : "Left"} ${DIGITS[(position - 1) % 5]}` : "Unknown finger";

export const spoken = (code) => sentence(code.replaceAll("_", " ").replace("/", " · "));

export const choicesOf = (codes) => codes.map((code) => [code, spoken(code)]);

export const REASONS = {
  no_model: "No model is set to decide.",
  simulated_model: "The model was fitted on simulated data, and this finger is real.",
  model_failed: "The model failed.",
  model_slow: "The model took too long.",
  no_answer: "The model could not score it.",
  bad_capture: "The capture failed a quality check.",
  light_drift: "A light has drifted too far since the box was calibrated.",
};

const SIGNS = { good: "✓", bad: "✕", warn: "!", unsure: "?", idle: "○", live: "●" };

export const badge = (tone, text) =>
  h(`span.badge.${tone}`, h("b", { "aria-hidden": "true" }, SIGNS[tone]), text);

export const decisionBadge = (decision) =>
  badge({ bona_fide: "good", attack: "bad", undecided: "unsure" }[decision], spoken(decision));

export function labelName({ label, species, pai_code }) {
  if (species) return [pai_code, spoken(species)].filter(Boolean).join(": ");
  return label ? spoken(label) : "Unlabelled";
}

export const subjectName = ({ subject_code, kiosk }) =>
  subject_code ?? (kiosk ? "Kiosk" : "No subject");

export function channelName(channel) {
  const [source, detail] = channel.split("_");
  const name = { visible: "Visible", nir: "NIR", swir: "SWIR", laser: "Laser" }[source];
  if (!name) return spoken(channel);
  return [name, detail, /^\d+$/.test(detail) && "nm"].filter(Boolean).join(" ");
}

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const size = (bytes) =>
  bytes < 1e9 ? `${(bytes / 1e6).toFixed(0)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

export const counted = (number, noun) =>
  `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

export const scoreText = (score) => (score === null ? "none" : score.toPrecision(3));
