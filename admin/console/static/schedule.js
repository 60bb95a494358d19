// The parts of a schedule's form that the server renders again as one types.

import { Refusal, request } from "./api.js";
import { controlsOf, inForce, isChanged, noteChanges } from "./fields.js";
import { debounced, morphChildren, parse } from "./live.js";

/** `part` has the address of its content in `data-from`, and the controls that it depends on in `data-uses`. */
function follow(part) {
  const form = document.getElementById(part.dataset.form);
  const names = part.dataset.uses.split(" ");
  const own = () => controlsOf(form).filter((control) => part.contains(control));
  const typed = new Map(); // in its own controls, which come and go
  let latest = 0; // an answer that a later request has overtaken is dropped
  let body;

  async function update() {
    const number = ++latest;
    try {
      const html = await (await request("POST", part.dataset.from, { body })).text();
      if (number !== latest) return;
      morphChildren(part, parse(html).body);
      for (const control of own()) restore(control, typed.get(control.name));
      noteChanges(form);
      document.getElementById(`${part.id}-echo`)?.replaceChildren(part.firstElementChild.textContent);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (number === latest && !own().length) part.textContent = error.message;
    }
  }

  function ask() {
    const controls = names.map((name) => form.elements[name]);
    body = inForce(controls);
    part.toggleAttribute("data-kept", controls.some(isChanged)); // otherwise the page's own answer will do
    update();
  }

  part.addEventListener("input", ({ target }) => typed.set(target.name, target.value));
  document.addEventListener("refreshed", () => "kept" in part.dataset && !own().length && update());
  const soon = debounced(ask, 150);
  if (form.dataset.api) return form.addEventListener("input", ({ target }) => names.includes(target.name) && soon());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
}

function restore(control, text) {
  if (text === undefined || control.value === text) return;
  if (!control.options || [...control.options].some((option) => option.value === text)) control.value = text;
}

document.querySelectorAll("[data-from]").forEach(follow);
document.getElementById("zones")?.append(...["UTC", ...Intl.supportedValuesOf("timeZone")].map((zone) => new Option(zone)));
