// The console's frame: who is signed in, the box's state, and which view the URL's fragment names.

import { box } from "./box.js";
import { browse } from "./browse.js";
import { Problem } from "./client.js";
import { collect } from "./collect.js";
import { notice } from "./dialogs.js";
import { button, fill, h, sentence } from "./dom.js";
import { lab } from "./lab.js";
import { failure, watch } from "./live.js";
import { CONSOLE, signIn, signOut } from "./signin.js";
import { station, stateBadge } from "./station.js";
import { badge, channelName } from "./words.js";

const VIEWS = { collect, browse, lab, box };

// So a handler need not catch a refusal only to show it.
addEventListener("unhandledrejection", (event) => {
  const error = event.reason;
  if (error.name === "AbortError" || error instanceof Problem) event.preventDefault();
  if (error.status === 401) signOut(CONSOLE, "This token is unknown, or has been revoked.");
  else if (error.name !== "AbortError") notice(error.message);
});

let leaving = new AbortController();

function route() {
  const [wanted, query] = location.hash.slice(1).split("?");
  if (wanted.startsWith("code=")) return; // a new link, for which the page is loading again
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "collect";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  for (const open of document.querySelectorAll("dialog")) open.close();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  let why; // stays in sight during the next try
  // Each try has a signal of its own, so that what a failed one had started stops.
  const show = async (until) => {
    const main = h(`main.${name}`, why);
    document.querySelector("main").replaceWith(main);
    await VIEWS[name](main, Object.fromEntries(new URLSearchParams(query)), until);
  };
  const failed = (problem) => fill(document.querySelector("main"), (why = failure(problem)));
  watch(show, () => {}, failed, { signal });
}

/** What stops the box from capturing, and what to do about it. */
function alarm({ state, device, code, message }) {
  if (state === "offline") {
    if (message) return badge("bad", `Nothing here is up to date: ${message}.`);
    const remedy = "Nothing here is up to date. Check that swirbox is running on the station.";
    return badge("bad", `The service does not answer. ${remedy}`);
  }
  return code && badge("bad", `${channelName(device)}: ${message}`);
}

function frame() {
  const trouble = h("p.alarm", { role: "status" });
  const state = h("span.state", { role: "status" });
  station.follow((now) => fill(state, stateBadge(now)));
  station.follow((now) => fill(trouble, alarm(now)));
  fill(
    document.body,
    station.simulated && h("p.simulated", "Simulated box: no real finger is read"),
    h(
      "header.top",
      h("img", { src: "/pages/icon.svg", alt: "", width: 26 }),
      h("b.brand", "swirbox"),
      h(
        "nav",
        Object.keys(VIEWS).map((name) => h("a", { href: `#${name}` }, sentence(name))),
      ),
      state,
      h("a", { href: "/docs", target: "_blank" }, "API"),
      h("span.hint", station.caller.role),
      button("Sign out", () => signOut(CONSOLE), { kind: "link" }),
    ),
    trouble,
    h("main"),
  );
  addEventListener("hashchange", route);
  route();
}

await signIn(CONSOLE);
watch(
  () => station.connect(),
  frame,
  (problem) => fill(document.body, failure(problem)),
);
