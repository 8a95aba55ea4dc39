// Collect: a session at the box. One key captures what the plan asks for next.

import { api } from "./client.js";
import { button, checkbox, field, fill, h, options, select, sentence } from "./dom.js";
import { enrol } from "./enrol.js";
import { hands, redraw } from "./hands.js";
import { instrumentName, labelChoice, labelChoices, labelsOf } from "./instruments.js";
import { preview } from "./pictures.js";
import { perform, simulatedSlot } from "./simulated_slot.js";
import { station, stateBadge } from "./station.js";
import { viewer } from "./viewer.js";
import { badge, choicesOf, CONDITIONS, fingerName } from "./words.js";

const WAIT_S = 30;

export async function collect(main, { session: id }, signal) {
  if (!id) return enrol(main);
  const session = await api.get(`/sessions/${encodeURIComponent(id)}`);
  const [subject, instruments, latest] = await Promise.all([
    api.get(`/subjects/${session.subject_id}`),
    api.all("/pais"),
    api.get("/captures", { session_id: id, limit: 1 }),
  ]);
  signal.throwIfAborted();
  new Sitting(main, { session, subject, instruments, last: latest.items[0], signal });
}

class Sitting {
  target = {}; // the next capture's finger, label and pai_id
  working = false;

  constructor(main, known) {
    Object.assign(this, known);
    this.path = `/sessions/${this.session.id}`;
    this.hands = h("div");
    this.ask = h(".ask", { role: "status" });
    this.buttons = h(".buttons");
    this.ending = button("End session", () => this.end());
    this.failure = h("p.failure", { role: "alert" });
    this.result = h(".result");
    this.choice = select("instrument", [], "", {
      onchange: ({ target }) => this.aim({ ...this.target, ...labelsOf(target.value) }),
    });
    this.condition = select("condition", choicesOf(CONDITIONS));
    const prompt = h(".prompt");
    station.follow((now) => fill(prompt, now.state !== "ready" && stateBadge(now)), this.signal);
    const onchange = ({ target }) => (simulatedSlot.obeys = target.checked);
    const controls = h(
      "section.panel.controls",
      { "aria-label": "Session" },
      h(".row", h("h1", this.subject.code), h(".end", this.ending)),
      this.hands,
      this.ask,
      h(".fields.choices", field("Instrument", this.choice), field("Condition", this.condition)),
      h(".live", preview(this.signal), prompt),
      this.buttons,
      station.simulated &&
        checkbox("Simulate what is asked for", { checked: simulatedSlot.obeys, onchange }),
    );
    fill(
      main,
      controls,
      h("section.panel", { "aria-label": "Last capture" }, this.failure, this.result),
    );
    for (const type of ["keydown", "keyup"]) {
      document.addEventListener(type, (event) => this.key(event), { signal: this.signal });
    }
    this.showLast();
    this.follow(this.session);
  }

