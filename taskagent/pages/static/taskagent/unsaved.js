// Leaving the page asks first if a form marked [data-unsaved] holds typed text. The mark's value is the question.

import { holdWhileLeaving } from "./hold.js";

const unsaved = () => document.querySelector("form[data-unsaved][data-dirty]:not([aria-busy]), form[data-dirty][inert]");
let isAgreed = false;

// Phones do not ask before unloading, so links and other forms ask for themselves.
function ask(event) {
  const form = unsaved();
  if (!form || form === event.target || event.defaultPrevented) return;
  isAgreed = confirm(form.dataset.unsaved);
  if (!isAgreed) event.preventDefault();
}

document.addEventListener("submit", ask, true);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]:not([href^='#'], [download], [target])");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  ask(event);
  if (!event.defaultPrevented) holdWhileLeaving();
});

addEventListener("beforeunload", (event) => {
  if (unsaved() && !isAgreed) event.preventDefault();
  else holdWhileLeaving();
  isAgreed = false;
});
