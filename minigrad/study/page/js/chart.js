// Axes, lines and dots on a canvas, in the page's colours and font size.

import { byId } from "./data.js";
import { numberText } from "./format.js";

/** @typedef {[number, number]} Pair */

/** @param {string} role as colours.py names it, with hyphens */
export const colourOf = (role) => getComputedStyle(document.body).getPropertyValue(`--${role}`);

/** The least and the greatest finite number, kept apart. @param {Iterable<number>} numbers @returns {Pair} */
export function rangeOf(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const x of numbers) {
    if (Number.isFinite(x)) [low, high] = [Math.min(low, x), Math.max(high, x)];
  }
  if (low > high) return [0, 1];
  const room = Math.abs(low) / 2 || 1;
  return high - low > 1e-9 * Math.abs(high) ? [low, high] : [low - room, high + room];
}

/** @param {Pair} range @param {number} share to add at each end @returns {Pair} */
export function widened([low, high], share) {
  const extra = high * share - low * share;
  return [low - extra, high + extra];
}

/** A few round numbers within a range. @param {Pair} range */
function ticksWithin([low, high]) {
  const rough = high / 4 - low / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return [0, 1, 2, 3, 4].map((i) => (first + i) * step).filter((x) => x <= high);
}

export class Chart {
  /** An empty chart in place of what the canvas showed. @param {string} id */
  constructor(id) {
    const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    const { clientWidth: width, clientHeight: height } = canvas;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    const { fontSize, fontFamily } = getComputedStyle(document.body);
    this.em = 0.8 * parseFloat(fontSize);
    this.pen.font = `${this.em}px ${fontFamily}`;
    this.area = new DOMRect(4 * this.em, this.em / 2, width - 5.5 * this.em, height - 2 * this.em);
    this.across = this.up = /** @type {Pair} */ ([0, 1]);
  }

  /** Where a point is on the canvas. @param {number} x @param {number} y @returns {Pair} */
  at(x, y) {
    /** @param {number} z @param {Pair} range */
    const share = (z, [low, high]) =>
      Math.max(-50, Math.min((z / 2 - low / 2) / (high / 2 - low / 2), 50));
    const { left, bottom, width, height } = this.area;
    return [left + width * share(x, this.across), bottom - height * share(y, this.up)];
  }

  /** Draw the axes. All that follows is kept within them. @param {Pair} across @param {Pair} up */
  axes(across, up, isWhole = false) {
    const { pen, area, em } = this;
    Object.assign(this, { across, up });
    Object.assign(pen, {
      fillStyle: colourOf("muted"),
      strokeStyle: colourOf("faint"),
      textBaseline: "middle",
    });
    pen.strokeRect(area.x, area.y, area.width, area.height);
    pen.textAlign = "center";
    for (const x of ticksWithin(across).filter((tick) => !isWhole || Number.isInteger(tick))) {
      pen.fillText(numberText(x, 6), this.at(x, 0)[0], area.bottom + 0.9 * em);
    }
    pen.textAlign = "right";
    for (const y of ticksWithin(up))
      pen.fillText(numberText(y, 6), area.x - 4, this.at(0, y)[1], area.x - 6);
    pen.rect(area.x - 6, area.y - 6, area.width + 12, area.height + 12);
    pen.clip();
  }

  /** It breaks where a point is not finite. @param {Pair[]} points @param {string} role */
  line(points, role) {
    const { pen } = this;
    Object.assign(pen, { strokeStyle: colourOf(role), lineWidth: 2.5, lineJoin: "round" });
    pen.beginPath();
    points.forEach(([x, y], i) => {
      if (!Number.isFinite(y)) return;
      if (Number.isFinite(points[i - 1]?.[1])) pen.lineTo(...this.at(x, y));
      else pen.moveTo(...this.at(x, y));
    });
    pen.stroke();
  }

  /** @param {number} x @param {number} y @param {string} colour */
  dot(x, y, colour, radius = 5) {
    const { pen } = this;
    Object.assign(pen, { fillStyle: colour, strokeStyle: colourOf("ink"), lineWidth: 1.5 });
    pen.beginPath();
    pen.arc(...this.at(x, y), radius, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}
