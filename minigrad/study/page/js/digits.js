// How many digits an equation needs to hold as it is printed. maths/digits.py does the same.

import { ALL_DIGITS, numberText, rounded } from "./format.js";

/**
 * The digits of each number, such that `compute` of the rounded numbers gives the results.
 * All get more until it does. Then, unless they are to be `alike`, what is spare is taken back.
 * @param {(numbers: number[]) => ArrayLike<number>} compute
 * @param {number[]} numbers
 * @param {number[]} results
 * @param {{least: number[], digits: number, noise: number, alike: boolean}} precision
 */
export function enoughDigits(compute, numbers, results, { least, digits, noise, alike }) {
  const shown = results.map((x) => rounded(x, digits));
  const tolerance = Math.max(10 ** (1 - digits), noise);
  /** @param {number[]} each */
  const holds = (each) => {
    const found = compute(numbers.map((x, i) => rounded(x, each[i])));
    return shown.every((x, i) => {
      return Number.isFinite(x)
        ? Math.abs(found[i] - x) <= tolerance * Math.abs(x)
        : Object.is(found[i], x);
    });
  };
  if (holds(least)) return least;
  for (let more = digits + 1; more <= ALL_DIGITS; more++) {
    let enough = least.map((own) => Math.max(own, more));
    if (!holds(enough)) continue;
    for (const x of alike ? [] : new Set(numbers)) {
      const fewer = enough.map((own, i) => (numbers[i] === x ? least[i] : own));
      if (holds(fewer)) enough = fewer;
    }
    return enough;
  }
  return least; // rounding is not the cause, as with the convention that 0·∞ is 0
}

/**
 * `digits`, or more if it takes more to show that a weight has changed.
 * @param {number} before @param {number} after @param {number} digits
 */
export function digitsToTell(before, after, digits) {
  /** @param {number} some */
  const differs = (some) => numberText(before, some) !== numberText(after, some);
  if (differs(digits)) return digits;
  // One digit more than the first that differs, and one at which they still do
  for (let more = digits + 1; more < ALL_DIGITS; more++) {
    if (differs(more - 1) && differs(more)) return more;
  }
  return digits;
}
