// What comes in front of a view: dialogs and passing notices.

import { button, form, h, sentence } from "./dom.js";

const NOTICE_MS = 6000;

export function dialog(kind, title, ...content) {
  const close = button("Close", () => element.close(), { key: "Esc" });
  const head = h("header", h("h2", title), close);
  const element = h(`dialog.${kind}`, { "aria-label": title }, head, content);
  element.addEventListener("close", () => element.remove());
  document.body.append(element);
  element.showModal();
  element.querySelector("form :is(input, select)")?.focus();
  return element;
}

export const tell = (title, ...content) => dialog("narrow", title, content);

/**
 * A form in a dialog. Resolves to what `submit` gave, or to undefined if nothing was saved.
 * Closing it does not stop a save that is under way, so that save's outcome is still awaited.
 */
export function ask(title, content, action, submit, kind = "primary") {
  let saving;
  const save = async (values) => {
    saving = (async () => submit(values))();
    try {
      await saving;
    } catch (error) {
      if (!element.open) notice(`Not saved: ${error.message}`);
      throw error;
    }
    element.close();
  };
  const element = tell(title, form(save, content, h("footer", h(`button.${kind}`, action))));
  return new Promise((resolve) =>
    element.addEventListener("close", () => resolve(saving?.catch(() => {}))),
  );
}

export function notice(text) {
  document.querySelector(".notice")?.remove();
  const element = h("p.notice", { popover: "manual", role: "alert" }, sentence(text));
  document.body.append(element);
  element.showPopover();
  setTimeout(() => element.remove(), NOTICE_MS);
}
