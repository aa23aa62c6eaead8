// Puts the page together, and gives the buttons and keys their jobs.

import { followAddress, keepAddress } from "./address.js";
import { byId, fieldById, PAGE, write } from "./data.js";
import { IS_FRAMED, listenForGestures } from "./gestures.js";
import { Lab } from "./lab.js";
import { Run } from "./run.js";
import { Slots } from "./slots.js";
import { Stepper } from "./stepper.js";

document.body.classList.toggle("live", PAGE.live !== null);
document.body.classList.toggle("framed", IS_FRAMED);

const slots = PAGE.live && new Slots(new Run(PAGE.live));
const stepper = new Stepper(slots, () => {
  byId("updated").hidden = true;
  lab?.plot();
  keepAddress(stepper, lab);
});
/** @type {Lab | null} */
const lab = slots && new Lab(slots, stepper, () => keepAddress(stepper, lab));
const camera = () => stepper.picture.camera;

/** @param {boolean} isOpen */
function showLab(isOpen) {
  byId("lab").hidden = !isOpen;
  byId("toggle").ariaExpanded = String(isOpen);
  lab?.plot();
}

function start() {
  const unused = followAddress(stepper, lab);
  const remarks = [
    PAGE.whyNotLive &&
      `This page steps, but its inputs cannot be changed, because ${PAGE.whyNotLive}.`,
    unused.length && `The address has numbers for ${unused.join(", ")} that do not fit this page.`,
    PAGE.caveat,
    PAGE.live?.isRandom && "Random draws stay as they were.",
  ];
  write(byId("status"), remarks.filter(Boolean).join(" "));
}

/** @type {Record<string, () => void>} */
const BUTTONS = {
  first: () => stepper.go(0),
  back: () => stepper.go(stepper.at - 1),
  play: () => stepper.play(),
  next: () => stepper.go(stepper.at + 1),
  last: () => stepper.go(stepper.last),
  in: () => camera().zoom(1.3),
  out: () => camera().zoom(1 / 1.3),
  fit: () => stepper.fit(!stepper.isFitted),
  leave: () => stepper.close(),
  close: () => {
    const chosen = stepper.picture.svg.querySelector(".chosen");
    stepper.choose(null);
    if (chosen instanceof SVGElement) chosen.focus({ preventScroll: true });
  },
  toggle: () => showLab(byId("lab").hidden !== false),
  update: () => lab?.update(),
  train: () => lab?.train(),
  reset: () => lab?.reset(),
};
for (const [id, action] of Object.entries(BUTTONS)) byId(id).addEventListener("click", action);
byId("slider").addEventListener("input", () => stepper.go(fieldById("slider").valueAsNumber));

/** @type {Record<string, () => void>} */
const KEYS = {
  Home: BUTTONS.first,
  End: BUTTONS.last,
  ArrowLeft: BUTTONS.back,
  ArrowRight: BUTTONS.next,
  PageUp: BUTTONS.back, // what a presenter's clicker sends
  PageDown: BUTTONS.next,
  " ": BUTTONS.play,
  "+": BUTTONS.in,
  "=": BUTTONS.in,
  "-": BUTTONS.out,
  0: BUTTONS.fit,
  Escape: () => (stepper.note ? BUTTONS.close() : BUTTONS.leave()),
};

document.addEventListener("keydown", (event) => {
  const { key } = event;
  const target = /** @type {Element} */ (event.target);
  const isPress = key === " " || key === "Enter";
  const isOwn =
    target.matches("select, input:not([type=range])") ||
    (isPress && target.matches("button, summary"));
  if (isOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  const action =
    isPress && target.matches(".clickable") ? () => stepper.activate(target.id) : KEYS[key];
  if (!action) return;
  event.preventDefault();
  action();
});

listenForGestures(
  byId("graph"),
  camera,
  (target) => stepper.activate(target.closest(".clickable")?.id),
  (target) => {
    const entry = stepper.picture.handles.get(target.closest(".draggable") ?? target);
    return entry && lab ? lab.dragging(entry) : null;
  },
);

// The Tab key may come to a box that is out of view.
byId("graph").addEventListener("focusin", ({ target }) => {
  stepper.picture.describeFocus();
  if (target instanceof Element && target.matches(":focus-visible"))
    camera().glide(camera().onto([target]));
});

showLab(matchMedia("(min-height: 30rem)").matches);
start();
new ResizeObserver(() => {
  camera().jump(stepper.shot());
  lab?.plot();
}).observe(byId("graph"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => lab?.plot());
window.addEventListener("hashchange", start);
