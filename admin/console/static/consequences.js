// Says what else a change does, by its warnings and the periods whose firings it moves: before it is saved, and after.

import { Refusal, callApi } from "./api.js";
import { bodyOf, placeOf } from "./fields.js";

const SHOWN = 5;

function some(lines, unlisted = 0) {
  const more = lines.length + unlisted - SHOWN;
  return [...lines.slice(0, SHOWN), ...(more > 0 ? [`And ${more} more.`] : [])];
}

function inWords({ advice, warnings = [], periods = [], more_periods }) {
  const warned = warnings.map(({ path, message }) => [placeOf(path)[0], message].filter(Boolean).join(": "));
  return [advice, ...some(warned), ...some(periods.map((period) => period.sentence), more_periods)].filter(Boolean).join("\n");
}

const hasOutcome = (answer, ...outcomes) => answer.periods?.some((period) => outcomes.includes(period.outcome));

export const wantsAgain = (form) => form.querySelector("[data-again]")?.checked;

let latest = 0; // an answer that a later request has overtaken is dropped

/** Makes a dry run of the form's call. A refusal is left for saving to show. */
export async function foresee(form) {
  const place = form?.querySelector(".periods");
  if (!place) return;
  const number = ++latest;
  const [method, path] = form.dataset.api.split(" ");
  let answer = {};
  try {
    answer = await callApi(method, path, { body: bodyOf(form), query: { dry_run: true, again: wantsAgain(form) } });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  if (number !== latest) return;
  const again = place.querySelector("[data-again]");
  place.hidden = !inWords(answer);
  place.querySelector(".notice").textContent = inWords(answer);
  again.closest("label").hidden = !hasOutcome(answer, "skipped", "again");
  again.checked &&= Boolean(hasOutcome(answer, "again")); // what cannot be seen must not be asked for
}

/** `path` is that of the call which gave the answer. */
export function noteConsequences(answer, path) {
  if (!inWords(answer)) return;
  const again = hasOutcome(answer, "skipped") && `PATCH ${path.split("/", 2).join("/")}?again=true`;
  sessionStorage.setItem("periods", JSON.stringify({ words: inWords(answer), again }));
  history.scrollRestoration = "manual"; // it is told at the top of the page
}

export function tellConsequences() {
  const told = JSON.parse(sessionStorage.getItem("periods"));
  const form = document.getElementById("periods");
  sessionStorage.removeItem("periods");
  if (!form) return;
  form.hidden = !told;
  if (!told) return;
  form.scrollIntoView({ block: "nearest" });
  addEventListener("pagehide", () => (history.scrollRestoration = sessionStorage.getItem("periods") ? "manual" : "auto"));
  form.querySelector("p").textContent = told.words;
  form.querySelector("button").hidden = !told.again;
  if (told.again) form.dataset.api = told.again;
}
