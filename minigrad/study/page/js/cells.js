// The texts of a picture that hold slots. Each keeps its place, whatever it comes to say.

import { write } from "./data.js";

/** @import { Slots } from "./slots.js" */

const PADDING = 8; // points beside a text that it may grow into
const ruler = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d")
);

export class Cell {
  /** @param {SVGTextElement} text @param {Slots} slots @param {number} widest of the picture */
  constructor(text, slots, widest) {
    const weight = text.getAttribute("font-weight") ?? "";
    this.text = text;
    this.slots = slots;
    this.template = text.textContent ?? "";
    this.font = `${weight} ${text.getAttribute("font-size")}px ${text.getAttribute("font-family")}`;
    const width = this.widthOf(this.template);
    const behind =
      text.parentElement?.localName === "a" ? text.parentElement.querySelector("polygon") : null;
    const isSentence =
      !text.closest(".node") &&
      slots.within(this.template).some(({ kind }) => kind === "choice" || kind === "paragraph");
    this.room = isSentence
      ? widest
      : Math.max(width + PADDING, (behind?.getBBox().width ?? 0) - PADDING);
    // Graphviz anchors each text at its start. One that is padded on one side is set to that side.
    if (text.getAttribute("text-anchor") === "start" && !/^\s\s/.test(this.template)) {
      const isRight = /\s\s$/.test(this.template);
      text.setAttribute(
        "x",
        String(Number(text.getAttribute("x")) + (isRight ? width : width / 2)),
      );
      text.setAttribute("text-anchor", isRight ? "end" : "middle");
    }
  }

  /** Measured apart from the page, whose layout would have to be redone. @param {string} words */
  widthOf(words) {
    ruler.font = this.font;
    return ruler.measureText(words).width;
  }

  refresh() {
    const words = this.slots.filled(this.template);
    if (words === this.text.textContent) return;
    write(this.text, words);
    if (this.widthOf(words) > this.room) {
      this.text.setAttribute("textLength", String(this.room));
      this.text.setAttribute("lengthAdjust", "spacingAndGlyphs");
    } else {
      this.text.removeAttribute("textLength");
    }
  }
}
