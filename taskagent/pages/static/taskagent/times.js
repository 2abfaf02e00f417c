// The server writes times in UTC. Here they move to the reader's zone.

const language = document.documentElement.lang;
const locale = navigator.languages.find((tag) => tag.startsWith(language)) ?? language;
const full = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });
const exact = new Intl.DateTimeFormat(locale, { dateStyle: "full", timeStyle: "long" });
const clock = new Intl.DateTimeFormat(locale, { timeStyle: "medium", hourCycle: "h23" });
const relative = new Intl.RelativeTimeFormat(locale, { numeric: "auto", style: "short" });
const UNITS = { day: 86_400, hour: 3600, minute: 60 };

function ago(date) {
  const seconds = (date - Date.now()) / 1000;
  if (Math.abs(seconds) > 14 * UNITS.day) return date.toLocaleDateString(locale, { dateStyle: "medium" });
  const unit = Object.keys(UNITS).find((name) => Math.abs(seconds) >= UNITS[name]);
  return unit ? relative.format(Math.trunc(seconds / UNITS[unit]), unit) : relative.format(0, "second");
}

const isToday = (date) => date.toDateString() === new Date().toDateString();
const STYLES = { ago, full: full.format, clock: (date) => (isToday(date) ? clock : full).format(date) };

function localise(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const date = new Date(time.dateTime);
    time.textContent = STYLES[time.dataset.style](date);
    time.title = exact.format(date);
  }
}

localise(document);
document.addEventListener("htmx:load", ({ target }) => localise(target));
setInterval(localise, 30_000, document);
