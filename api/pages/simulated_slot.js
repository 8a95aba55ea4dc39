// A simulated subject, who does as the operator asks: lifts the finger, and presents the next.

import { api } from "./client.js";
import { station } from "./station.js";

export const simulatedSlot = { obeys: true }; // until somebody chooses what lies on the slot

export const present = (presentation) => api.put("/simulator/presentation", presentation);

export const newSeed = () => Math.floor(Math.random() * 2 ** 31);

/** Empties the slot, and until `signal` presents this finger or instrument when the box asks. */
export async function perform(subject, finger, instrument, signal) {
  const { species } = await api.get("/simulator/choices");
  const wanted = {
    kind: instrument?.species ?? "bona_fide",
    variation: species[instrument?.species]?.find((known) => known === instrument.variation),
    person: parseInt(subject.id.slice(0, 8), 16) || 0,
    finger,
    seed: newSeed(),
  };
  const moves = { remove_finger: { kind: "none" }, waiting: wanted };
  let moved = present(moves.remove_finger);
  let taken = false;
  await moved;
  station.follow(({ state }) => {
    taken ||= state === "capturing";
    if (!taken && state in moves) moved = moved.then(() => present(moves[state]));
  }, signal);
}
