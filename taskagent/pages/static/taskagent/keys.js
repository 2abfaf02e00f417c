// j and k move through the inbox, x ticks, other keys click their [data-key], and only a modifier submits.

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const isModified = event.metaKey || event.ctrlKey;
  if (isModified && event.key === "Enter") {
    event.preventDefault();
    // A held key must not go on to approve the next card.
    if (!event.repeat) submit(event);
  } else if (!isModified && !wouldLoseText(event)) {
    const control = controlFor(event.key);
    if (control) event.preventDefault(); // a label gives its field the focus, which must not get the key too
    control?.click();
  }
});

function submit({ target, shiftKey }) {
  const isForTicks = shiftKey && document.getElementById("together");
  if (!isForTicks && target.form?.id === "together") return; // it would be unclear whether the card or the ticks are meant
  const primary = target.form?.querySelector("[data-primary]") ?? document.querySelector(".card [data-primary]");
  const button = isForTicks ? document.querySelector("#together [value=approve]") : primary;
  if (button?.offsetParent) button.click();
}

function wouldLoseText({ key, target }) {
  if (/^[1-9]$/.test(key)) return target.matches("input:not([type=radio], .tick *), textarea, select"); // it only picks an answer
  return document.querySelector("[data-dirty]") || (key !== "Escape" && target.matches("input:not(.tick *), textarea, select"));
}

function controlFor(key) {
  if (key === "x") return document.querySelector(".queue li:has([aria-current]) .tick input");
  const offset = { j: 1, k: -1 }[key];
  if (!offset) return [...document.querySelectorAll("[data-key]")].find((link) => link.dataset.key === key);
  const rows = [...document.querySelectorAll(".queue a.row")];
  return rows[rows.findIndex((row) => row.hasAttribute("aria-current")) + offset];
}

function nameModifier(root) {
  if (!/Mac|iP/.test(navigator.platform)) return;
  for (const hint of root.querySelectorAll("kbd")) hint.textContent = hint.textContent.replace("Ctrl", "⌘");
}

document.addEventListener("htmx:load", ({ target }) => nameModifier(target));
document.querySelector(".queue .row[aria-current]")?.scrollIntoView({ block: "nearest" });
