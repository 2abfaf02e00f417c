// A card's buttons named "show" cast no vote. Those for a mode act at once, and the server redraws for the others.
// One marked [data-closes] ends the call, so it is held like a decision.

import { hold, isHeld } from "./hold.js";
import { refresh, replace } from "./live.js";

const MODES = ["approve", "answer", "reject", "edit", "allow"];

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-redraws] button[name=show]");
  if (!button) return;
  event.preventDefault();
  const { form, value, dataset } = button;
  if (form.hasAttribute("aria-busy") || (dataset.confirm && !confirm(dataset.confirm))) return;
  if (MODES.includes(value)) enter(form, value);
  else if ("closes" in dataset && isHeld(form)) hold(form);
  else redraw(form, button);
});

// Enter in a field marked [data-sends] presses the button with that id, with or without a modifier.
document.addEventListener("keydown", ({ key, isComposing, repeat, target }) => {
  if (key === "Enter" && !isComposing && !repeat && target.dataset?.sends) document.getElementById(target.dataset.sends).click();
});

// No mode that approves the original is shown while there is an edit.
function enter(form, wanted) {
  const isEdited = form.hasAttribute("data-edited");
  const mode = isEdited && wanted !== "reject" ? "edit" : wanted;
  const isInUse = mode !== "approve" && mode !== "answer";
  form.dataset.mode = form.elements.mode.value = mode;
  form.toggleAttribute("data-in-use", isInUse);
  form.querySelector("#editor")?.toggleAttribute("disabled", mode !== "edit" && !isEdited);
  const start = { reject: "[name=reason]", edit: "#editor" }[mode] ?? `.card-bar [data-modes~=${mode}][tabindex]`;
  form.querySelector(start)?.focus();
  if (!isInUse) refresh(); // pushes were passed over meanwhile
}

// The form takes no typing meanwhile, since the answer could not hold it.
async function redraw(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  const id = form.dataset.redraws;
  setBusy(form, true);
  const fresh = await fetch(form.action, { method: "POST", body, headers: { "HX-Request": "true" } })
    .then((response) => response.text())
    .then((html) => new DOMParser().parseFromString(html, "text/html").getElementById(id))
    .catch(() => null);
  setBusy(form, false);
  if (fresh) replace(document.getElementById(id), fresh);
  document.getElementById("unanswered").hidden = Boolean(fresh);
  document.getElementById(button.dataset.focuses ?? button.id)?.focus();
  refresh(); // pushes must follow the card's new address, which says whether its secrets are showing
}

function setBusy(form, isBusy) {
  form.inert = isBusy;
  form.ariaBusy = isBusy ? "true" : null;
}

document.addEventListener("input", ({ target }) => target.closest("#editor")?.form?.toggleAttribute("data-edited", true));

// An undo's conflicts are picked in place, and the card is edited for as long as they differ from those that are stored.
document.addEventListener("change", ({ target }) => {
  const picks = target.closest("#picks");
  if (!picks) return;
  const isEdited = [...picks.querySelectorAll("[name=pick]")].some((box) => box.checked !== "stored" in box.dataset);
  picks.form.toggleAttribute("data-edited", isEdited);
  enter(picks.form, isEdited ? "edit" : "approve");
  target.focus();
});

// A push leaves a card that is in use as it is, so the card says when it no longer shows the latest revision.
document.addEventListener("live:fetched", ({ detail: page }) => {
  const [shown, latest] = [document, page].map((root) => Number(root.querySelector(".card [name=revision]")?.value));
  const notice = document.getElementById("overtaken");
  if (notice && page.getElementById("card")) notice.hidden = shown >= latest;
});
