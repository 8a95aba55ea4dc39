// What every view knows of the station: its kind, who is signed in, and the box's state just now.

import { api } from "./client.js";
import { button, fill, h, panel } from "./dom.js";
import { onChange } from "./live.js";
import { KIOSK } from "./signin.js";
import { followEvents } from "./streams.js";
import { badge, spoken } from "./words.js";

const STATES = {
  ready: ["good", "Ready"],
  waiting: ["live", "Waiting for a finger"],
  hold_still: ["live", "Hold still"],
  remove_finger: ["warn", "Lift the finger"],
  capturing: ["live", "Capturing"],
  storing: ["live", "Storing"],
  busy: ["live", "Busy"],
  fault: ["bad", "Fault"],
  offline: ["bad", "No connection"],
};

const changes = new EventTarget();
let now = { state: "ready" };

export const station = {
  async connect() {
    const [caller, { origin }] = await Promise.all([api.get("/tokens/me"), api.get("/box")]);
    Object.assign(this, {
      caller,
      admin: caller.role === "admin",
      simulated: origin !== "hardware",
    });
    followEvents((name, data) => {
      if (name === "state") now = data;
      changes.dispatchEvent(new CustomEvent(name, { detail: data }));
    });
  },

  /** Calls `hear({ state, device, code, message })` at once, and at each change until `signal`. */
  follow(hear, signal) {
    changes.addEventListener("state", () => hear(now), { signal });
    hear(now);
  },

  /** Calls `hear({ id, decision })` or `hear({ code })` whenever a call for a capture ends. */
  onResult(hear, signal) {
    changes.addEventListener("result", ({ detail }) => hear(detail), { signal });
  },
};

export function stateBadge({ state, device, code }) {
  const [tone, text] = STATES[state];
  return badge(
    code ? "bad" : tone,
    [text, device, code && spoken(code).toLowerCase()].filter(Boolean).join(" · "),
  );
}

/** The kiosks that must wait after attacks. A countdown's tick leaves the buttons in place. */
export function lockedOutKiosks() {
  const rows = h(".stack");
  const element = panel("Locked-out kiosks", rows);
  element.hidden = true;
  const row = (id) => h(".row", h("p"), button("Clear", () => api.delete(`/tokens/${id}/lockout`)));
  const layOut = onChange((ids) => fill(rows, ids.map(row)));
  function show(lockouts) {
    element.hidden = !lockouts.length;
    layOut(lockouts.map(({ token_id }) => token_id));
    for (const [n, { name, wait_s }] of lockouts.entries()) {
      const text = `${name} met repeated attacks, and waits another ${wait_s} s.`;
      fill(rows.children[n].firstChild, text);
    }
  }
  return { element, show };
}

/** Gives this browser a kiosk token, unless it has a valid one, and never the console's own. */
export async function openKiosk({ detail: clicks }) {
  if (clicks > 1) return;
  if (!(await isValid(KIOSK.storage.getItem(KIOSK.key)))) {
    const made = await api.post("/tokens", { role: "kiosk", name: "opened from the console" });
    KIOSK.storage.setItem(KIOSK.key, made.token);
  }
  open("/kiosk", "_blank", "noopener");
}

async function isValid(token) {
  const headers = { Authorization: `Bearer ${token}` };
  return Boolean(token) && (await fetch("/tokens/me", { headers })).status !== 401;
}
