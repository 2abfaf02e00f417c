// j and k move through the inbox, other letters follow their [data-key] link, and only a modifier submits.

document.addEventListener("keydown", (event) => {
  if (event.isComposing || event.altKey) return;
  const isModified = event.metaKey || event.ctrlKey;
  if (isModified && event.key === "Enter") {
    event.preventDefault();
    // A held key must not go on to approve the next card.
    if (!event.repeat) submit(event.target);
  } else if (!isModified && !wouldLoseText(event)) {
    linkFor(event.key)?.click();
  }
});

function submit(focused) {
  const button = focused.form?.querySelector("[data-primary]") ?? document.querySelector(".card [data-primary]");
  if (button?.offsetParent) button.click();
}

function wouldLoseText({ key, target }) {
  return document.querySelector("[data-dirty]") || (key !== "Escape" && target.matches("input, textarea, select"));
}

function linkFor(key) {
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
document.querySelector(".queue [aria-current]")?.scrollIntoView({ block: "nearest" });
