// The server writes times in UTC. This puts them in the viewer's zone.

const CLOCK = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DAY = { day: "numeric", month: "short" };
const UNITS = [["year", 31557600], ["month", 2629800], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const ZONED = { ...CLOCK, timeZoneName: "short" };
const STYLES = {
  clock: { ...CLOCK, weekday: "short" }, // on a chart's axis
  second: { ...ZONED, second: "2-digit" },
  minute: { ...DAY, ...ZONED, weekday: "short" },
  exact: { ...DAY, ...ZONED, weekday: "short", second: "2-digit" },
  distant: { ...DAY, ...ZONED, year: "numeric" },
  full: { ...DAY, ...ZONED, weekday: "short", year: "numeric", second: "2-digit" },
};
const relative = new Intl.RelativeTimeFormat("en");

const formats = new Map();

/** In the viewer's zone, unless another is given that the browser knows. */
function format(style, timeZone) {
  const key = `${style} ${timeZone}`;
  try {
    if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat(undefined, { ...STYLES[style], timeZone }));
  } catch {
    formats.set(key, format(style));
  }
  return formats.get(key);
}

// The viewer's clock may be wrong; what is past and what is to come is for the server's to say.
let skew = 0;

export function setClock(page) {
  skew = Date.parse(page.body.dataset.now) - Date.now();
}

function fromNow(date) {
  const seconds = (date - Date.now() - skew) / 1000;
  if (Math.abs(seconds) < 1) return "now";
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= (size > 1 ? 1.5 * size : 1));
  return relative.format(Math.round(seconds / size), unit);
}

function formatTime(date, style, zone) {
  if (style === "relative") return fromNow(date);
  if (style !== "date") return format(style, zone).format(date);
  if (Math.abs(date - Date.now()) > 180 * 86400e3) return format("distant", zone).format(date);
  return format(date.getSeconds() ? "exact" : "minute", zone).format(date);
}

function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Ties each `data-instant` control, which is in the viewer's zone, to the hidden one that holds the instant. */
export function handleSpans(form) {
  const pickers = [...form.querySelectorAll("[data-instant]")];
  const hidden = (picker) => form.elements[picker.dataset.instant];
  const show = (picker) => {
    const date = new Date(hidden(picker).value);
    picker.value = isNaN(date) ? "" : new Date(date - 60e3 * date.getTimezoneOffset()).toISOString().slice(0, 16);
  };
  for (const picker of pickers) {
    show(picker);
    picker.addEventListener("input", () => {
      const at = Date.parse(picker.value) + (picker.dataset.instant === "until" ? 59_999 : 0); // all of that minute
      hidden(picker).value = isNaN(at) ? "" : new Date(at).toISOString();
    });
  }
  form.querySelector("[data-last]")?.addEventListener("input", ({ target }) => {
    form.elements.since.value = new Date(Date.now() + skew - 1000 * target.value).toISOString();
    form.elements.until.value = target.value = "";
    pickers.forEach(show);
  });
}

export function localize(root) {
  for (const element of root.querySelectorAll("[data-style]")) {
    const date = new Date(element.getAttribute("datetime"));
    write(element, formatTime(date, element.dataset.style, element.dataset.in));
    element.setAttribute("title", format("full").format(date));
  }
  for (const element of root.querySelectorAll("[data-at]")) {
    write(element, `${formatTime(new Date(element.dataset.at), "date")}: ${element.dataset.says}`);
  }
  for (const element of root.querySelectorAll("[data-zone]")) write(element, format("full").resolvedOptions().timeZone);
}
