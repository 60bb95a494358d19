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
  // A float would round 2500.10, so that goes as text, as does a list or an object. The server reads those exactly.
  exact: (text) => (text.trim().startsWith('"') || String(Number(text)) === text.trim() ? KINDS.json(text) : json(text.trim())),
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

/** What a script still has to write into a form, as a promise of whether it did. Saving waits for it. */
export const pending = new WeakMap();

const UNSET = "unset"; // in place of JSON text: the value that the definition gives is taken away

function encode(control, text = control.value) {
  const { kind = "word", empty = "null", blank } = control.dataset;
  if (control.type === "checkbox") return json(control.checked);
  if (!text.trim()) return empty;
  // An empty control means the default, so "nothing at all" needs a spelling of its own.
  if (blank && (text.trim() === '""' || (text.trim() === "null" && kind !== "text"))) return blank;
  return KINDS[kind](text.trim() === '""' ? "" : text);
}

const object = (entries) => `{${entries.map(([name, text]) => `${json(name)}:${text}`).join(",")}}`;

/** What would hold for these controls: the text of each, or else its default. */
export function inForce(controls) {
  const textOf = (control) => (control.value.trim() ? control.value : (control.dataset.default ?? ""));
  const entries = controls.map((control) => [control.name, encode(control, textOf(control))]);
  return object(entries.filter(([, text]) => text !== UNSET));
}

/** A form that edits gives only what was changed, with null for what was emptied. Others leave out what is empty. */
export function bodyOf(form, more = {}) {
  const edits = "edits" in form.dataset;
  const all = controlsOf(form)
    .filter((control) => (edits ? isChanged(control) : control.value.trim() || control.dataset.empty) && !("inPath" in control.dataset))
    .map((control) => [control.name, encode(control)]);
  const given = all.filter(([, text]) => text !== UNSET);
  const unset = all.filter(([, text]) => text === UNSET).map(([name]) => name);
  const keys = given.filter(([name]) => !name.startsWith("params."));
  const params = given.filter(([name]) => name.startsWith("params.")).map(([name, text]) => [name.slice(7), text]);
  if (params.length) keys.push(["params", object(params)]);
  if (edits && unset.length) keys.push(["unset", json(unset)]);
  return object([...keys, ...Object.entries(more).map(([name, value]) => [name, json(value)])]);
}

/** A path may begin with the kind and name of a definition. Gives that name, and the keys that follow. */
export const placeOf = (path) => (["schedules", "calendars", "blackouts"].includes(path[0]) && path.length > 1 ? [path[1], path.slice(2)] : [null, path]);

function controlAt(form, path) {
  const named = (name) => controlsOf(form).find((control) => control.name === name);
  const [subject, keys] = placeOf(path);
  if (subject === named("name")?.value.trim()) return keys.length ? controlAt(form, keys) : named("name");
  if (subject && !`${form.dataset.api}/`.includes(` ${path[0]}/${subject}/`)) return null; // it is in another one
  return named(keys.slice(0, 2).join(".")) ?? named(keys[0]) ?? named(keys.at(-1));
}

/** Puts each problem beside its control if there is one, and the rest at the foot of the form. */
export function showRefusal(form, refusal) {
  for (const control of controlsOf(form)) control.removeAttribute("aria-invalid");
  for (const place of form.querySelectorAll(".problem")) place.textContent = "";
  if (!refusal) return;
  const rest = refusal.problems.length ? [] : [refusal.message];
  for (const { path, message } of refusal.problems) {
    const control = controlAt(form, path);
    const place = control?.closest(".field")?.querySelector(".problem");
    if (!place) {
      const [subject, keys] = placeOf(path);
      rest.push([subject, keys.join("."), message].filter(Boolean).join(": "));
      continue;
    }
    place.textContent = message;
    control.setAttribute("aria-invalid", "true");
    control.closest("details")?.setAttribute("open", "");
  }
  form.querySelector(".notice.problem").textContent = rest.join("\n");
}
