// Importing a list of subjects or instruments, after a look at what it would do.

import { api } from "./client.js";
import { ask, notice } from "./dialogs.js";
import { button, field, fill, h, input, panel, select, sentence, table } from "./dom.js";
import { download } from "./exports.js";
import { watch } from "./live.js";
import { badge, counted, spoken } from "./words.js";

const LISTS = {
  subject: {
    path: "/subjects.csv",
    columns:
      "code, consent form, consent given on, consent expires on, consent may share. " +
      "Any other column is an attribute.",
  },
  instrument: { path: "/pais.csv", columns: "code, species, variation, recipe, donor." },
};
const DATE_ORDERS = [
  ["", "As the file shows"],
  ["dmy", "Day, month, year"],
  ["mdy", "Month, day, year"],
];

/** `imported()` hears of each import. */
export function listsPanel(imported) {
  const line = ([noun, { path }]) =>
    h(
      ".row",
      button(`Import ${noun}s…`, async () => (await importList(noun)) && imported()),
      button("Save as CSV", () => download(path, `${noun}s.csv`), {
        kind: "link",
        "aria-label": `Save the ${noun}s as CSV`,
      }),
    );
  return panel("Lists", Object.entries(LISTS).map(line));
}

async function importList(noun) {
  const { path, columns } = LISTS[noun];
  const shown = h(".stack.list-preview", { role: "status" });
  const send = ({ body, dates }, preview, signal) =>
    api.json("POST", path, { body, query: { dates, preview }, signal });
  let seen; // the bytes that were previewed, as the file may be saved again meanwhile

  const load = async (until) => {
    if (!file.files.length) return [];
    const list = { body: new Blob([await file.files[0].arrayBuffer()]), dates: order.value };
    return [list, await send(list, true, until)];
  };
  const loaded = ([list, outcome]) => fill(shown, (seen = list) && preview(outcome, noun));
  const closing = new AbortController();
  const refresh = watch(load, loaded, (problem) => fill(shown, refusal(problem)), closing);
  const onchange = () => {
    seen = null;
    fill(shown, h("p.hint", "Reading…"));
    refresh();
  };
  const onclick = () => (file.value = "") || onchange(); // so that a mended file can be chosen again
  const file = input("file", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", onchange, onclick });
  const order = select("dates", DATE_ORDERS, "", { onchange });
  const content = [
    h("p.hint", `Columns: ${columns}`),
    h(".fields", field("CSV or Excel file", file), noun === "subject" && field("Dates", order)),
    shown,
  ];
  const done = await ask(`Import ${noun}s`, content, "Import", () => {
    if (!seen) throw new Error("choose a file that can be imported");
    return send(seen);
  });
  closing.abort();
  if (done) notice(`Imported ${counted(done.added, noun)}.`);
  return done;
}

const lines = (rows) =>
  table(
    ["Line", "Why"],
    rows.map(({ line, detail }) => [line, sentence(detail)]),
  );

const refusal = ({ errors, message }) =>
  errors
    ? [badge("bad", "Nothing can be imported until these rows are mended."), lines(errors)]
    : badge("bad", sentence(message));

function preview({ added, unchanged, left_out, ignored_columns, preview: rows = [] }, noun) {
  const names = [...new Set(rows.flatMap(Object.keys))];
  return [
    badge("good", `${counted(added, `new ${noun}`)}, and ${unchanged} stored already.`),
    ignored_columns && badge("warn", `These columns are not kept: ${ignored_columns.join(", ")}.`),
    left_out && [
      badge("warn", `${counted(left_out.length, "row")} will be left out.`),
      lines(left_out),
    ],
    added > 0 &&
      table(
        names.map(spoken),
        rows.map((row) => names.map((name) => row[name])),
      ),
    added > rows.length && h("p.hint", `And ${added - rows.length} more.`),
  ];
}
