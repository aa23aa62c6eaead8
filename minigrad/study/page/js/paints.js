// Redraws what shows a number by a shade or a length: grids, heat maps, bars and weights' lines.

import { PAGE, part, write } from "./data.js";

/** @import { Bars, Lines, Paint, Shading } from "./data.js" */
/** @typedef {(numbers: Float64Array) => void} Painter */

/** @param {Paint} paint @returns {Painter} */
export function painterOf(paint) {
  if (paint.kind === "bars") return barsPainter(paint);
  if (paint.kind === "lines") return linesPainter(paint);
  return paint.kind === "grid" ? gridPainter(paint) : mapPainter(paint);
}

/** @param {number[]} numbers */
function largestFinite(numbers) {
  return numbers.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);
}

/**
 * The colour of each cell, and whether it is marked. A gap has the place −1.
 * @param {Shading} paint @param {Float64Array} numbers
 */
function shades({ places, marks, palette }, numbers) {
  const entries = places.flat().map((place) => numbers[place] ?? 0);
  const largest = largestFinite(entries) || 1;
  const marking = marks?.flat();
  return entries.map((x, i) => ({
    colour:
      palette[
        Number.isFinite(x)
          ? Math.ceil((palette.length - 2) * (Math.abs(x) / largest))
          : palette.length - 1
      ],
    isMarked: marking !== undefined && marking[i] >= 0 && numbers[marking[i]] !== 0,
  }));
}

/** @param {Shading} paint @returns {Painter} */
function gridPainter(paint) {
  const cells = paint.places[0].map((_, i) => part(`${paint.key}-${i}`));
  return (numbers) =>
    shades(paint, numbers).forEach(({ colour, isMarked }, i) => {
      cells[i]?.querySelector("polygon")?.setAttribute("fill", colour);
      cells[i]?.classList.toggle("marked", isMarked);
    });
}

/** The border of a heat map. @param {Shading} paint */
export function frameOf(paint) {
  const polygons = [...(part(paint.key)?.querySelectorAll("polygon") ?? [])];
  return polygons.findLast((polygon) => polygon.getAttribute("fill") === "none");
}

/** Where a heat map has a cell. @param {DOMRect} area @param {Shading} paint @param {number} i */
export function cellAt(area, { places }, i) {
  const columns = places[0].length;
  const [width, height] = [area.width / columns, area.height / places.length];
  return new DOMRect(
    area.x + (i % columns) * width,
    area.y + Math.floor(i / columns) * height,
    width,
    height,
  );
}

/**
 * One path for each colour takes the place of Graphviz's cells.
 * @param {Shading} paint
 * @returns {Painter}
 */
function mapPainter(paint) {
  const frame = frameOf(paint);
  if (!frame) return () => {};
  const area = frame.getBBox();
  for (const cell of frame.parentElement?.querySelectorAll("polygon") ?? []) {
    if (cell !== frame && cell.getBBox().width <= area.width) cell.remove();
  }
  const { faint, local } = PAGE.colours;
  const paths = new Map(
    [...paint.palette, faint, local].map((colour) => {
      const path = document.createElementNS(frame.namespaceURI, "path");
      path.setAttribute("fill", colour);
      frame.before(path);
      return [colour, path];
    }),
  );
  const places = paint.places.flat();
  const squares = places.map((_, i) => {
    const { x, y, width, height } = cellAt(area, paint, i);
    return `M${x},${y}h${width}v${height}h${-width}z`;
  });
  return (numbers) => {
    /** @type {Record<string, string>} */
    const outlines = {};
    shades(paint, numbers).forEach(({ colour, isMarked }, i) => {
      const own = places[i] < 0 ? faint : isMarked ? local : colour;
      outlines[own] = (outlines[own] ?? "") + squares[i];
    });
    for (const [colour, path] of paths) path.setAttribute("d", outlines[colour] ?? "");
  };
}

/**
 * The powers of ten at the marks of a log scale: those that it had, if all sizes still lie on it.
 * @param {number[]} sizes @param {number[]} ticks
 */
function scaleFor(sizes, ticks) {
  const powers = sizes.map(Math.log10).filter(Number.isFinite);
  const [least, most] = [Math.min(...powers), Math.max(...powers)];
  if (least > ticks[0] && most <= ticks[ticks.length - 1]) return ticks;
  const high = Math.ceil(most);
  const step = Math.ceil((high - Math.ceil(least) + 1) / (ticks.length - 1));
  return ticks.map((_, i) => high - step * (ticks.length - 1 - i));
}

/** @param {Bars} paint @returns {Painter} */
function barsPainter({ keys, places, ticks, width }) {
  const bars = keys.map((key) => {
    const group = part(key);
    const polygon = group?.querySelector("polygon");
    if (!group || !polygon) return null;
    const { x, y, height } = polygon.getBBox();
    /** @param {number} length */
    const points = (length) =>
      `${x},${y} ${x + length},${y} ${x + length},${y + height} ${x},${y + height}`;
    const track = /** @type {Element} */ (polygon.cloneNode());
    track.setAttribute("fill", PAGE.colours.gradient_part);
    track.setAttribute("points", points(width));
    group.parentElement?.append(track, group);
    return { polygon, points };
  });
  const labels = ticks.map((_, i) => part(`tick${i}`)?.querySelector("text"));
  for (const label of labels) {
    if (!label) continue;
    label.setAttribute(
      "x",
      String(Number(label.getAttribute("x")) + label.getComputedTextLength()),
    );
    label.setAttribute("text-anchor", "end");
  }
  return (numbers) => {
    const sizes = places.map((place) => numbers[place]);
    const scale = scaleFor(sizes, ticks);
    labels.forEach((label, i) => {
      if (label)
        write(label, `${Math.abs(scale[i]) <= 3 ? Number(`1e${scale[i]}`) : `1e${scale[i]}`} `);
    });
    sizes.forEach((size, i) => {
      const share = (Math.log10(size) - scale[0]) / (scale[scale.length - 1] - scale[0]);
      const length = size > 0 ? Math.max(2, Math.round(width * Math.min(share, 1))) : 0;
      bars[i]?.polygon.setAttribute("points", bars[i].points(length));
    });
  };
}

/** @param {Lines} paint @returns {Painter} */
function linesPainter({ keys, places, thickest }) {
  const { local, muted, gradient_bar: followed } = PAGE.colours;
  const lines = keys.map((key) => part(key)?.querySelector("path"));
  return (numbers) => {
    const weights = places.map((place) => numbers[place]);
    const largest = largestFinite(weights) || 1;
    weights.forEach((weight, i) => {
      const line = lines[i];
      const share = Math.min(Math.abs(weight) / largest, 1) || 0;
      line?.setAttribute("stroke-width", (0.7 + thickest * share).toFixed(1));
      line?.setAttribute("stroke-dasharray", weight >= 0 ? "none" : "5,2");
      if (line?.getAttribute("stroke") !== followed)
        line?.setAttribute("stroke", weight >= 0 ? local : muted);
    });
  };
}
