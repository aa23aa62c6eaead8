// Shows and hides parts of a finished picture. Every number and word in it comes from Python.
"use strict";

const byId = (id) => document.getElementById(id);
const { steps, notes } = JSON.parse(byId("data").textContent);
const svg = byId("graph").querySelector("svg");
const last = steps.length - 1;
const PAUSE = 1500; // milliseconds for each step while playing
let at = 0;
let timer = null;

// Stepping

// Graphviz puts "a_" before the id of a table cell.
const part = (key) => byId(key) ?? byId("a_" + key);

function show(index) {
  at = Math.max(0, Math.min(last, index));
  steps.forEach((step, i) => {
    for (const key of step.reveals) {
      part(key)?.classList.toggle("waiting", i > at);
      part(key)?.classList.toggle("active", i === at);
    }
  });
  const step = steps[at];
  byId("phase").textContent = step.phase + " pass";
  byId("phase").className = step.phase;
  byId("heading").textContent = step.heading;
  byId("lines").textContent = step.lines.join("\n");
  byId("count").textContent = `${at + 1} / ${steps.length}`;
  byId("slider").value = at;
  byId("first").disabled = byId("back").disabled = at === 0;
  byId("last").disabled = byId("next").disabled = at === last;
  follow(step.reveals.map(part).find(Boolean));
  if (at === last) pause();
}

function pause() {
  clearInterval(timer);
  timer = null;
  byId("play").textContent = "Play";
}

function go(index) {
  pause();
  show(index);
}

function play() {
  if (timer !== null) return pause();
  timer = setInterval(() => show(at + 1), PAUSE);
  byId("play").textContent = "Pause";
  show(at === last ? 0 : at + 1);
}

// A box's chain rule

function choose(key) {
  svg.querySelector(".chosen")?.classList.remove("chosen");
  byId("note").hidden = !key;
  if (!key) return;
  part(key).classList.add("chosen");
  [byId("subject").textContent, byId("chain").textContent] = notes[key];
}

// Pan and zoom

const view = svg.viewBox.baseVal;
const whole = { x: view.x, y: view.y, width: view.width, height: view.height };
const inPicture = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());
const middle = () => ({ x: view.x + view.width / 2, y: view.y + view.height / 2 });

function zoom(factor, around = middle()) {
  const width = Math.max(100, Math.min(whole.width * 4, view.width / factor));
  const scale = width / view.width;
  view.x = around.x + (view.x - around.x) * scale;
  view.y = around.y + (view.y - around.y) * scale;
  view.width = width;
  view.height *= scale;
}

function pan(from, to) {
  view.x += from.x - to.x;
  view.y += from.y - to.y;
}

// When zoomed in, bring the current step into sight.
function follow(element) {
  if (!element || view.width >= whole.width) return;
  const box = element.getBoundingClientRect();
  const frame = svg.getBoundingClientRect();
  const across = box.left >= frame.left && box.right <= frame.right;
  if (across && box.top >= frame.top && box.bottom <= frame.bottom) return;
  pan(inPicture(box.x + box.width / 2, box.y + box.height / 2), middle());
}

let press = null;
svg.addEventListener("pointerdown", (event) => {
  const key = event.target.closest(".clickable")?.id;
  press = { x: event.x, y: event.y, held: inPicture(event.x, event.y), key, dragged: false };
  svg.setPointerCapture(event.pointerId);
});
svg.addEventListener("pointermove", (event) => {
  if (!press) return;
  press.dragged ||= Math.hypot(event.x - press.x, event.y - press.y) > 4;
  if (press.dragged) pan(press.held, inPicture(event.x, event.y));
});
svg.addEventListener("pointerup", () => press && !press.dragged && choose(press.key));
svg.addEventListener("lostpointercapture", () => (press = null));
svg.addEventListener("wheel", (event) => {
  // In a notebook the wheel scrolls the page, until the player is clicked.
  if (window !== window.top && !document.hasFocus()) return;
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 400), inPicture(event.x, event.y));
}, { passive: false });

// Buttons and keys

const actions = {
  first: () => go(0),
  back: () => go(at - 1),
  play,
  next: () => go(at + 1),
  last: () => go(last),
  in: () => zoom(1.3),
  out: () => zoom(1 / 1.3),
  fit: () => Object.assign(view, whole),
};
const keys = {
  Home: actions.first, End: actions.last, " ": play, Escape: () => choose(null),
  ArrowLeft: actions.back, ArrowRight: actions.next,
  PageUp: actions.back, PageDown: actions.next, // what a presenter's clicker sends
  "+": actions.in, "=": actions.in, "-": actions.out, 0: actions.fit,
};
for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", () => action());
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Enter" && event.target.id in notes) choose(event.target.id);
  if (!(event.key in keys)) return;
  event.preventDefault();
  keys[event.key]();
});
byId("slider").max = last;
byId("slider").addEventListener("input", (event) => go(Number(event.target.value)));

for (const key of Object.keys(notes)) {
  part(key).classList.add("clickable");
  part(key).tabIndex = 0;
}
show(0);
