// Every change is a form whose `data-api` names a call of the HTTP API.

import { Refusal, callApi, toast, toastOnNextPage } from "./api.js";
import { foresee, noteConsequences, tellConsequences, wantsAgain } from "./consequences.js";
import { bodyOf, controlsOf, isChanged, noteChanges, pending, showRefusal } from "./fields.js";
import { debounced, refresh } from "./live.js";

const CONFLICT =
  "Someone else changed this after you opened the page, so nothing was saved. " +
  "Reload to see their change, then make yours again.";

/** Fills each {name} from `values`. */
const fill = (template, values) => template.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(values[name]));

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

function dismissal({ dismissed, settled, left_open }) {
  const done = `Dismissed ${count(dismissed, "alert")}${settled ? `, and settled ${count(settled, "run")}` : ""}.`;
  return [done, ...new Set(left_open.slice(0, 3).map(({ reason }) => `An alert stays open: ${reason}.`))].join("\n");
}

const named = (ids) => (ids.length > 4 ? [...ids.slice(0, 2), "…", ids.at(-1)] : ids).map((id) => `\n${id}`).join("");

// What a form with `data-show` writes in its <output>, in place of closing.
const SHOWN = {
  token: (answer) => answer.token,
  backfill(answer, counting) {
    const left = Object.entries(answer.left_out).map(([why, number]) => ` Left out: ${number} ${why}.`);
    return `${counting ? "This would make" : "Made"} ${count(answer.runs.length, "run")}.${left.join("")}${named(answer.runs)}`;
  },
};

/** A dialog that shows its answer is "ready", then "counted" if it counts first, and then "done" until it is closed. */
function setStage(form, stage, words = "") {
  if (!form?.dataset.show) return;
  const confirm = form.querySelector("[data-confirms]");
  const counter = form.querySelector("[data-counts]");
  form.querySelector("output").textContent = words;
  form.querySelector("fieldset").disabled = confirm.hidden = stage === "done";
  confirm.disabled = stage !== (counter ? "counted" : "ready");
  if (counter) counter.hidden = stage === "done";
  form.querySelector("[data-copies]")?.toggleAttribute("hidden", stage !== "done");
}

const countedIn = new WeakMap(); // by form, the id of the bulk action that it shows the count of

/** The server notes which runs it has counted, and confirming starts the action on just those. */
async function sendBulk(form, counting) {
  if (!counting) {
    await callApi("POST", `bulk-actions/${countedIn.get(form)}/start`);
    form.closest("dialog")?.close();
    return refresh();
  }
  const { id, summary, cautions } = await callApi(...form.dataset.api.split(" "), { body: bodyOf(form) });
  countedIn.set(form, id);
  form.querySelector("output").classList.toggle("warn", cautions.length > 0);
  setStage(form, id ? "counted" : "ready", [...summary, ...cautions].join("\n"));
}

async function send(form, counting) {
  const { api, version, done = "", go, show } = form.dataset;
  if (show === "bulk") return sendBulk(form, counting);
  const [method, path] = api.split(" ");
  const values = Object.fromEntries(new FormData(form));
  const body = method === "DELETE" ? undefined : bodyOf(form, counting ? { dry_run: true } : {});
  const answer = await callApi(method, fill(path, values), { body, query: { version, again: wantsAgain(form) } });
  if (counting) return setStage(form, answer.runs?.length === 0 ? "ready" : "counted", SHOWN[show](answer, true));
  const message = "dismissed" in answer ? dismissal(answer) : done;
  noteConsequences(answer, path);
  if (go !== undefined) {
    for (const each of document.forms) delete each.dataset.dirty; // to ask now would be too late: the change is made
    toastOnNextPage(message);
    if (go) location.assign(fill(go, { ...values, ...answer }));
    else location.reload();
    return new Promise(() => {}); // the form stays locked, or a second click would start a second run
  }
  if (show) setStage(form, "done", SHOWN[show](answer, false));
  else form.closest("dialog")?.close();
  toast(message);
  tellConsequences();
  await refresh();
}

