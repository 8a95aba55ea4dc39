// Keeping a part of the page in step with the server.

import { Problem, sleep } from "./client.js";
import { fill, h, sentence } from "./dom.js";

const RETRY_S = 1;

/**
 * Calls `loaded(await load(signal))` now, at each call of the function that it returns, and every
 * `everyS` while `again(value)`. Only the newest answer counts. A refusal goes to `failed(problem)`,
 * and one that may pass is tried again.
 */
export function watch(load, loaded, failed, { signal, again, everyS = 0.5 } = {}) {
  let turn, newest;

  async function attempt(own) {
    let pauseS;
    try {
      const value = await load(own);
      own.throwIfAborted();
      loaded(value);
      pauseS = again?.(value) && everyS;
    } catch (error) {
      if (own.aborted) return signal?.aborted || newest;
      if (!(error instanceof Problem) || error.status === 401) throw error;
      failed(error);
      pauseS = error.passing && RETRY_S;
    }
    if (pauseS) sleep(pauseS).then(() => own.aborted || refresh());
  }

  function refresh() {
    turn?.abort();
    turn = new AbortController();
    return (newest = attempt(AbortSignal.any([turn.signal, signal ?? turn.signal])));
  }

  queueMicrotask(() => turn || refresh()); // after the caller has what this returns
  return refresh;
}

export const failure = (problem) =>
  h("p.empty", { role: "alert" }, sentence(problem.message), problem.passing && ". Trying again…");

/** A function that calls `draw(value)` only if that has changed, so that buttons keep the focus. */
export function onChange(draw) {
  let drawn;
  return (value) => drawn !== (drawn = JSON.stringify(value ?? null)) && draw(value);
}

/** As `watch`, showing `draw(value)` in `element`, or else why it could not be loaded. */
export function live(element, load, draw, options) {
  const show = onChange(({ value, problem }) =>
    fill(element, problem ? failure(problem) : draw(value)),
  );
  return watch(
    load,
    (value) => show({ value }),
    (problem) => show({ problem }),
    options,
  );
}
