// The output of a network with two inputs over their plane, with the data.

import { Chart, colourOf, rangeOf, widened } from "./chart.js";
import { byId, element, write } from "./data.js";
import { numberText } from "./format.js";
import { Machine } from "./machine.js";
import { NOT_YET } from "./plots.js";

/** @import { Pair } from "./chart.js" */
/** @import { Plane } from "./data.js" */
/** @import { Run } from "./run.js" */

/** @param {string} role @returns {number[]} red, green and blue */
function channelsOf(role) {
  return (colourOf(role).match(/\w\w/g) ?? []).map((pair) => parseInt(pair, 16));
}

/**
 * Blue at the low end of a range, the paper's colour in its middle and amber at the top.
 * @param {Pair} range @param {number} strength of the colours at its ends
 * @returns {(x: number) => number[]}
 */
function colourScale([low, high], strength) {
  const [blue, paper, amber, fault] = ["local", "paper", "gradient-bar", "fault"].map(channelsOf);
  return (x) => {
    if (Number.isNaN(x)) return fault;
    const share = Math.max(-1, Math.min((2 * (x - low)) / (high - low) - 1, 1));
    return paper.map(
      (own, i) => own + strength * Math.abs(share) * ((share < 0 ? blue : amber)[i] - own),
    );
  };
}

export class Surface {
  /** @param {Run} run @param {Plane} plane @param {() => void} onChoice */
  constructor(run, plane, onChoice) {
    this.run = run;
    this.plane = plane;
    this.machine = new Machine(plane.program);
    this.image = element("canvas", { width: plane.size, height: plane.size });
    this.menu = /** @type {HTMLSelectElement} */ (byId("output"));
    this.menu.append(...plane.outputs.map((name) => element("option", {}, name)));
    this.menu.addEventListener("change", onChoice);
    byId("surface").hidden = false;
  }

  /** The chosen output at the centre of each cell, from the top left. @param {Pair} across @param {Pair} up */
  outputs([left, right], [bottom, top]) {
    const { size, reads, outputs } = this.plane;
    const grid = [];
    for (let row = 0.5; row < size; row++) {
      for (let column = 0.5; column < size; column++) {
        grid.push(left + ((right - left) * column) / size, top - ((top - bottom) * row) / size);
      }
    }
    this.machine.run([...grid, ...this.run.at(reads)]);
    const unit = this.menu.selectedIndex;
    return this.machine.results.filter((_, i) => i % outputs.length === unit);
  }

  /** @param {boolean} hasValue whether the steps have come that far */
  plot(hasValue) {
    const { run, plane, image, menu } = this;
    const chart = new Chart("plane");
    if (!hasValue || !run.isValid) return write(byId("key"), run.isValid ? NOT_YET : "");
    const points = plane.points.map((places) => run.at(places));
    const [across, up] = [0, 1].map((axis) =>
      widened(rangeOf(points.map((point) => point[axis])), 0.2),
    );
    const outputs = this.outputs(across, up);
    const targets = plane.targets && run.at(plane.targets.map((row) => row[menu.selectedIndex]));
    const isLike = targets && new Set(targets).size > 1 && !plane.isScore;
    const range = isLike ? rangeOf(targets) : rangeOf(outputs);
    const colour = colourScale(range, 0.6);
    const pixels = Uint8ClampedArray.from([...outputs].flatMap((x) => [...colour(x), 255]));
    image.getContext("2d")?.putImageData(new ImageData(pixels, plane.size), 0, 0);
    chart.axes(across, up);
    chart.pen.drawImage(image, chart.area.x, chart.area.y, chart.area.width, chart.area.height);
    const ofTarget = colourScale(plane.isScore && targets ? rangeOf(targets) : range, 1);
    points.forEach(([x, y], i) => {
      const fill = targets ? `rgb(${ofTarget(targets[i]).join(" ")})` : colourOf("paper");
      chart.dot(x, y, fill, points.length > 30 ? 3 : 6);
    });
    const [low, high] = range.map((x) => numberText(x, 3));
    const dots = targets ? "data, by target" : "data";
    write(
      byId("key"),
      `→ ${plane.inputs[0]}, ↑ ${plane.inputs[1]}. Blue ≤ ${low}, amber ≥ ${high}. Dots: ${dots}.`,
    );
  }
}
