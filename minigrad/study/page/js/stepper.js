// Steps through the passes, opens folds and chain rules, and keeps the step in view.

import { byId, element, fieldById, PAGE, part, write } from "./data.js";
import { isAlarm, spelledOut, writeLines } from "./lines.js";
import { Picture } from "./picture.js";

/** @import { Slots } from "./slots.js" */

const PAUSE = 1500; // milliseconds for each step while playing
const INVALID =
  "⚠ No number can be shown for these inputs. An op refuses them, as it does a label that is out " +
  "of range, or they are a special case that only Python works out, such as a std of 0.";

export class Stepper {
  /** @param {Slots | null} slots @param {() => void} onStep */
  constructor(slots, onStep) {
    this.slots = slots;
    this.onStep = onStep;
    this.picture = new Picture(PAGE.scenes[0], slots);
    this.at = 0;
    /** The folds that are open, outermost first: each one's box, and the step around it. */
    this.folds = /** @type {{key: string, at: number, scene: number}[]} */ ([]);
    this.scene = 0;
    /** The open chain rule, and the step before which it would give the answer away. */
    this.note = /** @type {{index: number, step: number} | null} */ (null);
    this.isFitted = false;
    this.timer = 0;
  }

  get last() {
    return this.picture.scene.steps.length - 1;
  }

  /** The step of the outermost scene. */
  get outerStep() {
    return this.folds[0]?.at ?? this.at;
  }

  /** @param {number} index */
  show(index) {
    this.at = Math.max(0, Math.min(this.last, index));
    const { phase, heading } = this.picture.scene.steps[this.at];
    this.picture.reveal(this.at);
    write(byId("phase"), `${phase} pass`);
    byId("phase").className = phase;
    write(byId("heading"), heading);
    write(byId("count"), `${this.at + 1} / ${this.last + 1}`);
    Object.assign(fieldById("slider"), { max: String(this.last), value: String(this.at) });
    for (const id of ["first", "back"]) byId(id).ariaDisabled = String(this.at === 0);
    for (const id of ["last", "next"]) byId(id).ariaDisabled = String(this.at === this.last);
    byId("spoken").ariaLive = "polite";
    byId("side").scrollTop = 0;
    if (this.at === this.last) this.pause();
    this.refresh();
    this.picture.camera.glide(this.shot());
    this.onStep();
  }

  /** A step that the reader asked for. @param {number} index */
  go(index) {
    this.pause();
    this.choose(null);
    this.show(index);
  }

  shot() {
    const { camera } = this.picture;
    const parts = this.picture.subjectsOf(this.at);
    return this.isFitted || !parts.length ? camera.whole() : camera.onto(parts);
  }

  /** @param {boolean} isFitted whether to keep the whole picture in view, or to follow the steps */
  fit(isFitted) {
    this.isFitted = isFitted;
    byId("fit").ariaPressed = String(isFitted);
    this.picture.camera.glide(this.shot());
  }

  /** Write the numbers as they are now. */
  refresh() {
    const { steps } = this.picture.scene;
    this.picture.refresh();
    writeLines(byId("lines"), spelledOut(steps[this.at].lines, this.slots));
    this.writeNote();
    // A step's cause, if it has one, is its last line.
    const mayAlarm = !this.slots?.run.isFinite;
    const past = mayAlarm ? steps.slice(0, this.at + 1) : [];
    const causes = past.map(({ lines }) => spelledOut(lines.slice(-1), this.slots).find(isAlarm));
    const first = causes.findIndex(Boolean);
    this.picture.blame(first < 0 ? [] : [first]);
    const earlier = first < this.at ? (causes[first] ?? "") : "";
    const alarms = [
      this.slots?.run.isValid === false ? INVALID : earlier,
      ...(this.slots?.run.warnings ?? []),
    ];
    write(byId("alarm"), alarms.filter(Boolean).join("\n"));
  }

  pause() {
    clearInterval(this.timer);
    this.timer = 0;
    write(byId("play"), "Play");
  }

