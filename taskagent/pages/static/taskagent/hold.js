// A form marked [data-decides] takes no decision until it has been on screen for a moment, or while its page is leaving.

const HOLD_MS = 500; // as in decision_form.py and pages.css
const LEAVING_MS = 10_000; // no event tells a page that its navigation was stopped
const holds = new WeakMap();
const forms = () => document.querySelectorAll("form[data-decides]");

export const isHeld = (element) => holds.has(element);

export function hold(element, ms = HOLD_MS) {
  const { timer, until: earlier = 0 } = holds.get(element) ?? {};
  const until = Math.max(earlier, performance.now() + ms);
  clearTimeout(timer);
  holds.set(element, { until, timer: setTimeout(release, until - performance.now(), element) });
  for (const control of controls(element)) control.setAttribute("aria-disabled", "true");
}

export function holdAll(ms) {
  for (const form of forms()) hold(form, ms);
}

// The old page is still showing while the next one loads, and keys pressed meanwhile are not meant for it.
export function holdWhileLeaving() {
  for (const form of forms()) {
    form.setAttribute("aria-busy", "true");
    setTimeout(() => form.removeAttribute("aria-busy"), LEAVING_MS);
  }
}

function release(element) {
  if (document.hidden) return hold(element);
  holds.delete(element);
  for (const control of controls(element)) control.removeAttribute("aria-disabled");
}

const controls = (element) => (element.matches("form") ? element.querySelectorAll("[name=decision], [data-closes]") : [element]);

// Each early try starts the wait again, so that no run of taps or keys gets through.
document.addEventListener(
  "submit",
  (event) => {
    const form = event.target;
    if (!form.matches("[data-decides]") || !(isHeld(form) || form.hasAttribute("aria-busy"))) return;
    event.preventDefault();
    hold(form);
  },
  true,
);
document.addEventListener("pointerdown", ({ target }) => {
  const form = target.closest(".card-bar, .together")?.closest("form");
  if (form && isHeld(form) && !target.closest("button, input, textarea")) hold(form);
});

document.addEventListener("htmx:load", ({ target }) => target.id === "card" && holdAll());
document.addEventListener("visibilitychange", () => holdAll());
addEventListener("pageshow", ({ persisted }) => persisted && holdAll());
holdAll();
