// The kiosk. POST /capture gives the results; that call's own events say which prompt to show.

import { api, sleep } from "./client.js";
import { showPrompt } from "./prompts.js";
import { KIOSK, signIn, signOut } from "./signin.js";
import { followEvents } from "./streams.js";

const RESULT_S = 4;
const RETRY_S = 1;
const MAX_FAILURES = 3; // in a row, with no finger there
const PROMPTS = { waiting: "place", remove_finger: "lift" }; // in any other phase, "hold"
const NO_MODEL = ["no_model", "simulated_model"]; // no finger would fare better

let working = null; // whether the station is; null until it has said
let simulated = false;
let prompt = null;
let result = null; // the last attempt's, while it is being read
let call = null;
let failures = 0;

function show(next = prompt) {
  prompt = next;
  const name = result?.prompt ?? (working === false ? "out" : prompt);
  if (name) showPrompt(name, simulated);
}

function finish(name) {
  const own = (result = { prompt: name });
  show();
  sleep(RESULT_S).then(() => {
    if (result === own) result = null;
    show();
  });
}

function hear(name, { state, code, nonce }) {
  if (name !== "state") return;
  if (call && nonce === call.nonce) {
    call.hasFinger = !(state in PROMPTS);
    if (call.hasFinger) result = null; // never over the next person's finger
    prompt = PROMPTS[state] ?? "hold";
  }
  if (state !== "offline" && call?.hasFinger) return show(); // its answer will tell
  working = state !== "offline" && !code;
  if (!working) call?.stop.abort();
  if (!working && prompt !== "wait") prompt = "out"; // until a new call has looked at the slot
  show();
}

/** Whether the station has no fault. */
async function healthy(signal) {
  const health = await api.json("GET", "/health", { signal }).catch(() => null);
  if (health) simulated = health.origin === "simulated";
  return Boolean(health);
}

async function attempt(visible) {
  const own = (call = { nonce: crypto.randomUUID(), stop: new AbortController() });
  const signal = AbortSignal.any([visible, own.stop.signal]);
  try {
    if (!(await healthy(signal))) return await pause("out", visible);
    // `new_finger` waits for an empty slot first, so a finger that is left there is one attempt.
    const order = { new_finger: true, timeout_s: 60, nonce: own.nonce };
    const { decision, reason } = await api.post("/capture", order, signal);
    failures = 0;
    // Only `bona_fide` lets anybody in. An attack and a smudge get the very same screen.
    finish(decision === "bona_fide" ? "done" : NO_MODEL.includes(reason) ? "out" : "again");
  } catch ({ code, status }) {
    if (status === 401) revoked();
    else if (code === "no_finger" || code === "not_still") failures = 0;
    else if (code === "busy") await pause("wait", visible);
    else if (code === "rate_limited") await pause("limit", visible); // staff may clear it early
    else if (!(await healthy(signal))) await pause("out", visible);
    else if (own.hasFinger) finish("again");
    else await pause(++failures < MAX_FAILURES ? prompt : "out", visible);
  } finally {
    call = null;
  }
}

async function pause(name, visible) {
  call = null;
  if (visible.aborted) return;
  show(name);
  await sleep(RETRY_S);
}

function revoked() {
  signOut(KIOSK, "this kiosk's token has been revoked. Ask an admin for a new one.");
}

/** Only a tab that can be seen takes fingers, and of those only one. */
async function serve(visible) {
  working = null;
  followEvents(hear, visible).catch(revoked);
  const inLine = setTimeout(() => show("wait"), 1000 * RETRY_S);
  const inTurn = async () => {
    clearTimeout(inLine);
    while (!visible.aborted) {
      // Again at once: the box sees the finger leave only while a call is waiting.
      await (working ? attempt(visible) : sleep(0.1));
    }
  };
  await navigator.locks.request(KIOSK.key, { signal: visible }, inTurn).catch(() => {});
  clearTimeout(inLine);
}

await signIn(KIOSK);
let seen = new AbortController();
function onVisibility() {
  seen.abort();
  if (!document.hidden) serve((seen = new AbortController()).signal);
}
document.addEventListener("visibilitychange", onVisibility);
onVisibility();
