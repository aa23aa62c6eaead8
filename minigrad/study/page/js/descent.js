// Gradient descent: the updates so far, and what there is to say about them.

import { digitsToTell, enoughDigits } from "./digits.js";
import { numberText, termText, typedDigits } from "./format.js";
import { Machine } from "./machine.js";

/** @import { Entry, Run } from "./run.js" */

const MOST_POINTS = 1500; // of the loss curve
const MOST_LINES = 24; // of an update's arithmetic

export class Descent {
  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.machine = new Machine(run.live.update);
    this.given = new Float64Array(run.inputs.length + 1);
    this.rate = 0.1;
    this.count = 0;
    /** The loss before every `stride`th update. */
    this.losses = /** @type {number[]} */ ([]);
    this.stride = 1;
    /** The loss and the rate when that rate was first used. */
    this.start = { loss: NaN, rate: NaN };
  }

  get loss() {
    return this.run.numbers[this.run.live.root];
  }

  /** The inputs were changed by hand, so the curve so far is of another problem. */
  forget() {
    Object.assign(this, { count: 0, losses: [], stride: 1, start: { loss: NaN, rate: NaN } });
  }

  /** Whether the loss and all the gradients are finite, as an update needs. */
  get isPossible() {
    const { entries, numbers, isValid } = this.run;
    const hasGradients = entries.every(
      ({ gradient }) => gradient === null || Number.isFinite(numbers[gradient]),
    );
    return isValid && hasGradients && Number.isFinite(this.loss);
  }

  /**
   * Change the inputs by one update, unless the loss is no longer finite. The run is not redone.
   * @returns {boolean} whether it was made
   */
  update() {
    const { machine, given, run, rate } = this;
    const { length } = run.inputs;
    given.set(run.inputs);
    given[length] = rate;
    if (!machine.run(given) || !Number.isFinite(machine.results[length])) return false;
    const loss = machine.results[length];
    if (this.start.rate !== rate) this.start = { loss, rate };
    if (this.count++ % this.stride === 0) this.losses.push(loss);
    if (this.losses.length === MOST_POINTS) {
      this.losses = this.losses.filter((_, i) => i % 3 === 0); // an odd stride still shows a zigzag
      this.stride *= 3;
    }
    for (let i = 0; i < length; i++) run.inputs[i] = machine.results[i];
    return true;
  }

  /** Make one update, and give its arithmetic. */
  workedUpdate() {
    const { run } = this;
    const trained = run.entries.filter(({ gradient }) => gradient !== null);
    const before = run.inputs.slice();
    this.update();
    const lines = trained.slice(0, MOST_LINES).flatMap((entry) => {
      const { name, gradientName, start } = entry.input;
      const rule = entry.at === start ? [`${name} ← ${name} − α·${gradientName}`] : [];
      return [
        ...rule,
        `${entry.subscript && `${entry.name} `}= ${this.arithmetic(entry, before[entry.at])}`,
      ];
    });
    const more = trained.length - MOST_LINES;
    return more > 0 ? [...lines, `… and ${more.toLocaleString("en")} more`] : lines;
  }

  /** @param {Entry} entry @param {number} before */
  arithmetic(entry, before) {
    const { run, rate } = this;
    const after = run.inputs[entry.at];
    const numbers = [before, rate, run.numbers[entry.gradient ?? 0]];
    const digits = digitsToTell(before, after, run.live.digits);
    const least = [digits, typedDigits(rate), run.live.digits];
    const noise = entry.input.dtype === "float32" ? 2 ** -19 : 2 ** -48;
    const precision = { least, digits, noise, alike: false };
    const each = enoughDigits(([w, alpha, g]) => [w - alpha * g], numbers, [after], precision);
    const [w, alpha, g] = numbers.map((x, i) => termText(x, each[i], i ? "signed" : "never"));
    return `${w} − ${alpha}·${g} = ${numberText(after, digits)}`;
  }

  /** @returns {{text: string, isFault: boolean}} */
  verdict() {
    const { loss, count, start } = this;
    const { rootName, digits } = this.run.live;
    const updates = `${count.toLocaleString("en")} update${count === 1 ? "" : "s"}`;
    const [now, first] = [loss, start.loss].map((x) => numberText(x, digits));
    const rate = `α = ${numberText(start.rate, typedDigits(start.rate))}`;
    if (!this.run.isValid) {
      return { text: `After ${updates}, the page cannot work these inputs out.`, isFault: true };
    }
    if (!count) {
      const stuck = `${rootName} or a gradient is not a finite number, so no update can be made.`;
      return this.isPossible ? { text: "", isFault: false } : { text: stuck, isFault: true };
    }
    if (loss === -Infinity) {
      return {
        text: `Diverged: ${rootName} has no lower bound, and is −∞ after ${updates}.`,
        isFault: true,
      };
    }
    if (!this.isPossible) {
      const what = Number.isFinite(loss) ? "a gradient is not finite" : `${rootName} is ${now}`;
      return {
        text: `Diverged: ${what} after ${updates}. Reset, and try less than ${rate}.`,
        isFault: true,
      };
    }
    if (loss > start.loss && now !== first) {
      return {
        text: `Diverging: ${rootName} has risen from ${first} to ${now} in ${updates}. ${rate} is too large.`,
        isFault: true,
      };
    }
    return { text: `${rootName} = ${now} after ${updates}.`, isFault: false };
  }
}
