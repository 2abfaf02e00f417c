// j and k move through the inbox, x ticks, other keys click their [data-key], and only a modifier submits.

import { hold, holdAll, isHeld } from "./hold.js";

const STRAY_TEXT_MS = 1500;
const shown = (selector, root = document) => [...root.querySelectorAll(selector)].find((one) => one.offsetParent);

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey || !event.key) return;
  if (event.key === "Escape" && document.querySelector(":popover-open")) return; // the browser closes it
  if (event.metaKey || event.ctrlKey) {
    if (event.key === "Enter") submit(event);
  } else if (event.key === "Tab") {
    if (event.target === document.body && !event.shiftKey) goToName(event);
  } else if (!isTyping(event.target) || (event.key === "Escape" && !holdsTypedText(event.target))) {
    press(event);
  }
});

const isTyping = (target) => target.matches("input:not([type=radio], [type=checkbox]), textarea, select");
const holdsTypedText = (field) => field.value && field.form?.hasAttribute("data-dirty");

// The name that a critical card asks for comes after the whole page. To focus it at once would take j and k away.
function goToName(event) {
  const field = shown(".card [name=confirmation]");
  if (field) event.preventDefault();
  field?.focus();
}

function submit(event) {
  const { target, shiftKey, repeat } = event;
  if (target.matches("a") && !shiftKey) return; // the browser opens it in a new tab
  event.preventDefault();
  if (!repeat) buttonFor(target, shiftKey)?.click();
}

function buttonFor(target, shiftKey) {
  if (target.dataset.sends) return null; // the key sends its question, in card.js, and must decide nothing
  if (shiftKey && document.getElementById("together")) return shown("#together [value=approve]");
  if (target.form?.id === "together") return null; // it would be unclear whether the card or the ticks are meant
  if (target.matches(".card-bar button")) return target;
  return (target.form && shown("[data-primary]", target.form)) ?? shown(".card [data-primary]");
}

function press(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isMove = key === "j" || key === "k";
  const control = isMove ? rowAt(key === "j" ? 1 : -1) : controlFor(key);
  if (!control) {
    // Someone who believes that they are typing a reason is about to send it.
    if (!isMove && key !== "x" && /^\S$/u.test(key)) holdAll(STRAY_TEXT_MS);
    return;
  }
  event.preventDefault(); // a control may give a field the focus, which must not get the key too
  const card = control.closest(".card");
  if (card?.hasAttribute("aria-busy") || (event.repeat && !isMove)) return;
  if (card && isHeld(card) && control.matches(".choice")) hold(card);
  else control.click();
}

function controlFor(key) {
  if (key === "x") return document.querySelector(".queue li:has([aria-current]) .tick input");
  return shown(`[data-key="${CSS.escape(key)}"]`);
}

// On a row of several calls it opens the first card, and leaves the list as it is. Past the last row is the next page.
function rowAt(offset) {
  const rows = [...document.querySelectorAll(".queue a.row")];
  const row = rows[rows.findIndex((one) => one.hasAttribute("aria-current")) + offset];
  if (!row) return document.getElementById(offset > 0 ? "next-page" : "previous-page");
  return row.parentElement.querySelector("[data-first]") ?? row;
}

function nameModifier(root) {
  if (!/Mac|iP/.test(navigator.platform)) return;
  for (const hint of root.querySelectorAll("kbd")) hint.textContent = hint.textContent.replace("Ctrl", "⌘");
}

document.addEventListener("htmx:load", ({ target }) => nameModifier(target));
document.querySelector(".queue .row[aria-current]")?.scrollIntoView({ block: "nearest" });
