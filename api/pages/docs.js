// The API's reference, drawn from its OpenAPI document.

import { api } from "./client.js";
import { fill, h, input, sentence, table } from "./dom.js";

const openapi = await api.get("/openapi.json");

const resolved = (schema) => openapi.components.schemas[schema.$ref?.split("/").pop()] ?? schema;

/** Backticks mark code. */
const prose = (text = "") => text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

function typeName(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map(typeName).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.items) return `list of ${typeName(schema.items)}`;
  return "const" in schema ? JSON.stringify(schema.const) : (schema.format ?? schema.type ?? "any");
}

function row(name, schema, required, description = schema.description) {
  const fallback =
    (schema.default ?? null) !== null && ` Default ${JSON.stringify(schema.default)}.`;
  const notes = [required && h("b", "Required. "), prose(description), fallback];
  return [h("code", name), h("code.type", typeName(schema)), notes];
}

/** A row for each field, by its path. Of alternatives with fields, the first is the fullest. */
function fieldRows(given, isRequest, path = "") {
  const schema = resolved(given);
  if (schema.anyOf) return fieldRows(schema.anyOf[0], isRequest, path);
  if (schema.items) return fieldRows(schema.items, isRequest, `${path}[]`);
  return Object.entries(schema.properties ?? {}).flatMap(([key, property]) => {
    const name = path ? `${path}.${key}` : key;
    const required = isRequest && Boolean(schema.required?.includes(key));
    return [row(name, property, required), ...fieldRows(property, isRequest, name)];
  });
}

function particulars({ description, parameters = [], requestBody, responses }) {
  const json = (message) => message?.content?.["application/json"]?.schema ?? {};
  const part = (title, rows) => rows.length > 0 && [h("h3", title), table(COLUMNS, rows)];
  const [status, answer] = Object.entries(responses)[0];
  return [
    description && h("p", prose(description)),
    h("p.hint", `Answers ${[status, ...Object.keys(answer.content ?? {}).slice(0, 1)].join(" with ")}.`),
    part(
      "Parameters",
      parameters.map((p) => row(p.name, p.schema, p.required, p.description)),
    ),
    requestBody?.description && h("p", `Body: ${requestBody.description}`),
    part("Body", fieldRows(json(requestBody), true)),
    part("Answer", fieldRows(json(answer), false)),
  ];
}

const COLUMNS = ["Name", "Type", "Notes"];
const sections = new Map();
for (const [path, methods] of Object.entries(openapi.paths)) {
  for (const [method, operation] of Object.entries(methods)) {
    const tag = operation.tags?.[0] ?? "other";
    if (!sections.has(tag)) sections.set(tag, h("section.panel", h("h2", sentence(tag))));
    const title = [
      h("b.method", method.toUpperCase()),
      h("code", path),
      h("span", operation.summary),
    ];
    sections
      .get(tag)
      .append(h("details", h("summary", title), h(".stack", particulars(operation))));
  }
}

function narrow({ target }) {
  for (const route of document.querySelectorAll("details")) {
    route.hidden = !route.textContent.toLowerCase().includes(target.value.toLowerCase());
  }
}

const introduction =
  "Send `Authorization: Bearer TOKEN`, with a token from `swirbox token create`. An error is an " +
  "RFC 9457 problem document with a stable `code` and a `detail` for people. A list answers " +
  "`items` and `next`, which is the `after` of its next page.";
fill(
  document.body,
  h(
    "main.stack",
    h(
      "header.row",
      h("img", { src: "/pages/icon.svg", alt: "", width: 32 }),
      h("h1", `swirbox ${openapi.info.version} API`),
      h("a.end", { href: "/openapi.json" }, "openapi.json"),
    ),
    h("p", prose(introduction)),
    input("find", {
      type: "search",
      placeholder: "Find a route or a field",
      "aria-label": "Find",
      oninput: narrow,
    }),
    [...sections.values()],
  ),
);
