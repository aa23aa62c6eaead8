// One scene in the page: its SVG, which of its parts have been revealed, and its live numbers.

import { Camera } from "./camera.js";
import { Cell } from "./cells.js";
import { byId, part } from "./data.js";
import { painterOf } from "./paints.js";

/** @import { Scene } from "./data.js" */
/** @import { Entry } from "./run.js" */
/** @import { Slots } from "./slots.js" */

/**
 * A pointer hits only what is painted, so lay a rectangle behind all of a part.
 * @param {Element} group @param {string} kind
 */
function makeTarget(group, kind) {
  const { x, y, width, height } = /** @type {SVGGraphicsElement} */ (group).getBBox();
  const target = document.createElementNS(group.namespaceURI, "rect");
  for (const [name, value] of Object.entries({ x, y, width, height, class: "target" })) {
    target.setAttribute(name, String(value));
  }
  group.prepend(target);
  group.classList.add(kind);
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
    /** @type {Map<Element, Entry>} */
    this.handles = new Map();
    this.cells = slots ? this.cellsOf(slots) : [];
    this.painters = scene.paints.map(painterOf);
  }

  nameBoxes() {
    for (const [key, { name, note, opens }] of Object.entries(this.scene.boxes)) {
      const box = part(key);
      box?.setAttribute("aria-label", name);
      box?.setAttribute("role", note === null && opens === null ? "group" : "button");
      if (note === null && opens === null) continue;
      if (box) makeTarget(box, "clickable");
      box?.setAttribute("tabindex", "0");
      if (opens !== null) box?.setAttribute("aria-expanded", "false");
    }
  }

  /** @param {Slots} slots */
  cellsOf(slots) {
    const { entries, live } = slots.run;
    const texts = [...this.svg.querySelectorAll("text")];
    const widest = 0.96 * this.camera.picture.width;
    const cells = texts
      .filter((text) => text.textContent?.includes(live.marker))
      .map((text) => new Cell(text, slots, widest));
    const byPlace = new Map(entries.map((entry) => [entry.place, entry]));
    for (const { text, template } of cells) {
      const [slot] = slots.within(template);
      const group = text.closest("g[id]");
      const entry = slot?.kind === "number" && byPlace.get(slot.place);
      if (entry && group && /-value(-\d+)?$/.test(group.id)) this.handles.set(group, entry);
    }
    for (const group of this.handles.keys()) makeTarget(group, "draggable");
    return cells;
  }

  refresh() {
    if (!this.slots) return;
    const { numbers, isValid } = this.slots.run;
    this.svg.classList.toggle("invalid", !isValid);
    for (const cell of this.cells) cell.refresh();
    for (const paint of this.painters) paint(numbers);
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
    const keys = ["grad", "entries", "value"].map((suffix) => `${key}-${suffix}`);
    return this.scene.steps.findLastIndex(({ reveals }) =>
      keys.some((own) => reveals.includes(own)),
    );
  }
}
