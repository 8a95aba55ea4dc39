// Collect: a session at the box. One key captures what the plan asks for next.

import { api } from "./client.js";
import { button, checkbox, field, fill, h, options, select, sentence } from "./dom.js";
import { enrol } from "./enrol.js";
import { hands, redraw } from "./hands.js";
import { instrumentName, labelChoice, labelChoices, labelsOf } from "./instruments.js";
import { failure, onChange } from "./live.js";
import { preview } from "./pictures.js";
import { simulatedSlot } from "./simulated_slot.js";
import { Sitting } from "./sitting.js";
import { station, stateBadge } from "./station.js";
import { moveSession } from "./subjects.js";
import { verdict, viewer } from "./viewer.js";
import { badge, choicesOf, CONDITIONS, counted, fingerName, when } from "./words.js";

export async function collect(main, { session: id }, signal) {
  if (!id) return enrol(main, signal);
  const [session, instruments] = await Promise.all([
    api.get(`/sessions/${encodeURIComponent(id)}`, {}, signal),
    api.all("/pais"),
  ]);
  signal.throwIfAborted();
  if (session.ended_at) return fill(main, ended(session));
  const over = new AbortController();
  const until = AbortSignal.any([signal, over.signal]);
  const draw = () => {
    const { session, unreachable } = sitting;
    const erased = unreachable?.status === 404;
    if (!(erased || session.ended_at)) return parts.forEach((part) => part.draw());
    over.abort();
    fill(main, erased ? failure(unreachable) : ended(session));
  };
  const sitting = new Sitting(session, instruments, draw, until);
  const parts = [controls(sitting, until), outcome(sitting)];
  fill(
    main,
    parts.map(({ element }) => element),
  );
  for (const type of ["keydown", "keyup"]) {
    document.addEventListener(type, (event) => key(sitting, event), { signal: until });
  }
}

const ended = ({ subject_id, subject_code, ended_at, captures }) =>
  h(
    ".empty.stack",
    h("h1", "This session has ended"),
    h("p", `${subject_code}: ${counted(captures, "capture")}, until ${when(ended_at)}.`),
    h("a", { href: `#browse?subject_id=${subject_id}` }, "See the subject's captures"),
    h("a", { href: "#collect" }, "Start a session"),
  );

function key(sitting, event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector(":modal")) return;
  const action = /^\d$/.test(event.key)
    ? () => sitting.pickFinger(Number(event.key) || 10)
    : {
        " ": () => sitting.capture(),
        r: () => sitting.retake(),
        s: () => sitting.skip(),
        b: () => sitting.wear(false),
        w: () => sitting.wear(true),
        u: () => sitting.unskip(),
        escape: () => sitting.cancel(),
      }[event.key.toLowerCase()];
  // A list that has the focus would take a letter as a choice, and Space would press a button.
  if (action || (event.key.length === 1 && event.target.matches("select"))) event.preventDefault();
  if (action && event.type === "keydown" && !event.repeat) action();
}

/** The second click of a double click would fall on what the first one brought up. */
const single = (action) => (event) => event.detail < 2 && action();

function controls(sitting, signal) {
  const [code, drawing, buttons] = [h("h1"), h("div"), h(".buttons")];
  const [ask, prompt] = [h(".ask", { role: "status" }), h(".prompt")];
  const instrument = select("instrument", [], "", {
    onchange: ({ target }) => sitting.pickLabels(labelsOf(target.value)),
  });
  const condition = select("condition", choicesOf(CONDITIONS), "", {
    onchange: ({ target }) => sitting.set(sitting.free ? { condition: target.value } : {}),
  });
  const end = async () => {
    await api.post(`${sitting.path}/end`);
    location.hash = "#collect";
  };
  const move = async () => (await moveSession(sitting.session)) && sitting.look();
  const obey = ({ target }) => (simulatedSlot.obeys = target.checked);
  const element = h(
    "section.panel.controls",
    { "aria-label": "Session" },
    h(
      ".row",
      code,
      button("Wrong subject?", move, { kind: "link" }),
      h(".end", button("End session", end)),
    ),
    drawing,
    ask,
    h(".fields.choices", field("Instrument", instrument), field("Condition", condition)),
    h(".live", preview(signal, { session_id: sitting.session.id }), prompt),
    buttons,
    station.simulated &&
      checkbox("Simulate what is asked for", { checked: simulatedSlot.obeys, onchange: obey }),
  );
  const drawPlan = onChange(() => {
    const mark = (position) => markOf(sitting, position);
    fill(code, sitting.session.subject_code);
    redraw(
      drawing,
      hands(mark, (position) => sitting.pickFinger(position)),
    );
    fill(ask, asking(sitting));
  });
  const drawButtons = onChange(() => fill(buttons, actions(sitting)));
  function draw() {
    const { session, target, picked, free, capturing, retakeable, box } = sitting;
    drawPlan([session, picked, sitting.condition]);
    drawButtons([session, picked, free, capturing, retakeable?.id, retakeable?.finger]);
    drawLists([target, sitting.condition, free]);
    fill(prompt, box.state && box.state !== "ready" && stateBadge(box));
  }
  const drawLists = onChange(() => {
    const labels = [["", "Choose…"], ...labelChoices(sitting.instruments)];
    fill(instrument, options(labels, labelChoice(sitting.target)));
    condition.value = sitting.condition;
    instrument.disabled = condition.disabled = !sitting.free;
  });
  return { element, draw };
}

