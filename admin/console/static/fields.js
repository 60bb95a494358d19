// Reads a form as JSON. A control's `data-kind` says how its text is meant.

const json = JSON.stringify;
const split = (text, separator) => text.split(separator).map((item) => item.trim()).filter(Boolean);

// Each gives JSON text, not a value: JavaScript would round a large whole number.
const KINDS = {
  text: (text) => json(text),
  word: (text) => json(text.trim()),
  list: (text) => json(split(text, /[,\n]/)),
  numbers: (text) => json(split(text, /[,\s]/).map((item) => (/^-?\d+$/.test(item) ? Number(item) : item))),
  lines(text) {
    const lines = split(text, "\n");
    return json(lines.length === 1 ? lines[0] : lines);
  },
  ranges(text) {
    const ends = split(text, "\n").map((line) => line.split(/\s+to\s+/i));
    return json(ends.map(([from, ...to]) => ({ from, to: to.join(" ") || from })));
  },
  json(text) {
    try {
      JSON.parse(text);
      return text;
    } catch {
      return json(text); // the server knows what is wanted, and says so
    }
  },
};

export const controlsOf = (form) => [...form.elements].filter((control) => control.name);

export function isChanged(control) {
  if (control.type === "checkbox") return control.checked !== control.defaultChecked;
  if (!control.options) return control.value !== control.defaultValue;
  return control.selectedIndex !== Math.max(0, [...control.options].findIndex((option) => option.defaultSelected));
}

export function noteChanges(form) {
  if (form?.querySelector(".unsaved")) form.toggleAttribute("data-dirty", controlsOf(form).some(isChanged));
}

function encode(control, text = control.value) {
  if (control.type === "checkbox") return json(control.checked);
  if (!text.trim()) return control.dataset.empty ?? "null";
  // An empty control means the default, so "nothing at all" needs a spelling of its own.
  return KINDS[control.dataset.kind ?? "word"](text.trim() === '""' ? "" : text);
}

const object = (entries) => `{${entries.map(([name, text]) => `${json(name)}:${text}`).join(",")}}`;

/** What would hold for these controls: the text of each, or else its default. */
export function inForce(controls) {
  const textOf = (control) => (control.value.trim() ? control.value : (control.dataset.default ?? ""));
  return object(controls.map((control) => [control.name, encode(control, textOf(control))]));
}

/** A form that edits gives only what was changed, with null for what was emptied. Others leave out what is empty. */
export function bodyOf(form) {
  const edits = "edits" in form.dataset;
  const given = controlsOf(form)
    .filter((control) => (edits ? isChanged(control) : encode(control) !== "null") && !("inPath" in control.dataset))
    .map((control) => [control.name, encode(control)]);
  const keys = given.filter(([name]) => !name.startsWith("params."));
  const params = given.filter(([name]) => name.startsWith("params.")).map(([name, text]) => [name.slice(7), text]);
  return object(params.length ? [...keys, ["params", object(params)]] : keys);
}

/** Puts each problem beside its control if there is one, and the rest at the foot of the form. */
export function showRefusal(form, refusal) {
  for (const control of controlsOf(form)) control.removeAttribute("aria-invalid");
  for (const place of form.querySelectorAll(".problem")) place.textContent = "";
  if (!refusal) return;
  const rest = refusal.problems.length ? [] : [refusal.message];
  for (const { path, message } of refusal.problems) {
    // A path may begin with the kind and name of a definition, and a name can be spelled like a key.
    const keys = ["schedules", "calendars"].includes(path[0]) && path.length > 1 ? path.slice(2) : path;
    const named = (name) => controlsOf(form).find((control) => control.name === name);
    const control = named(keys.slice(0, 2).join(".")) ?? named(keys[0]) ?? named(keys.at(-1));
    const place = control?.closest(".field")?.querySelector(".problem");
    if (!place) {
      rest.push(keys.length ? `${keys.join(".")}: ${message}` : message);
      continue;
    }
    place.textContent = message;
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
  }
  form.querySelector(".notice.problem").textContent = rest.join("\n");
}
