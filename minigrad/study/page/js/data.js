// What Python has written into the page, and the page's elements.

/**
 * A lowered program, as compiler/program/instructions.py describes it.
 * @typedef {{buffer: number, dtype: string, shape: number[], strides: number[], offset: number}} View
 * @typedef {{name: string, out: View, args: View[]}} Instruction
 * @typedef {{size: number, dtype: string, data: (number | string)[] | null}} Buffer
 * @typedef {{buffers: Buffer[], inputs: View[], instructions: Instruction[], outputs: View[],
 *   valid: View}} Program
 */

/**
 * All the numbers of one run lie in one array, each at its *place*. See places.py and slots.py.
 * @typedef {[number, number]} Span a run of places, from its start to its stop
 * @typedef {{kind: "output", place: number, size: number}
 *   | {kind: "changed", place: number}
 *   | {kind: "norm", place: number, of: Span[]}
 *   | {kind: "count", place: number, tests: [string, Span[]][]}
 *   | {kind: "origin", place: number, of: Span[], after: Span[]}
 *   | {kind: "excess", place: number, total: number, terms: number[][], noise: number}} Source
 * @typedef {{program: number | null, places: number[], least: number[], results: number[],
 *   digits: number, noise: number, alike: boolean}} Equation
 * @typedef {"never" | "signed" | "compound"} Brackets
 * @typedef {{kind: "number", place: number, digits: number, brackets: Brackets}
 *   | {kind: "term", equation: number, index: number, brackets: Brackets}
 *   | {kind: "paragraph", sentences: string[]}
 *   | {kind: "choice", cases: [number, string][], otherwise: string}} Slot
 */

/**
 * A leaf of the graph. Its entries begin at `start` among the inputs, and at `place` in a run.
 * @typedef {{name: string, shape: number[], dtype: string, values: (number | string)[],
 *   start: number, place: number, gradient: number | null, gradientName: string}} Input
 * @typedef {{program: Program, reads: number[], size: number, inputs: string[], outputs: string[],
 *   points: number[][], targets: number[][] | null, isScore: boolean}} Plane
 * @typedef {{marker: string, size: number, sources: Source[], slots: Slot[],
 *   equations: Equation[], calculators: Program[], program: Program, loss: Program,
 *   update: Program, inputs: Input[], chosen: number, rootName: string, root: number,
 *   digits: number, isRandom: boolean,
 *   warnings: {inputs: number[], text: string}[], plane: Plane | null}} Live
 */

/**
 * The parts of a picture that show numbers by a colour or a length. See paints.py.
 * @typedef {{kind: "grid" | "map", key: string, places: number[][], marks: number[][] | null,
 *   palette: string[]}} Shading
 * @typedef {{kind: "bars", keys: string[], places: number[], ticks: number[], width: number}} Bars
 * @typedef {{kind: "lines", keys: string[], places: number[], thickest: number}} Lines
 * @typedef {Shading | Bars | Lines} Paint
 */

/**
 * @typedef {{phase: string, heading: string, lines: string[], reveals: string[]}} Step
 * A box's note tells of the parts that are `noted`, so it waits until they are revealed.
 * @typedef {{name: string, note: number | null, noted: string[], opens: number | null}} Box
 * @typedef {{title: string, svg: string, steps: Step[], boxes: Record<string, Box>,
 *   paints: Paint[]}} Scene
 * @typedef {{heading: string, lines: string[], links: [string, number][]}} Note
 * @typedef {{scenes: Scene[], notes: Note[], colours: Record<string, string>,
 *   live: Live | null, whyNotLive: string | null, caveat: string}} Page
 */

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const fieldById = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * Writing the same text again would cost a layout, and a screen reader would repeat it.
 * @param {Element} target
 * @param {string} text
 */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * The part of the picture with this key. Graphviz puts "a_" before the id of a table's cell.
 * @param {string} key
 */
export function part(key) {
  const found = document.getElementById(key) ?? document.getElementById(`a_${key}`);
  return found instanceof SVGGraphicsElement ? found : null;
}

/** @type {Page} */
export const PAGE = JSON.parse(byId("data").textContent ?? "");
