// Keeps a page up to date, by asking the server for it again. What is marked `data-live` follows, as <main> is.

import { handleSpans, localize, setClock } from "./times.js";

const DEFAULT_REFRESH_SECONDS = 15;
const ANSWER_SECONDS = 20; // or a server that has gone silent would leave the page looking up to date
const STALE = "This page cannot be updated just now, so it may be out of date. Still trying.";
const GONE = [403, 404];

// What someone is working in, and what a script fills.
const LEFT_ALONE = "dialog[open], [data-dirty], [inert], .filters:focus-within, [data-kept]";

let latest = 0; // an answer that a later request has overtaken is dropped
let timer;

/** Changes only what differs, so that focus, selection and unfolded details stay as they are. */
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const overtaken = old.matches("[data-edits]") && old.dataset.version !== fresh.dataset.version;
  if (old.matches(LEFT_ALONE)) {
    if (overtaken && !old.inert) old.dataset.overtaken = "";
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue;
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    else if (old.getAttribute(name) !== fresh.getAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
  }
  morphChildren(old, fresh);
  if (overtaken) old.reset(); // a control that was ever typed in no longer follows its attribute
}

const kindOf = (node) => `${node.nodeName} ${node.id || node.dataset?.key || node.classList?.[0] || ""}`;

export function morphChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, kindOf);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kindOf(node))?.shift(), node]);
  for (const node of [...spare.values()].flat()) node.remove();
  let place = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && kept === place) place = place.nextSibling;
    // An element loses focus when it is moved, and a dialog its hold on the page, so its neighbours go round it.
    else if (kept?.contains(document.querySelector("dialog[open]") ?? document.activeElement)) {
      while (place !== kept) {
        const passed = place;
        place = place.nextSibling;
        passed.remove();
      }
      place = kept.nextSibling;
    } else old.insertBefore(kept ?? node, place);
  }
}

export function parse(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  localize(page);
  return page;
}

function follow(page) {
  setClock(page);
  document.body.dataset.refreshSeconds = page.body.dataset.refreshSeconds;
  for (const part of document.querySelectorAll("[data-live]")) {
    // One inside another has been seen to, unless it is in an open dialog.
    const done = part.parentElement.closest("[data-live], dialog[open]")?.matches("[data-live]");
    const fresh = !done && page.getElementById(part.id);
    if (fresh) morph(part, fresh);
  }
  document.dispatchEvent(new Event("refreshed"));
}

export async function refresh() {
  if (!document.querySelector("main[data-live]")) return;
  clearTimeout(timer);
  const number = ++latest;
  const response = await fetch(location.href, { signal: AbortSignal.timeout(1000 * ANSWER_SECONDS) }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (number !== latest) return;
  planRefresh();
  if (document.querySelector("form[inert][data-go]")) return; // its own change may have taken this page away
  const page = html ? parse(html) : null;
  const otherUser = page?.body.dataset.mark && page.body.dataset.mark !== document.body.dataset.mark;
  const same = page && !otherUser && !response.redirected && response.status === Number(document.body.dataset.status);
  const gone = page && !same && (response.ok || GONE.includes(response.status)); // deleted, or signed out
  if (gone && !document.querySelector("[data-dirty]")) return location.reload();
  if (gone) document.querySelector("dialog[open]")?.close();
  document.body.toggleAttribute("data-gone", Boolean(gone));
  const stale = document.getElementById("stale");
  const signedOut = otherUser ? "This browser is now signed in as someone else." : response?.redirected && "You are signed out.";
  const why = signedOut || (response?.status < 500 && page?.querySelector(".empty .sentence")?.textContent);
  stale.hidden = Boolean(same);
  stale.lastElementChild.textContent = why || STALE;
  if (same) follow(page);
}

function planRefresh() {
  const seconds = Number(document.body.dataset.refreshSeconds) || DEFAULT_REFRESH_SECONDS;
  if (!document.hidden) timer = setTimeout(refresh, 1000 * seconds);
}

export function debounced(work, milliseconds = 200) {
  let waiting;
  return (...values) => {
    clearTimeout(waiting);
    waiting = setTimeout(work, milliseconds, ...values);
  };
}

/** A filter changes the address, which makes what it shows a link to share. */
function filterBy(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  refresh();
}

export function keepUpToDate() {
  planRefresh();
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  for (const form of document.querySelectorAll("form.filters")) {
    handleSpans(form);
    form.addEventListener("input", () => ++latest);
    form.addEventListener("input", debounced(() => filterBy(form)));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      filterBy(form);
    });
  }
}
