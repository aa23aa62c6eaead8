// The loss curve, and the root against one input with its tangent.

import { Chart, colourOf, rangeOf, widened } from "./chart.js";
import { byId, element, write } from "./data.js";
import { MOST_FIELDS } from "./fields.js";
import { numberText } from "./format.js";
import { Machine } from "./machine.js";

/** @import { Pair } from "./chart.js" */
/** @import { Descent } from "./descent.js" */
/** @import { Entry, Run } from "./run.js" */

export const NOT_YET = "Shown once the steps have come that far. End goes there.";

/** @param {Descent | null} descent */
export function plotLosses(descent) {
  const chart = new Chart("losses");
  if (!descent?.count) return;
  const { losses, stride, count, loss } = descent;
  /** @type {Pair[]} */
  const points = losses.map((y, i) => [i * stride, y]);
  points.push([count, loss]);
  chart.axes([0, count], widened(rangeOf([0, ...losses, loss]), 0.04), true);
  chart.line(points, "local");
  if (Number.isFinite(loss)) chart.dot(count, loss, colourOf("local"), 4);
}

export class Sweep {
  /** @param {Run} run @param {() => void} onChoice */
  constructor(run, onChoice) {
    this.run = run;
    this.machine = new Machine(run.live.loss);
    this.menu = /** @type {HTMLSelectElement} */ (byId("against"));
    this.entry = run.entries[run.live.chosen];
    this.across = /** @type {Pair} */ ([NaN, NaN]);
    const listed = run.entries.filter((entry) => {
      return entry === this.entry || (!entry.isWhole && entry.input.values.length <= MOST_FIELDS);
    });
    this.menu.append(
      ...listed.map(({ name, at }) => element("option", { value: String(at) }, name)),
    );
    this.menu.value = String(this.entry.at);
    this.menu.addEventListener("change", () => {
      this.choose(run.entries[Number(this.menu.value)]);
      onChoice();
    });
    write(byId("swept"), run.live.rootName);
  }

  /** @param {Entry} entry */
  choose(entry) {
    if (entry === this.entry || entry.isWhole) return;
    Object.assign(this, { entry, across: [NaN, NaN] });
    this.menu.value = String(entry.at);
  }

  /**
   * The curve, from 9 points up to 129 as time allows.
   * @param {number} own the input as it is @param {number} time in milliseconds
   */
  points(own, time) {
    const { run, machine, entry } = this;
    const [low, high] = this.across;
    const inputs = run.inputs.slice();
    /** @param {number} x @returns {Pair} */
    const point = (x) => {
      inputs[entry.at] = entry.cast(x);
      return [x, machine.run(inputs) ? machine.results[0] : NaN];
    };
    const deadline = performance.now() + time;
    const points = [point(own), point(low), point(high)];
    for (let parts = 2; parts <= 128 && (parts <= 8 || performance.now() < deadline); parts *= 2) {
      for (let i = 1; i < parts; i += 2) points.push(point(low + ((high - low) * i) / parts));
    }
    return points.sort(([a], [b]) => a - b);
  }

  /**
   * @param {boolean} hasValue @param {boolean} hasGradient whether the steps have come that far
   * @param {number} time in milliseconds for the curve
   */
  plot(hasValue, hasGradient, time) {
    const { run, entry } = this;
    const { root, rootName, digits } = run.live;
    const chart = new Chart("curve");
    const [x, y] = [run.inputs[entry.at], run.numbers[root]];
    if (!hasValue) return write(byId("slope"), NOT_YET);
    if (!Number.isFinite(x) || !run.isValid)
      return write(byId("slope"), "There is no curve at these inputs.");
    // The axis stays put while the point moves along the curve.
    const reach = Math.max(2, Math.abs(x));
    const [low, high] = widened(this.across, -0.05);
    if (!(x > low && x < high && high - low < 8 * reach))
      this.across = /** @type {Pair} */ ([x - reach, x + reach]);
    const points = this.points(x, time);
    chart.axes(this.across, widened(rangeOf(points.map(([, value]) => value)), 0.08));
    chart.line(points, "local");
    let said = `${rootName} = ${numberText(y, digits)}.`;
    if (entry.gradient === null) {
      said += " A constant gets no gradient.";
    } else if (hasGradient) {
      const slope = run.numbers[entry.gradient];
      const half = (high - low) / 4 || reach / 2;
      chart.line(
        [
          [x - half, y - half * slope],
          [x + half, y + half * slope],
        ],
        "gradient-bar",
      );
      said += ` The tangent's slope is ${entry.input.gradientName}${entry.subscript}\u00a0=\u00a0${numberText(slope, digits)}.`;
    }
    if (Number.isFinite(y)) chart.dot(x, y, colourOf("gradient-bar"));
    write(byId("slope"), said);
  }
}
