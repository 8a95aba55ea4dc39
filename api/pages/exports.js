// Starting, following, saving and deleting exports.

import { api } from "./client.js";
import { ask } from "./dialogs.js";
import { button, checkbox, facts, h, panel, sentence } from "./dom.js";
import { jobState, running } from "./jobs.js";
import { live } from "./live.js";
import { station } from "./station.js";
import { badge, counted, size, when } from "./words.js";

const MAX_DOWNLOAD_BYTES = 2e9; // the browser holds a download whole before it saves it
const SHOWN = 5;

export async function download(path, name) {
  const href = URL.createObjectURL(await api.blob(path));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function exportsPanel(signal) {
  const list = h(".stack");
  let all = false;
  const load = async () => ({ all, items: await api.all("/exports") });
  const showAll = () => ((all = true), refresh());

  function draw({ items }) {
    const shown = items.filter((one, place) => all || place < SHOWN || mustGo(one));
    return [
      !items.length && h("p.empty", "There is no export yet."),
      shown.map((one) => line(one, refresh)),
      shown.length < items.length && button(`Show all ${items.length}`, showAll, { kind: "link" }),
    ];
  }

  async function start(which) {
    const takes = h(".stack");
    const filtered = Object.values(which).some((value) => (value ?? "") !== "");
    let share = filtered;
    const preview = () => api.post("/exports/preview", { ...which, share });
    const look = live(takes, preview, contents, { signal });
    const onchange = (event) => ((share = event.target.checked), look());
    const content = [
      !filtered && checkbox("It is for sharing, and no backup", { onchange }),
      takes,
      h("p.hint", "It goes to a folder on the station. A later erasure does not reach it."),
    ];
    if (await ask("Export", content, "Export", () => api.post("/exports", { ...which, share }))) {
      element.scrollIntoView({ block: "nearest" });
      await refresh();
    }
  }

  const refresh = live(list, load, draw, { signal, again: ({ items }) => items.some(running) });
  const element = panel("Exports", list);
  return { element, start };
}

const mustGo = ({ holds_erased, deleted_at }) => holds_erased && !deleted_at;

function contents({ backup, captures, size_bytes, subjects, pais, models, notes }) {
  return [
    h("p", backup ? "This backup is for your own lab. It takes:" : "This is for sharing. It takes:"),
    facts([
      ["Captures", captures],
      ["Size", size(size_bytes)],
      ["Subjects", subjects],
      ["Instruments", pais],
      ["Models", backup && models],
    ]),
    notes.map((text) => h("p.hint", text)),
  ];
}

function line(one, refresh) {
  const { id, created_at, total, size_bytes, path, available, deleted_at, result } = one;
  const save = () => download(`/exports/${id}/archive`, `swirbox-${id}.tar`);
  const damaged = result?.damaged_captures;
  const notes = [one.state === "done" && one.error && sentence(one.error), ...(result?.notes ?? [])];

  async function remove() {
    const says = h("p", "This removes ", h("code", path), ". Copies of it stay where they are.");
    const confirm = async () => (await api.delete(`/exports/${id}`), true);
    if (await ask("Delete the export", says, "Delete", confirm, "danger")) await refresh();
  }

  let state = jobState(one);
  if (mustGo(one)) state = badge("warn", "Holds erased data: delete it");
  else if (deleted_at) state = badge("idle", "Deleted");
  return h(
    ".export",
    h("b", `${one.backup ? "Backup" : "Selection"}, ${when(created_at)}`),
    h(
      ".row",
      state,
      one.state === "done" &&
        `${damaged ? `${total - damaged} of ` : ""}${counted(total, "capture")}, ${size(size_bytes)}`,
      available && size_bytes < MAX_DOWNLOAD_BYTES && button("Download", save, { kind: "link" }),
      station.admin && !deleted_at && !running(one) && button("Delete…", remove, { kind: "link" }),
    ),
    notes.map((text) => text && h("p.hint", text)),
    h("code.hint", path),
  );
}