function markOf({ session: { steps }, target, step, planned }, position) {
  if (position === target.finger) return { tone: "next", sign: "●", says: "next" };
  const round = (step ?? planned ?? steps.at(-1))?.round;
  const { state } = steps.find((one) => one.round === round && one.finger === position) ?? {};
  return (
    {
      to_do: { tone: "planned", sign: "○", says: "to do" },
      done: { tone: "done", sign: "✓", says: "done" },
      skipped: { tone: "idle", sign: "–", says: "skipped" },
    }[state] ?? { tone: "idle", says: "not in the plan" }
  );
}

const nameOf = (sitting, { finger, pai_id }) =>
  pai_id && !finger ? sitting.instrument(pai_id)?.code : fingerName(finger);

function asking(sitting) {
  const { target, picked, planned, condition, session } = sitting;
  const { steps_planned: all, steps_left: left } = session;
  const round =
    planned && `Round ${(sitting.step ?? planned).round} of ${session.steps.at(-1).round} · `;
  const choice = (text, key, worn) => button(text, () => sitting.wear(worn), { key });
  const worn = sitting.instrument(target.pai_id);
  const idle = all && !left ? "The plan is done" : "Choose what to capture";
  let detail = h("p", "Pick a finger with the keys 1 to 0, or an instrument.");
  if (target.label) {
    const what = worn ? badge("warn", `Attack with ${instrumentName(worn)}`) : "Bona fide";
    detail = h("p", what, condition !== "normal" && `, ${condition}`);
  } else if (picked?.perhaps) {
    const wearing = `Wearing ${sitting.instrument(picked.perhaps)?.code}`;
    detail = h(".row", choice("Bare", "B", false), choice(wearing, "W", true));
  }
  return [
    h("h2", target.label || target.finger ? nameOf(sitting, target) : idle),
    detail,
    all > 0 && [
      h("progress", { value: all - left, max: all, "aria-label": "Plan" }),
      h("p.hint", round, `${all - left} of ${all} steps`),
    ],
  ];
}

function actions(sitting) {
  const { target, free, retakeable, skipped, step } = sitting;
  const act = (text, key, possible, action, kind) =>
    button(text, single(action), { key, kind, disabled: !possible });
  const go = retakeable ? "Keep, and capture next" : "Capture";
  const retake = h("span", "Retake ", retakeable && nameOf(sitting, retakeable));
  return [
    sitting.capturing
      ? act("Cancel", "Esc", true, () => sitting.cancel())
      : act(go, "Space", free && target.label, () => sitting.capture(), "primary"),
    act(retake, "R", free && retakeable, () => sitting.retake()),
    act("Skip", "S", free && step?.state === "to_do", () => sitting.skip()),
    skipped &&
      act(
        `Undo the skip of ${nameOf(sitting, skipped)}`,
        "U",
        free,
        () => sitting.unskip(),
        "link",
      ),
  ];
}

function outcome(sitting) {
  const [trouble, result] = [h(".failure", { role: "alert" }), h(".result")];
  const dismiss = () => sitting.set({ failure: null, missed: false });
  const invitation = h(
    "p.empty",
    "Press ",
    h("kbd", "Space"),
    " to capture. Its channels appear here.",
  );
  const drawTrouble = onChange(() => {
    const { unreachable, failure: error } = sitting;
    const refusal = error && [
      badge("bad", sentence(error.message)),
      h(".end", button("Dismiss", dismiss, { kind: "link" })),
    ];
    fill(trouble, unreachable ? failure(unreachable) : refusal);
  });
  const drawLast = onChange(() => fill(result, sitting.last ? viewer(sitting.last) : invitation));
  const drawVerdict = onChange(
    (last) => last && result.querySelector(".verdict").replaceWith(verdict(last)),
  );
  function draw() {
    const { last } = sitting;
    drawTrouble([sitting.unreachable?.message, sitting.failure?.message]);
    drawLast([!sitting.unreachable, last?.id]); // an outage may have cost it some pictures
    drawVerdict(last);
    result.ariaBusy = sitting.capturing || sitting.missed;
  }
  return { element: h("section.panel", { "aria-label": "Last capture" }, trouble, result), draw };
}
