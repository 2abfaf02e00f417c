// Counts down each hold by the server's clock, which may not be the reader's.

const serverNow = Date.parse(document.querySelector("[data-now]")?.dataset.now);
const arrivedAt = performance.timeOrigin + (performance.getEntriesByType("navigation")[0]?.responseStart ?? 0);
const ahead = serverNow - arrivedAt || 0;

function tick() {
  for (const hold of document.querySelectorAll("[data-held-until]")) {
    const left = Math.ceil((Date.parse(hold.dataset.heldUntil) - Date.now() - ahead) / 1000);
    const [countdown, text] = [hold.querySelector(".countdown"), `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`];
    if (left <= 0) end(hold);
    else if (countdown.textContent !== text) countdown.textContent = text;
  }
}

// Only the server knows whether the call has started, so this does not say that it is too late.
function end(hold) {
  hold.removeAttribute("data-held-until");
  hold.querySelector("[data-during]").hidden = true;
  hold.querySelector("[data-after]").hidden = false;
}

tick();
document.addEventListener("htmx:load", tick);
setInterval(tick, 250);
