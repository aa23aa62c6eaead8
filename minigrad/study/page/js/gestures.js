// What a mouse, a finger or two, and the wheel do to the picture.

/** @import { Camera } from "./camera.js" */
/** @typedef {((pixels: number) => void) | null} Drag */

const SLACK = 4; // pixels that a click may move

export const IS_FRAMED = window !== window.top;

/**
 * @param {HTMLElement} area
 * @param {() => Camera} camera
 * @param {(target: Element) => void} click
 * @param {(target: Element) => Drag} grab
 *   what a sideways drag from here changes, if it is not to pan
 */
export function listenForGestures(area, camera, click, grab) {
  /** @type {Map<number, PointerEvent>} */
  const fingers = new Map();
  /** @type {{target: Element, x: number, y: number, hasMoved: boolean, drag: Drag} | null} */
  let press = null;

  area.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    const target = /** @type {Element} */ (event.target);
    fingers.set(event.pointerId, event);
    press =
      fingers.size > 1 ? null : { target, x: event.x, y: event.y, hasMoved: false, drag: null };
    area.setPointerCapture(event.pointerId);
  });

  area.addEventListener("pointermove", (event) => {
    const before = fingers.get(event.pointerId);
    if (!before) return;
    if (press && !press.hasMoved) {
      if (Math.hypot(event.x - press.x, event.y - press.y) <= SLACK) return;
      press.hasMoved = true;
      press.drag = grab(press.target);
    }
    fingers.set(event.pointerId, event);
    if (press?.drag) return press.drag(event.x - press.x);
    const other = [...fingers.values()].find((finger) => finger !== event);
    const share = 1 / fingers.size; // the point between two fingers moves half as far
    camera().pan((event.x - before.x) * share, (event.y - before.y) * share);
    if (!other) return;
    /** @param {PointerEvent} finger */
    const apart = (finger) => Math.hypot(finger.x - other.x, finger.y - other.y) || 1;
    const middle = camera().pointAt((event.x + other.x) / 2, (event.y + other.y) / 2);
    camera().zoom(apart(event) / apart(before), middle);
  });

  for (const type of /** @type {const} */ (["pointerup", "pointercancel"])) {
    area.addEventListener(type, (event) => {
      if (type === "pointerup" && press && !press.hasMoved) click(press.target);
      fingers.delete(event.pointerId);
      press = null;
    });
  }

  // A trackpad's pinch arrives as a wheel with Ctrl.
  area.addEventListener(
    "wheel",
    (event) => {
      if (IS_FRAMED && !event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      camera().zoom(Math.exp(-event.deltaY / 400), camera().pointAt(event.x, event.y));
    },
    { passive: false },
  );
}