function refuse(form, refusal) {
  if (refusal.code === "conflict" && "edits" in form.dataset) refusal.message = CONFLICT;
  if (!refusal.code) refusal.message += " Look whether the change was made before you try again.";
  if (form.querySelector(".problem")) showRefusal(form, refusal);
  else toast(refusal.message, { failure: true });
  const place = form.querySelector("[aria-invalid]") ?? form.querySelector(".notice.problem");
  place?.focus();
  place?.scrollIntoView({ block: "nearest" });
  refresh();
}

/** What was typed while a form is on its way would be lost behind "Saved.", so it takes no input meanwhile. */
async function whileLocked(form, work) {
  const focused = document.activeElement;
  form.inert = true;
  try {
    await work();
  } finally {
    form.inert = false;
    if (document.activeElement === document.body) focused.focus({ preventScroll: true });
  }
}

/** A form that leads to another page takes away what is unsaved in the others. A dialog has said so by itself. */
function mayLeave(form) {
  const discards = "go" in form.dataset && !form.closest("dialog, [data-dirty]") && document.querySelector("[data-dirty]");
  return !discards || window.confirm("What you have changed on this page and not saved will be lost.");
}

async function onSubmit(event) {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.inert || !mayLeave(form)) return;
  try {
    await whileLocked(form, async () => {
      if ((await pending.get(form)) === false) return toast("Nothing was saved, since your last click did not take.", { failure: true });
      if ("edits" in form.dataset && !controlsOf(form).some(isChanged)) return toast("Nothing has been changed.");
      if (form.querySelector(".problem")) showRefusal(form, null);
      setStage(form, "ready");
      await send(form, event.submitter?.hasAttribute("data-counts"));
    });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refuse(form, error);
  }
}

function open(dialog) {
  const form = dialog.querySelector("form");
  dialog.showModal();
  foresee(form);
  const counter = form?.querySelector("[data-counts]");
  if (counter && form.checkValidity()) form.requestSubmit(counter);
}

function closeMenus(but = null) {
  for (const menu of document.querySelectorAll(".switcher[open]")) menu.open = menu.contains(but);
}

/** The clipboard is offered only under https and on localhost. Elsewhere the text is at least selected. */
async function copy(output) {
  getSelection().selectAllChildren(output);
  const copied = await navigator.clipboard?.writeText(output.textContent).then(() => true, () => false);
  if (copied || document.execCommand("copy")) toast("Copied.");
}

function onClick({ target }) {
  const opener = target.closest("[data-opens]");
  if (opener) open(document.getElementById(opener.dataset.opens));
  if (target.closest("[data-copies]")) copy(target.closest("form").querySelector("output"));
  if (target.closest("[data-closes]")) target.closest("dialog").close();
  closeMenus(target);
}

function resetDialog({ target }) {
  const form = target.querySelector("form");
  form.reset();
  showRefusal(form, null);
  setStage(form, "ready");
}

const foreseeSoon = debounced(foresee, 300);

function onInput({ target }) {
  noteChanges(target.form);
  foreseeSoon(target.form);
  setStage(target.form, "ready");
  target.removeAttribute("aria-invalid");
  target.closest(".field")?.querySelector(".problem")?.replaceChildren();
}

function onKey(event) {
  const { key, target } = event;
  if (key === "ArrowRight" && target.dataset.default && !target.value) {
    target.value = target.dataset.default;
    target.dispatchEvent(new Event("input", { bubbles: true }));
  } else if (key === "/" && !target.matches("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("[type=search]")?.focus();
  } else if (key === "Escape") {
    document.querySelector(".switcher[open] summary")?.focus();
    closeMenus();
  }
}

export function handleForms() {
  tellConsequences();
  document.addEventListener("submit", onSubmit);
  document.addEventListener("click", onClick);
  document.addEventListener("close", resetDialog, true);
  document.addEventListener("input", onInput);
  document.addEventListener("keydown", onKey);
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  addEventListener("beforeunload", (event) => document.querySelector("[data-dirty]") && event.preventDefault());
}
