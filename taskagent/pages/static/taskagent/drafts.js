// Text in a form marked [data-draft] outlasts a search, a link or a reload. It stays in its tab, until it is sent.

const keyOf = (field) => `draft ${location.pathname} ${field.name}`;
const fieldsIn = (root) => root.querySelectorAll(":is([data-draft] textarea, [data-draft] input[type=text])");

function withStorage(use) {
  try {
    use(sessionStorage);
  } catch {} // a browser may forbid it, or have no room
}

function keep(field) {
  withStorage((drafts) => (field.value ? drafts.setItem(keyOf(field), field.value) : drafts.removeItem(keyOf(field))));
}

function restore(root) {
  for (const field of fieldsIn(root)) {
    withStorage((drafts) => (field.value ||= drafts.getItem(keyOf(field)) ?? ""));
    keep(field); // a refused form comes back with its text
    if (field.value) field.form.toggleAttribute("data-dirty", true);
  }
}

document.addEventListener("input", ({ target }) => target.closest("[data-draft]") && keep(target));
document.addEventListener("submit", ({ target: form }) => {
  if (form.matches(".account")) withStorage((drafts) => drafts.clear());
  for (const field of fieldsIn(form)) withStorage((drafts) => drafts.removeItem(keyOf(field)));
});
document.addEventListener("htmx:load", ({ target }) => restore(target));
restore(document);
