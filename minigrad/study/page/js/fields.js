// The number fields of the inputs, and the nudges of a key or a drag.

import { byId, element, write } from "./data.js";
import { numberText, parsed, typedDigits } from "./format.js";

/** @import { Input } from "./data.js" */
/** @import { Entry, Run } from "./run.js" */

export const MOST_FIELDS = 256; // for one tensor
const OPEN_UP_TO = 12; // entries

/**
 * A number moved by some hundredths of its order of magnitude, and no messier than that.
 * @param {number} x @param {number} hundredths @param {boolean} isWhole
 */
export function nudged(x, hundredths, isWhole = false) {
  const from = Number.isFinite(x) ? x : 0;
  const size = Math.abs(from);
  const power = size > 1e-3 && size < 1 ? 0 : Math.floor(Math.log10(size || 1));
  const unit = isWhole ? 1 : 10 ** (power - 2);
  const moved = from / unit + (isWhole ? hundredths / 10 : hundredths);
  return Number((Math.round(moved) * unit).toPrecision(12));
}

/**
 * Make a text field take numbers. ↑ and ↓ nudge it, and what is no number is marked and not used.
 * @param {HTMLInputElement} field
 * @param {(x: number) => string} take uses the number, or says what is wrong with it
 * @param {(complaint: string) => void} complain
 */
export function takeNumbers(field, take, complain, isWhole = false) {
  Object.assign(field, { autocomplete: "off", spellcheck: false });
  const read = () => {
    const x = parsed(field.value);
    const hint = field.value.includes(",") ? ": write a point, as in 1.5" : "";
    const complaint = x === null ? `“${field.value}” is not a number${hint}.` : take(x);
    field.ariaInvalid = String(complaint !== "");
    complain(complaint);
  };
  field.addEventListener("input", read);
  field.addEventListener("keydown", (event) => {
    const direction = { ArrowUp: 1, ArrowDown: -1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    field.value = numberText(nudged(parsed(field.value) ?? 0, 10 * direction, isWhole), 12);
    read();
  });
}

export class Fields {
  /** @param {Run} run @param {(entry: Entry, x: number) => void} set */
  constructor(run, set) {
    this.run = run;
    this.set = set;
    /** @type {Map<Entry, HTMLInputElement>} */
    this.fields = new Map();
    const byKind = run.live.inputs.toSorted(
      (a, b) => +(a.shape.length > 0) - +(b.shape.length > 0),
    );
    byId("fields").append(...byKind.map((input) => this.group(input)));
  }

  /** @param {Input} input */
  group({ name, shape, start, values }) {
    if (values.length > MOST_FIELDS) {
      return element(
        "p",
        {},
        `${name} has ${values.length.toLocaleString("en")} entries: too many for fields.`,
      );
    }
    const fields = this.run.entries
      .slice(start, start + values.length)
      .map((entry) => this.field(entry));
    if (!shape.length) return element("label", {}, `${name} `, ...fields);
    const grid = element("div", {}, ...fields);
    grid.style.gridTemplateColumns = `repeat(${shape.at(-1)}, auto)`;
    const summary = element("summary", {}, `${name} (${shape.join(" × ")})`);
    return element("details", { open: values.length <= OPEN_UP_TO }, summary, grid);
  }

  /** @param {Entry} entry */
  field(entry) {
    const field = element("input", { ariaLabel: entry.name, title: entry.name });
    /** @param {number} x */
    const take = (x) => {
      if (entry.input.dtype === "bool" && x !== 0 && x !== 1) return `${entry.name} is 0 or 1.`;
      if (entry.isWhole && !Number.isSafeInteger(x)) return `${entry.name} is a whole number.`;
      this.set(entry, x);
      return "";
    };
    takeNumbers(field, take, (complaint) => write(byId("mistyped"), complaint), entry.isWhole);
    field.addEventListener("blur", () => this.refresh());
    this.fields.set(entry, field);
    return field;
  }

  /** @param {boolean} isTyping whether to leave the field that has the focus as it is */
  refresh(isTyping = false) {
    for (const [entry, field] of this.fields) {
      if (isTyping && field === document.activeElement) continue;
      const x = this.run.inputs[entry.at];
      const text = numberText(x, typedDigits(x, entry.cast));
      if (field.value !== text) field.value = text;
      field.ariaInvalid = null;
    }
    if (!isTyping) write(byId("mistyped"), "");
  }
}
