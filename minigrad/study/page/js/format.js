// Numbers as text and back. `numberText` gives what `number` in maths/text.py gives.

import { rint } from "./ufuncs.js";

/** @import { Brackets } from "./data.js" */

export const ALL_DIGITS = 17; // which tell any two floats apart

/**
 * Like `toExponential`, but an exact half goes to the even digit, as it does in Python.
 * @param {number} size @param {number} digits
 */
function exponential(size, digits) {
  const [longer, exponent] = size.toExponential(digits).split("e");
  const isTie =
    /[02468]\.?5$/.test(longer) && size.toExponential(100).startsWith(longer.padEnd(102, "0"));
  return isTie ? `${longer.slice(0, -1)}e${exponent}` : size.toExponential(digits - 1);
}

/** @param {number} size a finite one, not below 0 @param {number} digits */
function decimal(size, digits) {
  if (size > 10 ** digits - 1 && size < 1e7) return String(rint(size));
  const inFull = digits >= ALL_DIGITS;
  const [mantissa, power] = (inFull ? size.toExponential() : exponential(size, digits)).split("e");
  const exponent = Number(power);
  const figures = mantissa.replace(".", "").replace(/(?<=.)0+$/, "");
  /** @param {string} text @param {number} at */
  const pointed = (text, at) =>
    text.length > at ? `${text.slice(0, at)}.${text.slice(at)}` : text;
  if (exponent < -4 || exponent >= (inFull ? 16 : digits))
    return `${pointed(figures, 1)}e${exponent}`;
  if (exponent < 0) return pointed("0".repeat(-exponent) + figures, 1);
  return pointed(figures.padEnd(exponent + 1, "0"), exponent + 1);
}

/** @param {number} x @param {number} digits significant ones */
export function numberText(x, digits = 4) {
  if (Number.isNaN(x)) return "NaN";
  const size = Number.isFinite(x) ? decimal(Math.abs(x), digits) : "∞";
  return x < 0 ? `−${size}` : size;
}

/** The number that `numberText` shows. @param {number} x @param {number} digits */
export function rounded(x, digits) {
  return Number.isFinite(x) && x !== 0 ? Math.sign(x) * Number(decimal(Math.abs(x), digits)) : x;
}

/**
 * A number within a formula: 2·(−3), and also (1e-9)² where it is "compound".
 * @param {number} x @param {number} digits @param {Brackets} brackets
 */
export function termText(x, digits, brackets) {
  const text = numberText(x, digits);
  const isEnclosed =
    (brackets !== "never" && x < 0) || (brackets === "compound" && text.includes("e"));
  return isEnclosed ? `(${text})` : text;
}

/**
 * The digits of a number that someone typed, or six for one that was computed.
 * @param {number} x @param {(x: number) => number} cast to its dtype
 */
export function typedDigits(x, cast = (same) => same) {
  for (let digits = 6; digits <= 12; digits++) {
    if (cast(rounded(x, digits)) === x) return digits;
  }
  return 6;
}

/** The number that was typed, or null if it is none. @param {string} text */
export function parsed(text) {
  const plain = text.trim().replace(/[−–]/g, "-").toLowerCase();
  if (plain === "nan") return NaN;
  if (/^[+-]?(∞|inf|infinity)$/.test(plain)) return plain.startsWith("-") ? -Infinity : Infinity;
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/.test(plain) ? Number(plain) : null;
}
