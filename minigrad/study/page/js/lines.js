// Lines of arithmetic beside the picture.

import { element } from "./data.js";

/** @import { Slots } from "./slots.js" */

/**
 * Lines as they read now. One that a slot has left empty is dropped, and so is a repeat.
 * @param {string[]} lines @param {Slots | null} slots
 */
export function spelledOut(lines, slots) {
  const filled = lines.map((line) => (slots?.filled(line) ?? line).replace(/( = \S+)\1$/, "$1"));
  const said = filled.filter((line, i) => line !== "" || lines[i] === "");
  return said.filter((line, i) => line !== said[i - 1]);
}

/** @param {HTMLElement} target @param {string[]} lines */
export function writeLines(target, lines) {
  while (target.children.length > lines.length) target.lastElementChild?.remove();
  lines.forEach((line, i) => {
    const row = target.children[i] ?? target.appendChild(element("div"));
    if (row.textContent === line) return;
    // A browser would break 5e-7 after its hyphen.
    const pieces = line.split(/(\de-\d)/);
    row.replaceChildren(...pieces.map((piece, k) => (k % 2 ? element("span", {}, piece) : piece)));
    row.classList.toggle("fault", isAlarm(line));
  });
}

/** Whether it names the cause of an infinity or NaN. @param {string} line */
export const isAlarm = (line) => line.startsWith("⚠ An infinity");
