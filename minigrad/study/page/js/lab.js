// The live half of the page: changing inputs, updating and training, and the plots that follow.

import { byId, fieldById, PAGE, write } from "./data.js";
import { Descent } from "./descent.js";
import { Fields, nudged, takeNumbers } from "./fields.js";
import { numberText, typedDigits } from "./format.js";
import { writeLines } from "./lines.js";
import { Surface } from "./plane.js";
import { plotLosses, Sweep } from "./plots.js";

/** @import { Entry } from "./run.js" */
/** @import { Slots } from "./slots.js" */
/** @import { Stepper } from "./stepper.js" */

// Training starts slowly enough to follow, and speeds up.
const FIRST_PACE = 4; // updates a second
const DOUBLING = 300; // milliseconds
const FRAME_TIME = 8; // milliseconds of each frame that go to updates
const MOST_UPDATES = 100_000; // for one press of Train
const ENOUGH = 1e-4; // of the loss at that press. Far below, all numbers are rounding noise.

// Milliseconds for the curve against one input, while things move and once they have stopped
const [HURRIED, AT_REST] = [1.5, 80];

export class Lab {
  /** @param {Slots} slots @param {Stepper} stepper @param {() => void} onChange */
  constructor(slots, stepper, onChange) {
    const { run } = slots;
    this.run = run;
    this.slots = slots;
    this.stepper = stepper;
    this.onChange = onChange;
    this.descent = new Descent(run);
    this.fields = new Fields(run, (entry, x) => this.set(entry, x, true));
    this.sweep = new Sweep(run, () => this.plot());
    this.surface = run.live.plane && new Surface(run, run.live.plane, () => this.plot());
    this.training = 0; // the animation frame that it waits for
    this.refining = 0; // the timer for a finer curve
    this.complaint = "";
    takeNumbers(
      fieldById("rate"),
      (x) => this.takeRate(x),
      (complaint) => {
        this.complaint = complaint;
        this.report();
      },
    );
    this.fields.refresh();
  }

  /** @param {number} x */
  takeRate(x) {
    if (!(x > 0 && x < Infinity)) return "α is a number above 0.";
    this.descent.rate = x;
    this.onChange();
    return "";
  }

  /** @param {number} x */
  setRate(x) {
    if (!this.takeRate(x)) fieldById("rate").value = numberText(x, typedDigits(x));
  }

  /** @param {Entry} entry @param {number} x */
  set(entry, x, isTyping = false) {
    this.run.inputs[entry.at] = entry.cast(x);
    this.sweep.choose(entry);
    this.restart(isTyping);
  }

  /** What a drag from an entry's number does. @param {Entry} entry */
  dragging(entry) {
    const from = this.run.inputs[entry.at];
    return (/** @type {number} */ pixels) => this.set(entry, nudged(from, pixels, entry.isWhole));
  }

  reset() {
    this.stop();
    this.run.inputs.set(this.run.recorded);
    this.restart();
  }

  /** The inputs were set by hand. */
  restart(isTyping = false) {
    this.descent.forget();
    this.refresh(isTyping);
  }

  /** Work everything out from the inputs, and show it. */
  refresh(isTyping = false) {
    this.run.compute();
    this.slots.forget();
    byId("updated").hidden = true;
    byId("spoken").ariaLive = "off"; // it would be read out at each change
    this.stepper.refresh();
    this.fields.refresh(isTyping);
    this.plot();
    this.onChange();
  }

  /** How far the outermost scene's steps have come. */
  get reached() {
    const { steps } = PAGE.scenes[0];
    const at = this.stepper.outerStep;
    return { value: steps[at + 1]?.phase !== "forward", gradients: at === steps.length - 1 };
  }

  plot() {
    if (byId("lab").hidden) return;
    const { value, gradients } = this.reached;
    plotLosses(value ? this.descent : null);
    this.sweep.plot(value, gradients, HURRIED);
    clearTimeout(this.refining);
    this.refining = setTimeout(() => this.sweep.plot(value, gradients, AT_REST), AT_REST);
    this.surface?.plot(value);
    this.report();
  }

  report() {
    const { text, isFault } = this.reached.value
      ? this.descent.verdict()
      : { text: "", isFault: false };
    const hint = `Update takes one step of gradient descent on ${this.run.live.rootName}, and Train many.`;
    write(byId("progress"), this.complaint || text || hint);
    byId("progress").classList.toggle("fault", isFault || this.complaint !== "");
    byId("progress").role = this.training ? null : "status";
  }

  /** An update uses every gradient, so show them all. Then say whether one can be made. */
  prepare() {
    const { stepper } = this;
    if (!this.reached.gradients) {
      while (stepper.folds.length) stepper.close();
      stepper.go(stepper.last);
    }
    stepper.picture.camera.glide(stepper.picture.camera.whole());
    return !this.complaint && this.descent.isPossible;
  }

  update() {
    this.stop();
    if (!this.prepare()) return;
    const lines = this.descent.workedUpdate();
    this.refresh();
    write(byId("update-heading"), `Update ${this.descent.count.toLocaleString("en")}`);
    writeLines(byId("update-lines"), lines);
    byId("updated").hidden = false;
    byId("side").scrollTop = 0;
  }

  train() {
    if (this.training) return this.stop();
    if (!this.prepare()) return;
    const began = performance.now();
    const goal = ENOUGH * this.descent.loss;
    let made = 0;
    const frame = () => {
      const now = performance.now();
      const paced =
        1 + ((FIRST_PACE * DOUBLING) / 1000 / Math.LN2) * (2 ** ((now - began) / DOUBLING) - 1);
      const [before, due] = [made, Math.min(Math.floor(paced), MOST_UPDATES)];
      let isStuck = false;
      while (made < due && !isStuck && performance.now() - now <= FRAME_TIME) {
        isStuck = !this.descent.update();
        made++;
      }
      this.training = requestAnimationFrame(frame);
      if (made > before) this.refresh(true);
      const isDone = made === MOST_UPDATES || (this.descent.loss >= 0 && this.descent.loss <= goal);
      if (isStuck || isDone || !this.descent.isPossible) this.stop();
    };
    write(byId("train"), "Stop");
    frame();
  }

  stop() {
    cancelAnimationFrame(this.training);
    this.training = 0;
    write(byId("train"), "Train");
    this.report();
  }
}