  play() {
    if (this.timer) return this.pause();
    this.go(this.at === this.last ? 0 : this.at + 1);
    if (this.at === this.last) return;
    this.timer = setInterval(() => this.show(this.at + 1), PAUSE);
    write(byId("play"), "Pause");
  }

  // Boxes

  /** @param {string | undefined} key of the box that was clicked, if any */
  activate(key) {
    const box = this.picture.scene.boxes[key ?? ""];
    if (key && box && box.opens !== null) this.open(key);
    else this.choose(key && box ? key : null);
  }

  /** Show a box's chain rule, or none. @param {string | null} key */
  choose(key) {
    this.picture.svg.querySelector(".chosen")?.classList.remove("chosen");
    const index = key === null ? null : this.picture.scene.boxes[key].note;
    if (key !== null) part(key)?.classList.add("chosen");
    this.showNote(index, key === null ? 0 : this.picture.stepOf(key));
  }

  /** @param {number | null} index @param {number} step */
  showNote(index, step) {
    this.note = index === null ? null : { index, step };
    byId("note").hidden = index === null;
    byId("side").scrollTop = 0;
    if (index === null) return;
    /** @param {string} textContent @param {() => void} action */
    const button = (textContent, action) =>
      element("button", {
        textContent,
        onclick() {
          action();
          byId("close").focus({ preventScroll: true }); // this button is gone
        },
      });
    const links = PAGE.notes[index].links.map(([name, to]) =>
      button(name, () => this.showNote(to, this.stepOfNote(to))),
    );
    const forward = button(`Go to step ${step + 1}`, () => {
      this.show(step);
      this.showNote(index, step);
    });
    byId("links").replaceChildren(
      ...(step > this.at ? [forward] : links.length ? ["See also: ", ...links] : []),
    );
    this.writeNote();
  }

  /** What has no box of its own is known once the passes are over. @param {number} index */
  stepOfNote(index) {
    const { boxes } = this.picture.scene;
    const key = Object.keys(boxes).find((own) => boxes[own].note === index);
    return key ? this.picture.stepOf(key) : this.last;
  }

  writeNote() {
    if (!this.note) return;
    const { heading, lines } = PAGE.notes[this.note.index];
    const isEarly = this.note.step > this.at;
    write(byId("subject"), heading);
    writeLines(
      byId("chain"),
      isEarly ? ["The steps have not come this far yet."] : spelledOut(lines, this.slots),
    );
  }

  // Folds

  /** @param {string} key */
  open(key) {
    const opens = this.picture.scene.boxes[key]?.opens;
    if (typeof opens !== "number") return;
    // The inside is shown as far as the box has come: not at all, forward, or all the way back.
    const { steps } = this.picture.scene;
    const own = this.picture.stepOf(key);
    const isOver =
      this.at === this.last || (own >= 0 && this.at >= Math.max(own, this.lastStepFrom(key)));
    const isComputed = steps
      .slice(0, this.at + 1)
      .some(({ reveals }) => reveals.includes(`${key}-value`));
    const inside = PAGE.scenes[opens].steps;
    const forward = inside.findLastIndex(({ phase }) => phase === "forward");
    this.folds.push({ key, at: this.at, scene: this.scene });
    this.load(opens, isOver ? inside.length - 1 : isComputed ? forward : 0);
    byId("leave").focus();
  }

  /** The step at which the gradient has passed through a box. @param {string} key */
  lastStepFrom(key) {
    return this.picture.scene.steps.findLastIndex(({ reveals }) => reveals.includes(`${key}-more`));
  }

  close() {
    const fold = this.folds.pop();
    if (!fold) return;
    this.load(fold.scene, fold.at);
    part(fold.key)?.focus({ preventScroll: true });
  }

  /** @param {number} scene @param {number} at */
  load(scene, at) {
    this.scene = scene;
    this.picture = new Picture(PAGE.scenes[scene], this.slots);
    byId("leave").hidden = !this.folds.length;
    this.go(at);
    if (this.folds.length) this.picture.camera.jump(this.picture.camera.whole());
  }
}
