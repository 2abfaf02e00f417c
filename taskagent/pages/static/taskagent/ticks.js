// The inbox's ticks outlive pushes and moving between cards. Each names a revision, so a changed call loses its tick.

const form = document.getElementById("together");
const boxes = () => [...document.querySelectorAll(".tick input")];

function restore() {
  const ticked = JSON.parse(sessionStorage.getItem("ticks") ?? "[]");
  for (const box of boxes()) box.checked = ticked.includes(box.value);
  remember();
}

function remember() {
  const ticked = boxes().filter((box) => box.checked);
  sessionStorage.setItem("ticks", JSON.stringify(ticked.map((box) => box.value)));
  form.hidden = !ticked.length;
  form.querySelector("output").value = ticked.length;
  if (form.hidden) form.removeAttribute("data-dirty");
}

function tickAll(isTicked) {
  for (const box of boxes()) box.checked = isTicked;
  remember();
}

if (form) {
  restore();
  document.addEventListener("htmx:load", restore);
  document.addEventListener("change", ({ target }) => target.matches(".tick input") && remember());
  form.addEventListener("click", ({ target }) => target.dataset.ticks && tickAll(target.dataset.ticks === "all"));
  form.addEventListener("submit", () => sessionStorage.removeItem("ticks"));
}