  key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
    const typedInto = event.key === " " ? "[type=checkbox]" : "select";
    if (event.key !== "Escape" && event.target.matches(typedInto)) return;
    const action = {
      " ": () => this.capture(),
      r: () => this.retake(),
      s: () => this.skip(),
      escape: () => this.attempt && api.delete("/capture"),
    }[event.key.toLowerCase()];
    if (!action && !/^\d$/.test(event.key)) return;
    event.preventDefault(); // on keyup too, where Space would press the focused button
    if (event.type !== "keydown" || event.repeat) return;
    if (action) action();
    else this.pick(Number(event.key) || 10);
  }

  /** One thing at a time: a key pressed meanwhile must not act on a step that is already done. */
  async alone(work) {
    if (this.working) return;
    this.working = true;
    fill(this.failure);
    try {
      await work();
    } catch (error) {
      if (error.name === "AbortError" || error.status === 401) throw error;
      fill(this.failure, badge("bad", sentence(error.message)));
    } finally {
      this.working = false;
      this.draw();
    }
  }

  capture() {
    return (
      this.target.label &&
      this.alone(async () => {
        const { target, last, session } = this;
        const acted = station.simulated && simulatedSlot.obeys;
        const retaking =
          last?.excluded && last.finger === target.finger && last.pai_id === target.pai_id;
        const body = {
          ...target,
          session_id: session.id,
          condition: this.condition.value,
          timeout_s: WAIT_S,
          // Or a second press of the key would file this finger under the next one's name.
          new_finger: station.simulated ? acted : !retaking,
        };
        this.attempt = new AbortController();
        this.draw();
        try {
          if (acted)
            await perform(this.subject, target.finger, this.instrument, this.attempt.signal);
          this.last = await api.post("/capture", body, this.signal);
        } finally {
          this.attempt.abort();
          this.attempt = null;
        }
        this.target = {}; // if the next request fails, nothing stale is asked for
        this.showLast();
        const now = await api.get(this.path);
        this.follow(now, now.steps.length ? {} : target);
      })
    );
  }

  retake() {
    return (
      this.last &&
      !this.last.excluded &&
      this.alone(async () => {
        const { id, finger, label, pai_id } = this.last;
        this.last = await api.patch(`/captures/${id}`, { excluded: true, reason: "retaken" });
        this.showLast();
        this.session = await api.get(this.path);
        this.target = { finger, label, pai_id };
      })
    );
  }

  skip() {
    return (
      this.session.next && this.alone(async () => this.follow(await api.post(`${this.path}/skip`)))
    );
  }

  end() {
    return this.alone(async () => {
      await api.post(`${this.path}/end`);
      location.hash = "#collect";
    });
  }

  pick(finger) {
    this.aim({ ...this.target, finger });
  }

  aim(target) {
    if (!this.working) this.target = target;
    this.draw();
  }

  follow(session, otherwise = {}) {
    const { finger = null, label, pai_id = null } = session.next?.capture ?? otherwise;
    this.session = session;
    this.target = { finger, label, pai_id };
    this.draw();
  }

  get instrument() {
    return this.instruments.find(({ id }) => id === this.target.pai_id);
  }

  mark(position) {
    const { steps, next } = this.session;
    if (position === this.target.finger) return { tone: "next", sign: "●", says: "next" };
    const round = (next ?? steps.at(-1))?.round;
    const step = steps.find((one) => one.round === round && one.finger === position);
    return (
      {
        to_do: { tone: "planned", sign: "○", says: "to do" },
        done: { tone: "done", sign: "✓", says: "done" },
        skipped: { tone: "idle", sign: "–", says: "skipped" },
      }[step?.state] ?? { tone: "idle", says: "not in the plan" }
    );
  }

  draw() {
    const { target, instrument, attempt } = this;
    const { steps, next } = this.session;
    redraw(
      this.hands,
      hands(
        (position) => this.mark(position),
        (position) => this.pick(position),
      ),
    );
    fill(
      this.choice,
      options([["", "Choose…"], ...labelChoices(this.instruments)], labelChoice(target)),
    );

    const done = steps.filter(({ state }) => state !== "to_do").length;
    const round = next && `Round ${next.round} of ${steps.at(-1).round} · `;
    const idle = steps.length && !next ? "The plan is done" : "Choose what to capture";
    const what = instrument ? instrumentName(instrument) : "Bona fide";
    fill(
      this.ask,
      h(
        "h2",
        target.label
          ? instrument && !target.finger
            ? instrument.code
            : fingerName(target.finger)
          : idle,
      ),
      h("p", target.label ? what : "Pick a finger (keys 1 to 0) and an instrument."),
      steps.length > 0 && [
        h("progress", { value: done, max: steps.length, "aria-label": "Plan" }),
        h("p.hint", round, `${done} of ${steps.length} steps`),
      ],
    );

    const keeping = this.last && !this.last.excluded;
    const go = { kind: "primary", key: "Space", disabled: !target.label || this.working };
    fill(
      this.buttons,
      attempt
        ? button("Cancel", () => api.delete("/capture"), { key: "Esc" })
        : button(keeping ? "Keep, and capture next" : "Capture", () => this.capture(), go),
      button("Retake", () => this.retake(), { key: "R", disabled: !keeping || this.working }),
      button("Skip", () => this.skip(), { key: "S", disabled: !next || this.working }),
    );
    this.ending.disabled = this.working;
    this.result.ariaBusy = Boolean(attempt);
  }

  showLast() {
    const invitation = ["Press ", h("kbd", "Space"), " to capture. Its channels appear here."];
    fill(this.result, this.last ? viewer(this.last) : h("p.empty", invitation));
  }
}
