// Getting a token: from the one-time code in a printed link, or pasted.

import { api } from "./client.js";
import { field, fill, form, h, input, sentence } from "./dom.js";
import { watch } from "./live.js";

// The console forgets its token with the tab. A kiosk must come back by itself after a power cut.
export const CONSOLE = {
  storage: sessionStorage,
  key: "swirbox.console",
  roles: ["operator", "admin"],
  title: "Sign in to the console",
};
export const KIOSK = {
  storage: localStorage,
  key: "swirbox.kiosk",
  roles: ["kiosk"],
  title: "Set up this kiosk",
};

const WHY = "swirbox.signed_out";

// A link opened in this tab changes only the fragment, which loads nothing by itself.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());

/** Leaves a token in `api`: the link's, the one that was kept, or one that is asked for. */
export async function signIn(page) {
  const code = location.hash.match(/^#code=(.*)/)?.[1];
  let refusal = sessionStorage.getItem(WHY) ?? "";
  sessionStorage.removeItem(WHY);
  if (code) {
    history.replaceState(null, "", location.pathname);
    try {
      await accept(page, (await api.post("/sign-in", { code })).token);
    } catch (error) {
      refusal = error.message;
    }
  }
  api.token = page.storage.getItem(page.key);
  if (!api.token) await askForToken(page, sentence(refusal));
}

/** The form then says `why`. */
export function signOut(page, why = "") {
  page.storage.removeItem(page.key);
  sessionStorage.setItem(WHY, why);
  location.reload();
}

async function accept(page, token) {
  const unknown = new Error("this token is unknown, or has been revoked");
  if (!/^[\w-]+$/.test(token)) throw unknown;
  api.token = token;
  const { role } = await api.get("/tokens/me").catch((error) => {
    throw error.status === 401 ? unknown : error;
  });
  if (!page.roles.includes(role)) {
    throw new Error(`this token's role is ${role}, and the page needs ${page.roles.join(" or ")}`);
  }
  page.storage.setItem(page.key, token);
}

function askForToken(page, refusal) {
  const [role] = page.roles;
  return new Promise((resolve) => {
    const token = input("token", { type: "password", required: true, placeholder: "swx_…" });
    const hint = h("p.hint");
    const offer = ({ command }) =>
      fill(hint, "To make one, run this on the station: ", h("code", `${command} --role ${role}`));
    watch(
      () => api.get("/sign-in"),
      offer,
      (problem) => fill(hint, sentence(problem.message)),
    );
    const element = form(
      (values) => accept(page, values.token.trim()).then(resolve),
      h("img", { src: "/pages/icon.svg", alt: "", width: 48 }),
      h("h1", page.title),
      field("Token", token),
      h("button.primary", "Continue"),
      hint,
    );
    fill(element.querySelector(".refusal"), refusal);
    fill(document.body, h("main.signin.panel", element));
    token.focus();
  });
}
