// On a phone the navigation is one row that scrolls sideways.

const current = document.querySelector(".sidebar nav [aria-current]");
const row = current?.closest("nav");
if (row) row.scrollLeft = current.offsetLeft - (row.clientWidth - current.offsetWidth) / 2;
