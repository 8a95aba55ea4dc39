// The shape of a capture's spectrum over the range of skin's.

import { h } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [22, 238, 10, 80];

export function spectrumChart(bands) {
  const most = Math.max(...bands.flatMap((band) => [band.level, band.skin + 2 * band.skin_sd]));
  const [first, last] = [bands[0].nm, bands.at(-1).nm];
  const x = (band) => LEFT + ((RIGHT - LEFT) * (band.nm - first)) / (last - first);
  const y = (value) => BOTTOM - ((BOTTOM - TOP) * value) / most;
  const points = (value) => bands.map((band) => `${x(band)},${y(value(band))}`);
  const range = [
    ...points((band) => band.skin + 2 * band.skin_sd),
    ...points((band) => band.skin - 2 * band.skin_sd).reverse(),
  ];
  const says = bands.map(
    ({ nm, level, skin, illustrative }) =>
      `${nm} nm: ${level.toFixed(2)}, skin ${skin.toFixed(2)}${illustrative ? " (illustrative)" : ""}`,
  );
  return h(
    "svg.spectrum",
    { viewBox: "0 0 300 100", role: "img", "aria-label": says.join("; ") },
    h("line.axis", { x1: LEFT - 12, x2: RIGHT + 12, y1: BOTTOM, y2: BOTTOM }),
    h("polygon.skin", { points: range.join(" ") }),
    h("polyline.level", { points: points((band) => band.level).join(" ") }),
    bands.map((band) => [
      h("circle.level", { cx: x(band), cy: y(band.level), r: 2.5 }),
      h("text.tick", { x: x(band), y: 94 }, band.nm, band.illustrative && "*"),
    ]),
    h("text", { x: 268, y: 94 }, "nm"),
    h("circle.level", { cx: 254, cy: 12, r: 2.5 }),
    h("text", { x: 263, y: 16 }, "this"),
    h("rect.skin", { x: 249, y: 24, width: 10, height: 6 }),
    h("text", { x: 263, y: 31 }, "skin"),
    bands.some((band) => band.illustrative) && h("text", { x: 240, y: 46 }, "*illustrative"),
  );
}
