// One scene in the page: its SVG, which of its parts have been revealed, and its live numbers.

import { Camera } from "./camera.js";
import { Cell } from "./cells.js";
import { byId, part } from "./data.js";
import { MOST_FIELDS } from "./fields.js";
import { cellAt, frameOf, painterOf } from "./paints.js";

/** @import { Scene } from "./data.js" */
/** @import { Entry } from "./run.js" */
/** @import { Slots } from "./slots.js" */

/**
 * An invisible rectangle for the pointer, which otherwise hits only what is painted.
 * @param {DOMRect} area
 */
function targetOver({ x, y, width, height }) {
  const target = document.createElementNS("http://www.w3.org/2000/svg", "rect");
  for (const [name, value] of Object.entries({ x, y, width, height, class: "target" })) {
    target.setAttribute(name, String(value));
  }
  return target;
}

export class Picture {
  /** @param {Scene} scene @param {Slots | null} slots */
  constructor(scene, slots) {
    const drawn = new DOMParser().parseFromString(scene.svg, "image/svg+xml").documentElement;
    for (const name of ["width", "height", "style"]) drawn.removeAttribute(name);
    byId("graph").replaceChildren(drawn);
    this.svg = /** @type {SVGSVGElement} */ (byId("graph").querySelector("svg"));
    this.scene = scene;
    this.slots = slots;
    this.camera = new Camera(this.svg);
    /** The parts that each step reveals. */
    this.parts = scene.steps.map((step) => step.reveals.flatMap((key) => part(key) ?? []));
    for (const shown of this.parts.flat()) {
      shown.classList.toggle("aside", /(meaning|convention|note|more)$/.test(shown.id));
      shown.classList.toggle("bar", shown.id.endsWith("-bar"));
      shown.classList.toggle("shaded", shown.querySelectorAll("polygon").length > 2);
    }
    for (const paint of scene.paints) {
      if ("key" in paint) part(paint.key)?.classList.add("shaded");
    }
    this.nameBoxes();
    /** What a drag from each draggable part changes. @type {Map<Element, Entry>} */
    this.handles = new Map();
    this.cells = slots ? this.cellsOf(slots) : [];
    if (slots) this.addHandles(slots);
    this.painters = scene.paints.map(painterOf);
  }

  nameBoxes() {
    for (const [key, { name, note, opens }] of Object.entries(this.scene.boxes)) {
      const box = part(key);
      box?.setAttribute("aria-label", name);
      box?.setAttribute("role", note === null && opens === null ? "group" : "button");
      if (note === null && opens === null) continue;
      box?.prepend(targetOver(box.getBBox()));
      box?.classList.add("clickable");
      box?.setAttribute("tabindex", "0");
      if (opens !== null) box?.setAttribute("aria-expanded", "false");
    }
  }

  /** @param {Slots} slots */
  cellsOf(slots) {
    const texts = [...this.svg.querySelectorAll("text")];
    const slotted = texts.filter((text) => text.textContent?.includes(slots.run.live.marker));
    return slotted.map((text) => new Cell(text, slots, 0.96 * this.camera.picture.width));
  }

  /** Let each input be dragged by its number, or by its cell in a heat map. @param {Slots} slots */
  addHandles(slots) {
    const small = slots.run.entries.filter(({ input }) => input.values.length <= MOST_FIELDS);
    const byPlace = new Map(small.map((entry) => [entry.place, entry]));
    for (const { text, template } of this.cells) {
      const [slot] = slots.within(template);
      const group = text.closest("g");
      const entry = slot?.kind === "number" && byPlace.get(slot.place);
      if (!entry || !group || !/-value(-\d+)?$/.test(group.id)) continue;
      group.prepend(targetOver(group.getBBox()));
      this.handles.set(group, entry);
    }
    for (const paint of this.scene.paints) {
      const frame = paint.kind === "map" && paint.key.endsWith("-value") && frameOf(paint);
      if (!frame) continue;
      const area = frame.getBBox();
      for (const [i, place] of paint.places.flat().entries()) {
        const entry = byPlace.get(place);
        if (!entry) continue;
        const target = targetOver(cellAt(area, paint, i));
        frame.after(target);
        this.handles.set(target, entry);
      }
    }
    for (const handle of this.handles.keys()) handle.classList.add("draggable");
  }

  refresh() {
    if (this.slots) {
      const { numbers, isValid } = this.slots.run;
      this.svg.classList.toggle("invalid", !isValid);
      for (const cell of this.cells) cell.refresh();
      for (const paint of this.painters) paint(numbers);
    }
    this.describeFocus();
  }

  /** Tell a screen reader what the box that has the focus shows so far. */
  describeFocus() {
    const box = document.activeElement;
    if (!box?.matches(".clickable")) return;
    const shown = [...box.querySelectorAll("g[id] text")].filter((text) => {
      return text.closest("g[id]") !== box && !text.closest(".waiting");
    });
    box.setAttribute("aria-description", shown.map((text) => text.textContent?.trim()).join(", "));
  }

  /** Show all up to a step, and nothing after it. @param {number} at */
  reveal(at) {
    for (const [i, parts] of this.parts.entries()) {
      for (const shown of parts) {
        shown.classList.toggle("waiting", i > at);
        shown.classList.toggle("active", i === at);
      }
    }
  }

  /** Outline the boxes of these steps, and no others. @param {number[]} steps */
  blame(steps) {
    const blamed = steps.map((at) => this.subjectsOf(at)[0]?.closest(".node"));
    for (const box of this.svg.querySelectorAll(".faulty")) box.classList.remove("faulty");
    for (const box of blamed) box?.classList.add("faulty");
  }

  /** The parts to look at in a step. @param {number} at */
  subjectsOf(at) {
    const written = this.parts[at].filter((shown) => !shown.matches(".edge, .aside"));
    return written.length ? written : this.parts[at];
  }

  /** The step that works out a box's derivative, or else its value. @param {string} key */
  stepOf(key) {
    const keys = this.scene.boxes[key].noted;
    return this.scene.steps.findLastIndex(({ reveals }) =>
      keys.some((own) => reveals.includes(own)),
    );
  }
}
