// The state in the page's address, such as #step=4&in.w=2&in.x=1_0.5&rate=0.3&open=v2

import { parsed } from "./format.js";

/** @import { Lab } from "./lab.js" */
/** @import { Stepper } from "./stepper.js" */

const QUIET = 250; // milliseconds without a change. Browsers refuse a flood of new addresses.
let pending = 0;

/** @param {Stepper} stepper @param {Lab | null} lab */
function addressOf(stepper, lab) {
  const state = new URLSearchParams({
    step: [...stepper.folds, stepper].map(({ at }) => at + 1).join("_"),
  });
  if (stepper.folds.length) state.set("open", stepper.folds.map(({ key }) => key).join("_"));
  if (!lab) return `#${state}`;
  const { run } = lab;
  for (const { name, start, values } of run.live.inputs.filter((input) => run.hasMoved(input))) {
    state.set(`in.${name}`, run.inputs.subarray(start, start + values.length).join("_"));
  }
  state.set("rate", String(lab.descent.rate));
  return `#${state}`;
}

/** @param {Stepper} stepper @param {Lab | null} lab */
export function keepAddress(stepper, lab) {
  if (location.protocol === "about:") return; // a notebook's frame has none
  clearTimeout(pending);
  pending = setTimeout(() => history.replaceState(null, "", addressOf(stepper, lab)), QUIET);
}

/**
 * Go to the state in the address.
 * @param {Stepper} stepper @param {Lab | null} lab
 * @returns {string[]} the inputs in it that do not fit this page, and were left out
 */
export function followAddress(stepper, lab) {
  const state = new URLSearchParams(location.hash.slice(1));
  const unused = new Set([...state.keys()].filter((key) => key.startsWith("in.")));
  if (lab) {
    const { inputs, recorded, live, entries } = lab.run;
    lab.stop();
    inputs.set(recorded);
    for (const { name, start, values } of live.inputs) {
      const given = state
        .get(`in.${name}`)
        ?.split("_")
        .map(parsed)
        .filter((x) => x !== null);
      if (given?.length !== values.length) continue;
      inputs.set(given.map(entries[start].cast), start);
      unused.delete(`in.${name}`);
    }
    lab.setRate(parsed(state.get("rate") ?? "") ?? lab.descent.rate);
    lab.restart();
  }
  while (stepper.folds.length) stepper.close();
  const [first, ...inner] = (state.get("step") ?? "")
    .split("_")
    .map((step) => (parseInt(step, 10) || 1) - 1);
  stepper.go(first);
  state
    .get("open")
    ?.split("_")
    .forEach((key, i) => {
      stepper.open(key);
      stepper.go(inner[i] ?? stepper.at);
    });
  return [...unused].map((key) => key.slice("in.".length));
}
