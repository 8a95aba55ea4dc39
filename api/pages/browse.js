// Browse: the stored captures that match the filters, and what they add up to.

import { api } from "./client.js";
import { button, fill, h, panel, table } from "./dom.js";
import { erase } from "./erase.js";
import { exportsPanel } from "./exports.js";
import { filters } from "./filters.js";
import { failure, watch } from "./live.js";
import { paint } from "./pictures.js";
import { progress } from "./progress.js";
import { compare, review } from "./review.js";
import { station } from "./station.js";
import { editSubject } from "./subjects.js";
import { badge, decisionBadge, fingerName, labelName, spoken, subjectName, when } from "./words.js";

const PAGE = 25;
const THUMBNAIL = "swir_1300"; // where the box has it

export async function browse(main, query, signal) {
  const [list, totals, actions] = [h(".list"), h(".stack"), h(".row.end")];
  const exports = exportsPanel(signal);
  const ticked = new Set(); // kept across filters, so that any two can be compared
  let cursors = [undefined]; // the `after` of this page and of those before it
  let wanted = query.id; // a link to one capture opens it

  const turn = (to) => {
    cursors = to;
    history.replaceState(null, "", `#browse?${new URLSearchParams(chosen.values() ?? {})}`);
    // At once, so that no row ever stands under another subject's code.
    fill(list, chosen.why() || h("p.empty", "Looking…"));
    fill(totals);
    drawActions();
    return refresh();
  };
  const chosen = await filters(query, () => turn([undefined]), signal);
  // Apart, so that the rows never wait for the counts.
  const part = (element, path, more, draw) => {
    const load = async (until) => {
      const which = chosen.values();
      return which && [await api.get(path, { ...which, ...more() }, until), until];
    };
    const failed = (problem) => fill(element, failure(problem));
    return watch(load, (loaded) => loaded && draw(...loaded), failed, { signal });
  };
  const parts = [
    part(list, "/captures", () => ({ limit: PAGE, after: cursors.at(-1) }), drawRows),
    part(
      totals,
      "/captures/counts",
      () => {},
      (counts) => fill(totals, progress(counts)),
    ),
  ];
  const refresh = () => Promise.all(parts.map((again) => again()));

  function drawRows(page, until) {
    const ids = page.items.map(({ id }) => id);
    const images = page.items.map(() => h("img", { alt: "" }));
    const rows = page.items.map((capture, at) => {
      const label = `Open the capture of ${when(capture.created_at)}`;
      const onclick = () => review(ids, at, refresh);
      return [
        tick(capture),
        h("button.slot", { type: "button", "aria-label": label, onclick }, images[at]),
        [h("b", subjectName(capture)), h("p.hint", when(capture.created_at))],
        [capture.finger ? fingerName(capture.finger) : "", h("p.hint", capture.condition)],
        labelName(capture),
        decisionBadge(capture.decision),
        flags(capture),
      ];
    });
    const headings = ["", "Capture", "Subject", "Finger", "Label", "Decision", "Flags"];
    fill(list, table(headings, rows, "No capture matches."), pager(page.next));
    if (wanted && ids.length === 1) review(ids, 0, refresh);
    wanted = null;
    thumbnails(page.items, images, until);
  }

  function tick(capture) {
    const onchange = () => {
      if (!ticked.delete(capture.id)) ticked.add(capture.id);
      drawActions();
    };
    return h("input", {
      type: "checkbox",
      "aria-label": "Tick to compare",
      checked: ticked.has(capture.id),
      onchange,
    });
  }

  function pager(next) {
    return (
      (next || cursors.length > 1) &&
      h(
        "footer",
        button("← Newer", () => turn(cursors.slice(0, -1)), { disabled: cursors.length === 1 }),
        button("Older →", () => turn([...cursors, next]), { disabled: !next }),
      )
    );
  }

  function drawActions() {
    const which = chosen.values();
    const subject = chosen.subject();
    const compareTicked = () => {
      compare([...ticked]);
      ticked.clear();
      for (const box of list.querySelectorAll(":checked")) box.checked = false;
      drawActions();
    };
    const eraseSubject = async () => (await erase(subject)) && reopen("#browse");
    const edit = async () => (await editSubject(subject.id)) && reopen(location.hash);
    fill(
      actions,
      button(`Compare ${ticked.size}/2`, compareTicked, { disabled: ticked.size !== 2 }),
      button("Export these", () => exports.start(which), { disabled: !which }),
      subject && button("Code and consent…", edit),
      subject && station.admin && button("Erase subject…", eraseSubject, { kind: "danger" }),
    );
  }

  fill(
    main,
    h(
      "section.panel",
      { "aria-label": "Captures" },
      h(".row", chosen.shortcuts, actions),
      chosen.fields,
      list,
    ),
    h("aside.stack", panel("Progress", totals), exports.element),
  );
  drawActions();
}

function reopen(hash) {
  history.replaceState(null, "", hash);
  dispatchEvent(new Event("hashchange"));
}

const flags = ({ contradicts, reviewed, quality, excluded }) =>
  h(
    ".flags",
    contradicts && (reviewed ? badge("idle", "Reviewed") : badge("warn", "Contradicts")),
    quality.map(({ code }) => badge("warn", spoken(code))),
    excluded && badge("idle", "Excluded"),
  );

/** One at a time, so that a list never crowds out a capture or a click. */
async function thumbnails(captures, images, signal) {
  for (const [at, { id, sha256, channels }] of captures.entries()) {
    const names = Object.keys(channels).filter((name) => !name.endsWith("_dark"));
    if (!(sha256 && names.length)) continue;
    const path = `/captures/${id}/channels/${THUMBNAIL in channels ? THUMBNAIL : names[0]}.png`;
    const png = await api.blob(path, {}, signal).catch(() => null); // opening it says why
    signal.throwIfAborted();
    if (png) await paint(images[at], png);
  }
}
