// The inbox's ticks outlive pushes and moving between cards. Each names a revision, so a changed call loses its tick.

import { hold, isHeld } from "./hold.js";

const form = document.getElementById("together");
const boxes = () => [...document.querySelectorAll(".tick input")];
let places = new Map(); // where in the list each box was last drawn, by its value

function restore() {
  const ticked = JSON.parse(sessionStorage.getItem("ticks") ?? "[]");
  for (const box of boxes()) box.checked = ticked.includes(box.value);
  form.elements.comment.value = sessionStorage.getItem("ticks-comment") ?? "";
  remember();
}

function remember() {
  const ticked = boxes().filter((box) => box.checked);
  sessionStorage.setItem("ticks", JSON.stringify(ticked.map((box) => box.value)));
  sessionStorage.setItem("ticks-comment", ticked.length ? form.elements.comment.value : "");
  form.hidden = !ticked.length;
  form.querySelector("output").value = ticked.length;
  const [final, warning] = [ticked.filter((box) => "final" in box.dataset), document.getElementById("ticked-final")];
  warning.hidden = !final.length;
  warning.querySelector("output").value = final.length;
  if (form.hidden) form.removeAttribute("data-dirty");
}

// A finger that was on its way to one row must not tick the row that took its place.
function holdMoved() {
  const before = places;
  places = new Map(boxes().map((box) => [box.value, box.closest("li").offsetTop]));
  for (const box of boxes()) if (before.get(box.value) !== places.get(box.value)) hold(box);
}

function tickAll(isTicked) {
  for (const box of boxes()) box.checked = isTicked && (box.checked || !isHeld(box));
  remember();
}

function forget() {
  sessionStorage.removeItem("ticks");
  sessionStorage.removeItem("ticks-comment");
}

if (form) {
  restore();
  holdMoved();
  document.addEventListener("htmx:load", () => form.hasAttribute("aria-busy") || (restore(), holdMoved()));
  addEventListener("pageshow", ({ persisted }) => persisted && restore());
  document.addEventListener("input", ({ target }) => target.form === form && remember());
  // The x key names its row by the open card, wherever that row is.
  document.addEventListener("click", (event) => {
    const box = event.target.closest(".tick")?.control;
    if (box && event.isTrusted && isHeld(box)) event.preventDefault();
  });
  form.addEventListener("click", ({ target }) => target.dataset.ticks && tickAll(target.dataset.ticks === "all"));
  form.addEventListener("click", (event) => {
    // An edit or a rejection is under way, which this would overrule or lose.
    if (event.target.closest("[name=decision]") && document.querySelector(".card[data-in-use]")) event.preventDefault();
  });
  form.addEventListener("submit", (event) => event.defaultPrevented || forget());
}
