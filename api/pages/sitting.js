// A session at the box: what the server says of it, what is to be captured, and what can be done.
// Each action names its step or capture, so it cannot fall on another if the page is behind.

import { api } from "./client.js";
import { watch } from "./live.js";
import { perform, simulatedSlot } from "./simulated_slot.js";
import { station } from "./station.js";

const WAIT_S = 30;
const LOOK_EVERY_S = 2; // for what other operators do
const BARE = { label: "bona_fide", pai_id: null };

export class Sitting {
  last; // its latest capture
  box = {}; // the station's state
  behind = true; // the server may know more than this
  working = false;
  failure; // of the last action
  missed = false; // which was a capture, so `last` is an earlier one
  picked = null; // the operator's finger, label and pai_id, for one capture, in place of the plan's
  condition = "normal";

  /** Calls `changed()` whenever any of this may have. */
  constructor(session, instruments, changed, signal) {
    const { id } = session;
    Object.assign(this, { session, instruments, changed, signal });
    this.path = `/sessions/${id}`;
    const load = (until) =>
      Promise.all([
        api.get(this.path, {}, until),
        api.get("/captures", { session_id: id, limit: 1 }, until),
      ]);
    const failed = (problem) => this.set({ behind: true, unreachable: problem });
    const options = { signal, again: ([{ ended_at }]) => !ended_at, everyS: LOOK_EVERY_S };
    this.refresh = watch(load, (loaded) => this.take(...loaded), failed, options);
    queueMicrotask(() => station.follow((box) => this.hear(box, id), signal));
  }

  set(values) {
    Object.assign(this, values);
    this.changed();
  }

  take(session, { items: [last] }) {
    if (last?.pai_id && !this.instrument(last.pai_id)) {
      // Registered since the page was loaded, and a retake would ask for it.
      this.instruments.push({ id: last.pai_id, code: last.pai_code, species: last.species });
    }
    if (last?.id !== this.last?.id) {
      this.forgetChoices();
      Object.assign(this, { failure: null, missed: false });
    } else if (!this.picked && session.next?.step !== this.session.next?.step) this.forgetChoices();
    this.set({ session, last, behind: false, unreachable: null });
  }

  look() {
    this.set({ behind: true });
    return this.refresh();
  }

  hear(box, id) {
    const unknown = this.underWay || this.box.state === "offline";
    this.set({ box, underWay: box.session_id === id });
    if (this.underWay) return this.stopIfUnwanted();
    // It may have been started before a reload, or its answer may be lost.
    if (unknown && !this.working) this.look();
  }

  forgetChoices() {
    Object.assign(this, { picked: null, condition: "normal" });
  }

  get capturing() {
    return Boolean(this.call || this.underWay);
  }

  get free() {
    const away = this.behind || this.box.state === "offline";
    return !(away || this.working || this.capturing || this.session.ended_at);
  }

  /** What Space would capture. Its label is null until that is certain. */
  get target() {
    const { finger = null, label = null, pai_id = null } = this.picked ?? this.planned ?? {};
    return { finger, label, pai_id };
  }

  get planned() {
    return this.session.steps.find(({ state }) => state === "to_do");
  }

  /** The open step that the target would do. */
  get step() {
    const { finger, label, pai_id } = this.target;
    const asks = (step) => label && (step.pai_id ?? step.finger) === (pai_id ?? finger);
    const steps = this.session.steps.filter(asks);
    return steps.find(isIn("to_do")) ?? steps.find(isIn("skipped"));
  }

  get retakeable() {
    return !this.missed && this.last && !this.last.excluded ? this.last : null;
  }

  get skipped() {
    const steps = this.session.steps.filter(isIn("skipped"));
    return steps.find(({ number }) => number === this.lastSkipped) ?? steps.at(-1);
  }

  instrument(id) {
    return this.instruments.find((one) => one.id === id);
  }

