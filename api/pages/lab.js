// Lab: replays, models and reports; exports, imports and the receipts of erasures.

import { api } from "./client.js";
import { button, fill, h, panel, table } from "./dom.js";
import { receiptsPanel } from "./erase.js";
import { exportsPanel } from "./exports.js";
import { importsPanel } from "./imports.js";
import { live } from "./live.js";
import { modelsPanel } from "./models.js";
import { replaysPanel } from "./replays.js";
import { station } from "./station.js";
import { when } from "./words.js";

export async function lab(main, _, signal) {
  const [replays, models] = await Promise.all([replaysPanel(signal), modelsPanel(signal)]);
  const exports = exportsPanel(signal);
  const everything = button("Export everything…", () => exports.start({}));
  exports.element.append(h(".row", everything));
  fill(
    main,
    h(".stack", replays, exports.element, station.admin && importsPanel(signal)),
    h(".stack", models, reportsPanel(signal), station.admin && receiptsPanel(signal)),
  );
}

function reportsPanel(signal) {
  const list = h(".stack");
  const row = ({ id, created_at }) => [
    h("a", { href: `/report#${encodeURIComponent(id)}` }, id),
    when(created_at),
  ];
  const draw = ({ items }) => table(["Report", "Written"], items.map(row), "There is no report yet.");
  live(list, (own) => api.get("/reports", {}, own), draw, { signal });
  const command = h("code", "swirbox pad evaluate --data DATA_DIR --out DATA_DIR/reports/NAME");
  return panel("Reports", list, h("p.hint", "To make one, run ", command));
}
