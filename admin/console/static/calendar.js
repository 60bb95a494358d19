// The year view. A click or an edit changes only the form; the server draws the year that saving it would give.

import { Refusal, request } from "./api.js";
import { foresee } from "./consequences.js";
import { bodyOf, noteChanges, pending, showRefusal } from "./fields.js";
import { debounced, morphChildren, parse } from "./live.js";

const STEPS = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -7, ArrowDown: 7 };

const year = document.getElementById("year");
const form = document.getElementById("parts");
const readout = document.getElementById("readout");

/** Gives false if the day could not be flipped. */
async function draw(flip) {
  const body = bodyOf(form);
  try {
    const query = { flip, year: new URL(location.href).searchParams.get("year") };
    const page = parse(await (await request("POST", year.dataset.draft, { body, query })).text());
    if (flip && body !== bodyOf(form)) return draw(flip); // or the answer would undo what was typed meanwhile
    morphChildren(year, page.getElementById("year"));
    showRefusal(form, null);
    if (!flip) return true;
    for (const { name, value } of page.querySelectorAll("#flipped textarea")) form.elements[name].value = value;
    noteChanges(form);
    foresee(form);
    readout.textContent = year.querySelector(`[data-day="${flip}"]`)?.title ?? "";
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (flip) readout.textContent = error.message;
    if (!flip || error.problems.length) showRefusal(form, error);
    return !flip;
  }
}

/** One at a time: each click builds on what the last one wrote in the form. */
function redraw(flip) {
  const drawing = Promise.resolve(pending.get(form) ?? true).then(async (soFar) => (await draw(flip)) && soFar);
  pending.set(form, drawing);
  drawing.finally(() => pending.get(form) === drawing && pending.delete(form));
}

function onClick(event) {
  const arrow = event.target.closest("a");
  if (arrow) {
    event.preventDefault(); // another page would not have what is still unsaved
    history.replaceState(null, "", arrow.href);
  }
  if (arrow || event.target.dataset.day) redraw(event.target.dataset.day);
}

function describe({ target }) {
  if (target.dataset.day) readout.textContent = target.title;
}

function move(event) {
  const days = [...year.querySelectorAll("[data-day]")];
  const next = event.target.dataset.day && days[days.indexOf(event.target) + STEPS[event.key]];
  if (!next) return;
  event.preventDefault();
  for (const day of days) day.tabIndex = day === next ? 0 : -1;
  next.focus();
}

year.addEventListener("focusin", describe);
year.addEventListener("keydown", move);
if (year.dataset.draft) {
  year.addEventListener("click", onClick);
  form.addEventListener("input", debounced(() => redraw(), 400));
}
