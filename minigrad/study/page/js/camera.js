// Which part of the picture is in view, and how large it is.

/** @typedef {{x: number, y: number, scale: number}} Shot its centre, and pixels for each point */

const GLIDE = 350; // milliseconds
const ORDINARY = 24; // points of most text in a picture
const MARGIN = 12; // pixels
const LEGIBLE = 16.5; // pixels for the smallest text of a step, at the usual font size

export class Camera {
  /** @param {SVGSVGElement} svg */
  constructor(svg) {
    const { x, y, width, height } = svg.viewBox.baseVal;
    this.svg = svg;
    this.picture = new DOMRect(x, y, width, height);
    this.shot = this.whole();
    this.frame = 0;
    this.jump(this.shot);
  }

  get size() {
    const { width, height } = this.svg.getBoundingClientRect();
    return { width: width || 1, height: height || 1 };
  }

  /** @returns {Shot} */
  whole() {
    const { picture, size } = this;
    const scale = Math.min(size.width / picture.width, size.height / picture.height, 1.5);
    return { x: picture.x + picture.width / 2, y: picture.y + picture.height / 2, scale };
  }

  /** The point of the picture at a place in the window. @param {number} x @param {number} y */
  pointAt(x, y) {
    return new DOMPoint(x, y).matrixTransform(this.svg.getScreenCTM()?.inverse());
  }

  /** @param {Element[]} parts */
  around(parts) {
    const boxes = parts.map((shown) => shown.getBoundingClientRect());
    const from = this.pointAt(
      Math.min(...boxes.map((b) => b.left)),
      Math.min(...boxes.map((b) => b.top)),
    );
    const to = this.pointAt(
      Math.max(...boxes.map((b) => b.right)),
      Math.max(...boxes.map((b) => b.bottom)),
    );
    return new DOMRect(from.x, from.y, to.x - from.x, to.y - from.y);
  }

  /**
   * The widest shot in which these parts are legible: with their boxes, if those fit too.
   * @param {Element[]} parts
   * @returns {Shot}
   */
  onto(parts) {
    const { picture, size } = this;
    const boxes = parts.map((shown) => shown.closest(".node") ?? shown);
    const texts = boxes.flatMap((box) => [...box.querySelectorAll("text")]);
    const smallest = Math.min(
      ORDINARY,
      ...texts.map((text) => Number(text.getAttribute("font-size"))),
    );
    const rem = parseFloat(getComputedStyle(document.documentElement).fontSize);
    const scale = (LEGIBLE * rem) / 16 / smallest;
    if (scale <= this.whole().scale) return this.whole();
    const [width, height] = [size.width, size.height].map(
      (length) => (length - 2 * MARGIN) / scale,
    );
    const own = this.around(parts.slice(0, 1));
    const row = this.around(boxes.slice(0, 1));
    const fromItsStart = new DOMRect(row.x, own.y, own.right - row.x, own.height); // with a row's name
    const areas = [this.around(boxes), row, fromItsStart, this.around(parts)];
    const area = areas.find((some) => some.width <= width && some.height <= height) ?? own;
    return {
      x: centreFor([area.left, area.right], [picture.left, picture.right], size.width / scale),
      y: centreFor([area.top, area.bottom], [picture.top, picture.bottom], size.height / scale),
      scale,
    };
  }

  /** @param {Shot} shot */
  jump(shot) {
    cancelAnimationFrame(this.frame);
    const [width, height] = [this.size.width / shot.scale, this.size.height / shot.scale];
    this.shot = shot;
    this.svg.setAttribute(
      "viewBox",
      `${shot.x - width / 2} ${shot.y - height / 2} ${width} ${height}`,
    );
  }

  /** @param {Shot} to */
  glide(to) {
    if (matchMedia("(prefers-reduced-motion: reduce)").matches) return this.jump(to);
    const from = this.shot;
    const start = performance.now();
    const move = () => {
      const share = Math.min((performance.now() - start) / GLIDE, 1);
      /** @param {keyof Shot} key */
      const between = (key) => from[key] + (to[key] - from[key]) * share * (2 - share);
      this.jump({ x: between("x"), y: between("y"), scale: between("scale") });
      if (share < 1) this.frame = requestAnimationFrame(move);
    };
    move();
  }

  /** @param {number} factor @param {{x: number, y: number}} fixed the point that stays in place */
  zoom(factor, fixed = this.shot) {
    const { x, y, scale } = this.shot;
    const wanted = Math.max(this.whole().scale / 2, Math.min(scale * factor, 8));
    const share = scale / wanted;
    this.jump({
      x: fixed.x + (x - fixed.x) * share,
      y: fixed.y + (y - fixed.y) * share,
      scale: wanted,
    });
  }

  /** Move the picture by so many pixels. @param {number} right @param {number} down */
  pan(right, down) {
    const { x, y, scale } = this.shot;
    this.jump({ x: x - right / scale, y: y - down / scale, scale });
  }
}

/**
 * Where to centre a view of some length, along one axis, so that it holds an area. It keeps to an
 * edge of the picture if it can, and so cuts less and moves less often.
 * @param {number[]} area @param {number[]} picture @param {number} seen
 */
function centreFor([from, to], [start, end], seen) {
  const room = seen / 20; // beside the area
  if (seen >= end - start) return (start + end) / 2;
  if (to + room <= start + seen) return start + seen / 2;
  return from - room >= end - seen ? end - seen / 2 : (from + to) / 2;
}
