// Building elements. A string always becomes a text node, so users' text stays text.

const SVG = new Set(["svg", "g", "path", "rect", "circle", "line", "polyline", "polygon", "text"]);

/** `h("a.quiet", { href, onclick }, "text", [more])`. False and null are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  for (const name of classes) element.classList.add(name);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (!present(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

export function fill(element, ...content) {
  element.replaceChildren(...content.flat(Infinity).filter(present));
  return element;
}

const present = (value) => value !== null && value !== undefined && value !== false;

/** It ignores clicks while `action` is at work. `key` is only shown; the view listens for it. */
export function button(text, action, { kind = "plain", key, ...more } = {}) {
  let working = false;
  async function onclick(event) {
    if (working) return;
    working = true;
    try {
      await action(event);
    } finally {
      working = false;
    }
  }
  const attributes = { type: "button", onclick, "aria-keyshortcuts": key, ...more };
  return h(`button.${kind}`, attributes, text, key && h("kbd", { "aria-hidden": "true" }, key));
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const input = (name, more) => h("input", { name, autocomplete: "off", ...more });

export const checkbox = (label, more) =>
  h("label.check", h("input", { type: "checkbox", ...more }), label);

/** `choices` are [value, text] pairs. */
export const options = (choices, chosen) =>
  choices.map(([value, text]) =>
    h("option", { value, selected: `${value}` === `${chosen}` }, text),
  );

export const select = (name, choices, chosen, more) =>
  h("select", { name, ...more }, options(choices, chosen));

export const panel = (title, ...content) =>
  h("section.panel", { "aria-label": title }, h("h2", title), content);

export function table(headings, rows, empty) {
  if (!rows.length) return h("p.empty", empty);
  const head = h(
    "tr",
    headings.map((text) => h("th", { scope: "col" }, text)),
  );
  const body = rows.map((cells) =>
    h(
      "tr",
      cells.map((cell) => h("td", cell)),
    ),
  );
  return h("table", h("thead", head), h("tbody", body));
}

/** Name and value pairs, without those that have no value. */
export const facts = (pairs) =>
  h(
    "dl",
    pairs.filter(([, v]) => present(v)).map(([name, v]) => [h("dt", name), h("dd", v)]),
  );

/** The API's messages start in lower case. */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** Calls `submit(values)`, once at a time, and shows in the form why it was refused. */
export function form(submit, ...content) {
  const refusal = h("p.refusal", { role: "alert" });
  const element = h("form", content, refusal);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    fill(refusal);
    try {
      await submit(Object.fromEntries(new FormData(element)));
    } catch (error) {
      fill(refusal, sentence(error.message));
    }
    element.ariaBusy = "false";
  });
  return element;
}
