// Requests to the server, and the line that tells how they went.

const API = "/api/v1/";
const TENANT = document.body.dataset.tenant;
const HEADERS = { "Content-Type": "application/json", "X-Requested-With": "jobfabric-console" };
// Another tab may sign in as someone else, in whose name this page must not act.
if (document.body.dataset.mark) HEADERS["X-Signed-In-As"] = document.body.dataset.mark;

export class Refusal extends Error {
  constructor({ message, code, problems = [] }) {
    super(message);
    Object.assign(this, { code, problems });
  }
}

/** `body` is JSON text. Gives the response, or throws a Refusal. */
export async function request(method, address, { body, query = {} } = {}) {
  const url = new URL(address, location.href);
  for (const [name, value] of Object.entries({ tenant: TENANT, ...query })) {
    if (value) url.searchParams.set(name, value);
  }
  let response;
  try {
    response = await fetch(url, { method, body, headers: HEADERS });
  } catch {
    throw new Refusal({ message: "The server did not answer." });
  }
  if (response.ok) return response;
  const failure = await response.json().catch(() => null);
  throw new Refusal(failure?.error ?? { message: `The server answered ${response.status}.` });
}

export async function callApi(method, path, options) {
  const response = await request(method, API + path, options);
  return response.status === 204 ? {} : response.json();
}

let hiding;

/** A failure stays until the next click. */
export function toast(message, { failure = false } = {}) {
  const element = document.querySelector(".toast");
  element.textContent = message;
  element.classList.toggle("failure", failure);
  clearTimeout(hiding);
  if (!failure) hiding = setTimeout(() => element.replaceChildren(), 3000 + 60 * message.length);
}

document.addEventListener("click", () => document.querySelector(".toast.failure")?.replaceChildren());

export function toastOnNextPage(message) {
  sessionStorage.setItem("toast", message);
}

if (sessionStorage.getItem("toast")) {
  toast(sessionStorage.getItem("toast"));
  sessionStorage.removeItem("toast");
}
