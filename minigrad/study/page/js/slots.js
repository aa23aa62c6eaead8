// Fills the numbers of a run into the texts that Python wrote with slots in their place.

import { enoughDigits } from "./digits.js";
import { termText } from "./format.js";
import { Machine } from "./machine.js";

/** @import { Slot } from "./data.js" */
/** @import { Run } from "./run.js" */

const UNKNOWN = "?";

export class Slots {
  /** @param {Run} run */
  constructor(run) {
    const { marker, calculators } = run.live;
    this.run = run;
    this.pattern = new RegExp(`${marker}(\\d*)(${marker}?)`, "gu");
    this.calculators = calculators.map((program) => new Machine(program));
    /** @type {Map<number, number[]>} */
    this.digits = new Map();
  }

  /** To be called when the run has new numbers. */
  forget() {
    this.digits.clear();
  }

  /** The slots in a text. @param {string} text */
  within(text) {
    return [...text.matchAll(this.pattern)].map((found) => this.run.live.slots[Number(found[1])]);
  }

  /** @param {string} text @returns {string} */
  filled(text) {
    return text.replace(this.pattern, (_, index, closed) => {
      return closed ? this.content(this.run.live.slots[Number(index)]) : ""; // else it was cut short
    });
  }

  /** @param {Slot} slot */
  content(slot) {
    const { numbers, isValid, live } = this.run;
    if (slot.kind === "choice") {
      const met = slot.cases.find(([place]) => numbers[place] !== 0);
      return isValid ? this.filled(met ? met[1] : slot.otherwise) : "";
    }
    if (slot.kind === "paragraph") {
      return [...new Set(slot.sentences.map((text) => this.filled(text)))]
        .filter(Boolean)
        .join(" ");
    }
    if (!isValid) return UNKNOWN;
    if (slot.kind === "number") return termText(numbers[slot.place], slot.digits, slot.brackets);
    const x = numbers[live.equations[slot.equation].places[slot.index]];
    return termText(x, this.digitsOf(slot.equation)[slot.index], slot.brackets);
  }

  /** @param {number} index of an equation */
  digitsOf(index) {
    const { run } = this;
    const equation = run.live.equations[index];
    if (equation.program === null) return equation.least;
    const calculator = this.calculators[equation.program];
    /** @param {number[]} numbers */
    const compute = (numbers) => (calculator.run(numbers) ? calculator.results : []);
    const digits =
      this.digits.get(index) ??
      enoughDigits(compute, run.at(equation.places), run.at(equation.results), equation);
    this.digits.set(index, digits);
    return digits;
  }
}
