// Writes times in the reader's language and zone: their account's, or else the browser's, which a cookie tells the server.

const { lang: language, dataset } = document.documentElement;
const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;
const browserZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const timeZone = isKnown(dataset.zone) ? dataset.zone : browserZone;
document.cookie = `taskagent_zone=${browserZone}; path=/; max-age=31536000; samesite=lax`;

function isKnown(zone) {
  try {
    return zone && Intl.DateTimeFormat(locale, { timeZone: zone });
  } catch {
    return false; // The server may know a zone that is newer than the browser.
  }
}

const format = (options) => new Intl.DateTimeFormat(locale, { ...options, timeZone }).format;
const day = format({ dateStyle: "medium" });
const full = format({ dateStyle: "medium", timeStyle: "short" });
const exact = format({ dateStyle: "full", timeStyle: "long" });
const clock = format({ timeStyle: "medium", hourCycle: "h23" });
const weekday = format({ weekday: "short", year: "numeric", month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" });
const UNITS = { day: 86_400, hour: 3600, minute: 60 };

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  if (Math.abs(seconds) > 14 * UNITS.day) return day(date);
  const unit = Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]);
  return unit ? relative.format(Math.trunc(seconds / UNITS[unit]), unit) : relative.format(0, "second");
}

const STYLES = { ago, full, weekday, clock: (date) => (day(date) === day(Date.now()) ? clock : full)(date) };

function localise(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    const text = STYLES[time.dataset.style](date);
    if (time.textContent !== text) time.textContent = text; // or a screen reader would read its notice out again
    time.title = exact(date);
  }
}

localise(document);
document.addEventListener("htmx:load", ({ target }) => localise(target));
setInterval(localise, 30_000, document);
