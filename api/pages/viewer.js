// One capture: the decision, the advice, every channel, and what is worked out from them.

import { api, retried } from "./client.js";
import { dialog } from "./dialogs.js";
import { fill, h, sentence } from "./dom.js";
import { paint } from "./pictures.js";
import { spectrumChart } from "./spectrum.js";
import {
  badge,
  channelName,
  decisionBadge,
  fingerName,
  labelName,
  REASONS,
  scoreText,
  spoken,
} from "./words.js";

const isLaser = (channel) => channel.startsWith("laser");

export const viewer = (capture) =>
  h("article.viewer", { "data-capture": capture.id }, verdict(capture), tiles(capture));

const captureName = (capture) =>
  [capture.finger && fingerName(capture.finger), labelName(capture), capture.condition]
    .filter(Boolean)
    .join(" · ");

export function verdict(capture) {
  const { decision, reason, scores, quality, contradicts, reviewed, excluded, simulated } = capture;
  const deciding = scores.find((score) => score.deciding);
  const grounds = [
    reason && (REASONS[reason] ?? `${spoken(reason)}.`),
    deciding &&
      `Score ${scoreText(deciding.score)}, threshold ${scoreText(deciding.threshold)}, model ${deciding.model}.`,
    simulated && "Simulated.",
  ];
  const warnings = [
    excluded && "Excluded from the data set.",
    contradicts &&
      `The decision contradicts the label. ${reviewed ? "It has been reviewed." : "Check what was on the slot."}`,
    ...quality.map(({ advice }) => advice),
  ].filter(Boolean);
  return h(
    "header.verdict",
    h(
      ".row",
      { role: "status" },
      h(".decision", decisionBadge(decision)),
      h(
        ".grounds",
        h("b", `Label: ${captureName(capture)}`),
        h("p.hint", grounds.filter(Boolean).join(" ")),
      ),
    ),
    warnings.length
      ? h(
          "ul.advice",
          warnings.map((text) => h("li", badge("warn", text))),
        )
      : h("p.passed", badge("good", "Every quality check passed.")),
  );
}

/** By wavelength, then the laser, then the darks. */
function rank(channel) {
  if (channel.endsWith("_dark")) return 1e5;
  return isLaser(channel) ? 1e4 : Number(channel.split("_")[1]) || 0;
}

function tiles(capture) {
  if (!capture.sha256) return h("p.empty", "This capture's frames are not kept.");
  const path = `/captures/${capture.id}`;
  const names = Object.keys(capture.channels).sort((a, b) => rank(a) - rank(b));
  // One picture for all, as nine would take several times as long.
  const sheet = api.blob(`${path}/channels.jpg`).then((jpeg) => createImageBitmap(jpeg));
  const channels = names.map((name) => {
    const first = async (slot) =>
      fill(slot, cut(await sheet, names.toSorted().indexOf(name), names.length));
    return channelTile(path, name, capture.channels[name], first);
  });
  // These wait, so that they do not hold up the channels.
  const shown = Promise.all(channels.map(({ loaded }) => loaded));
  const picture = (name) => async (slot) => {
    await shown;
    const png = await api.blob(`${path}/${name}.png`);
    return png ? showPicture(slot, png) : fill(slot, h("p.hint", "The model cannot say where."));
  };
  const chart = async (slot) => {
    await shown;
    const { bands } = await api.get(`${path}/spectrum`);
    fill(slot, bands.length ? spectrumChart(bands) : h("p.hint", "It needs two SWIR bands."));
  };
  const derived = [
    names.some(isLaser) && tile("Speckle contrast", "yellow is still", picture("speckle")),
    tile("Model's heat map", "yellow is an attack", picture("heatmap")),
    tile("Spectrum", "shape only", chart),
  ];
  const figures = [...channels, ...derived].map((one) => one && one.figure);
  const quality = h("span");
  const print = tile("Print", quality, async (slot) => {
    await shown;
    const answer = await retried(() => api.request("GET", `${path}/print.png`));
    if (answer.status === 204) return fill(slot, h("p.hint", "The photo shows no ridges."));
    fill(quality, `quality ${answer.headers.get("Print-Quality")}`);
    await showPicture(slot, await answer.blob());
  });
  return h(".pictures", h(".tiles", figures), h(".print", print.figure));
}

function tile(title, aside, load, sharpen) {
  const enlarge = () => {
    sharpen?.();
    const place = h("figure.tile");
    figure.replaceWith(place);
    dialog("wide", title, figure).addEventListener("close", () => {
      place.replaceWith(figure);
      slot.focus();
    });
  };
  const onclick = () => figure.parentElement.matches("dialog") || enlarge();
  const slot = h("button.slot", { type: "button", "aria-label": `Enlarge ${title}`, onclick });
  const figure = h("figure.tile", slot, h("figcaption", h("b", title), h("span.hint", aside)));
  const loaded = load(slot).catch((error) => fill(slot, h("p.hint", sentence(error.message))));
  return { figure, slot, loaded };
}

async function showPicture(slot, png) {
  const image = h("img", { alt: "" });
  await paint(image, png);
  fill(slot, image);
}

function cut(sheet, row, rows) {
  const canvas = h("canvas", { width: sheet.width, height: sheet.height / rows });
  canvas.getContext("2d").drawImage(sheet, 0, -row * canvas.height);
  return canvas;
}

function channelTile(path, channel, frames, first) {
  let frame = 0;
  const show = async (wanted = frame) => {
    frame = wanted;
    await made.loaded; // or a late contact sheet would put frame 1 in its place
    await showPicture(made.slot, await api.blob(`${path}/channels/${channel}.png`, { frame }));
  };
  const title = channelName(channel);
  const made = tile(title, frames > 1 && scrubber(title, frames, show), first, show);
  made.figure.dataset.channel = channel;
  return made;
}

/** One request at a time, always for the newest position. */
function scrubber(title, frames, show) {
  const counter = h("output", `1/${frames}`);
  let shown = 0;
  let loading = false;
  const oninput = async ({ target }) => {
    if (loading) return;
    loading = true;
    try {
      while (shown !== target.valueAsNumber) {
        const wanted = target.valueAsNumber;
        await show(wanted);
        shown = wanted;
        counter.value = `${shown + 1}/${frames}`;
      }
    } finally {
      loading = false;
    }
  };
  const range = {
    type: "range",
    max: frames - 1,
    value: 0,
    "aria-label": `Frame of ${title}`,
    oninput,
  };
  return h("span.scrubber", h("input", range), counter);
}