  /** Near an attack, a finger could be meant bare or wearing it, so then the operator must say. */
  pickFinger(finger) {
    if (!this.free) return;
    const { target, picked } = this;
    if (picked && !picked.finger) return this.set({ picked: { ...target, finger } });
    const lastWorn = !target.label && (picked?.perhaps ?? this.last?.pai_id);
    const perhaps = target.pai_id ?? lastWorn;
    if (target.finger && target.finger !== finger) this.condition = "normal";
    this.set({ picked: perhaps ? { finger, perhaps } : { finger, ...BARE } });
  }

  /** The plan's own finger is not kept for an instrument: nobody has said that it wears it. */
  pickLabels(labels) {
    if (!this.free) return;
    const finger = this.picked?.finger;
    const asPlanned = !finger && (!labels.label || labels.label === this.planned?.label);
    this.set({ picked: asPlanned && !labels.pai_id ? null : { finger, ...labels } });
  }

  /** The answer to "bare, or wearing it?". */
  wear(worn) {
    const pai_id = this.picked?.perhaps;
    if (pai_id) this.pickLabels(worn ? { label: "attack", pai_id } : BARE);
  }

  /** One at a time, and each ends with a new look at the session, whatever became of it. */
  async act(work) {
    if (!this.free) return;
    this.set({ working: true, failure: null });
    try {
      await work();
    } catch (error) {
      if (error.name === "AbortError" || error.status === 401) throw error;
      this.failure = error;
    }
    await this.look();
    this.set({ working: false });
  }

  capture() {
    const { target, picked, session, condition } = this;
    if (!target.label) return;
    const acted = station.simulated && simulatedSlot.obeys;
    const order = {
      ...target,
      condition,
      session_id: session.id,
      step: this.step?.number,
      nonce: crypto.getRandomValues(new Uint32Array(2)).join("-"),
      timeout_s: WAIT_S,
      // Or a second press of the key would file this finger under the next one's name.
      new_finger: station.simulated ? acted : !picked?.again,
    };
    return this.act(async () => {
      const performing = new AbortController();
      this.set({ call: order, missed: true });
      try {
        const worn = this.instrument(target.pai_id);
        if (acted)
          await perform({ id: session.subject_id }, target.finger, worn, performing.signal);
        if (this.unwanted === order) throw new Error("the capture was cancelled");
        const taken = await api.post("/capture", order, this.signal);
        this.forgetChoices();
        Object.assign(this, { last: taken, missed: false });
      } finally {
        performing.abort();
        this.call = null;
      }
    });
  }

  /** The call may not have reached the box yet, so the wish is kept until the box reports it. */
  cancel() {
    this.unwanted = this.call ?? (this.underWay && this.box);
    return this.stopIfUnwanted();
  }

  async stopIfUnwanted() {
    const { nonce } = this.box;
    if (!(this.underWay && this.unwanted && this.unwanted.nonce === nonce)) return;
    this.unwanted = null;
    await api.delete("/capture", { nonce }).catch((problem) => {
      if (problem.status !== 404) throw problem; // else it has just ended
    });
  }

  retake() {
    if (!this.retakeable) return;
    const { id, finger, label, pai_id, condition } = this.retakeable;
    return this.act(async () => {
      await api.post(`${this.path}/retake`, { capture_id: id });
      this.picked = { finger, label, pai_id, again: true }; // so it may stay on the slot
      this.condition = condition ?? "normal";
    });
  }

  skip() {
    const { number, state } = this.step ?? {};
    if (state !== "to_do") return;
    return this.act(async () => {
      await api.post(`${this.path}/skip`, { step: number });
      this.lastSkipped = number;
      this.forgetChoices();
    });
  }

  unskip() {
    const { skipped } = this;
    if (!skipped) return;
    return this.act(async () => {
      await api.post(`${this.path}/unskip`, { step: skipped.number });
      this.forgetChoices();
    });
  }
}

const isIn = (wanted) => (step) => step.state === wanted;
