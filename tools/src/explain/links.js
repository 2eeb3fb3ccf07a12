"use strict";
// Lines and rows list in `data-ops` the ops of the tile stage that they belong to. Those that share one light up together.

const numbers = (text) => text.split(" ").filter(Boolean).map(Number);
const linkedTo = new Map();
for (const element of document.querySelectorAll("[data-ops]")) {
  for (const op of numbers(element.dataset.ops)) {
    if (!linkedTo.has(op)) linkedTo.set(op, []);
    linkedTo.get(op).push(element);
  }
}

const lit = { hovered: [], selected: [] };

function light(kind, origin) {
  for (const element of lit[kind]) element.classList.remove(kind);
  lit[kind] = numbers(origin?.dataset.ops ?? "").flatMap((op) => linkedTo.get(op));
  for (const element of lit[kind]) element.classList.add(kind);
}

// The first line of each run of selected lines.
const runs = (stage) => [...stage.querySelectorAll("p.selected:not(.selected + p)")];

// Makes the run that holds this line the current one, and says so above the stage.
function count(stage, line) {
  const [all, lines] = [runs(stage), stage.querySelectorAll("p.selected").length];
  const at = all.findLastIndex((start) => start.offsetTop <= line.offsetTop);
  stage.dataset.run = at;
  stage.querySelector(".matches").hidden = lines === 0;
  stage.querySelector(".matches span").textContent =
    `${lines} line${lines === 1 ? "" : "s"}` + (all.length > 1 ? `, run ${at + 1} of ${all.length}` : "");
}

function reveal(stage, line) {
  count(stage, line);
  const code = stage.querySelector(".code");
  if (line) code.scrollTop = line.offsetTop - code.clientHeight / 3;
}

// An op's address arithmetic is scattered about. The instruction that does its work is what a reader looks for.
function mainLine(stage) {
  const chosen = document.querySelector(".selected .chosen code")?.textContent;
  const lines = [...stage.querySelectorAll("p.selected")];
  return lines.find((line) => chosen && line.textContent.includes(chosen)) ?? lines[0];
}

function step(stage, by) {
  const all = runs(stage);
  reveal(stage, all.at((Number(stage.dataset.run) + by) % all.length));
}

function select(origin) {
  light("selected", origin);
  for (const stage of document.querySelectorAll(".stage")) {
    if (stage.contains(origin)) count(stage, origin);
    else reveal(stage, mainLine(stage));
  }
  const decisions = [...document.querySelectorAll(".decisions .selected td:nth-child(2)")];
  const summary = document.getElementById("selection");
  summary.title = summary.textContent = decisions.map((cell) => cell.textContent).join(" · ");
}

document.addEventListener("mouseover", (event) => light("hovered", event.target.closest("[data-ops]")));

document.addEventListener("click", ({ target }) => {
  const [origin, stage] = [target.closest("[data-ops]"), target.closest(".stage")];
  if (origin) select(origin);
  else if (target.matches("button")) step(stage, Number(target.value));
});

// Moves a stage's cursor to the next line that belongs to an op, and follows that line.
function moveCursor(code, by) {
  const lines = [...code.querySelectorAll("p[data-ops]")];
  const from = code.querySelector(".current.selected") ?? code.querySelector(".selected");
  const next = lines[from ? lines.indexOf(from) + by : 0];
  if (!next) return;
  code.querySelector(".current")?.classList.remove("current");
  next.classList.add("current");
  select(next);
  next.scrollIntoView({ block: "nearest", inline: "start" });
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape") select(null);
  else if (["Enter", " "].includes(key) && target.matches("[data-ops]")) select(target);
  else if (["ArrowDown", "ArrowUp"].includes(key) && target.matches(".code")) moveCursor(target, key === "ArrowDown" ? 1 : -1);
  else return;
  event.preventDefault();
});

for (const box of document.querySelectorAll("header input")) {
  const stage = document.getElementById(`stage-${box.value}`);
  const show = () => {
    stage.hidden = !box.checked;
    reveal(stage, mainLine(stage));
  };
  box.addEventListener("change", show);
  // A browser may restore the boxes when the page is reloaded.
  window.addEventListener("pageshow", show);
}
