// A push makes the page fetch itself again, and take each [data-live] region from the answer.

const HEARTBEAT_MS = 20_000;
const PAUSE_MS = 250;
const CLICK_MS = 400;
const opened = new Map(); // each <details> that the reader has toggled, by id
const drawn = new WeakMap(); // the markup that each region last came with
let click = Promise.resolve();
let isFetching = false;
let isStale = false;

export async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  while (isStale) {
    isStale = false;
    await fetchPage().catch(() => {}); // the socket reports being offline, and its return fetches again
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
  isFetching = false;
}

async function fetchPage() {
  const source = document.querySelector("[data-source]")?.dataset.source ?? location.href;
  const response = await fetch(source, { headers: { "HX-Request": "true" }, cache: "no-store" });
  if (response.status === 403 || new URL(response.url).pathname === signIn()) return leave();
  if (!response.ok || response.redirected) return;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  await click;
  document.title = page.title;
  document.dispatchEvent(new CustomEvent("live:fetched", { detail: page }));
  for (const region of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(region.id);
    if (!fresh || !region.isConnected || !mayReplace(region, fresh)) continue;
    drawn.set(fresh, markup(fresh));
    replace(region, fresh);
  }
}

const signIn = () => document.querySelector("#signed-out a").pathname;

// The page's own address leads to sign-in, and back afterwards. Text that is being typed stays, to be copied.
function leave() {
  if (document.querySelector("[data-dirty]")) document.getElementById("signed-out").hidden = false;
  else location.replace(location.pathname + location.search);
}

function mayReplace(region, fresh) {
  const isTyping = region.querySelector("[data-dirty], [data-in-use], form[aria-busy], textarea:focus, select:focus, input:focus:not(.tick *)");
  const version = region.dataset.live || fresh.dataset.live;
  const isSame = version ? region.dataset.live === fresh.dataset.live : drawn.get(region) === markup(fresh);
  return !isTyping && !isSame;
}

const markup = (region) => region.innerHTML.replaceAll(/name="csrfmiddlewaretoken" value="\w+"/g, "");

export function replace(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement.id;
  const scrolled = [...old.querySelectorAll("[id]")].filter((part) => part.scrollTop).map((part) => [part.id, part.scrollTop]);
  old.replaceWith(fresh);
  welcome(fresh);
  for (const [id, top] of scrolled) document.getElementById(id)?.scrollTo({ top });
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

export function welcome(element) {
  htmx.process(element);
  htmx.trigger(element, "htmx:load");
}

function concernsPage({ topic, task }) {
  const topics = [...document.querySelectorAll("[data-topics]")].flatMap((part) => part.dataset.topics.split(" "));
  return topics.includes(topic) || topics.includes(`${topic}-${task}`);
}

function connect(failures = 0) {
  const socket = new WebSocket(location.origin.replace("http", "ws") + "/live");
  let heartbeat;
  socket.onopen = () => {
    failures = 0;
    showConnected(true);
    refresh();
    // Some things change with no push, such as a worker falling silent.
    heartbeat = setInterval(() => (socket.send("{}"), refresh()), HEARTBEAT_MS);
  };
  socket.onmessage = ({ data }) => concernsPage(JSON.parse(data)) && refresh();
  socket.onclose = () => {
    clearInterval(heartbeat);
    if (failures) showConnected(false);
    refresh(); // it finds out if we were signed out; behind a proxy that passes no sockets, it becomes polling
    setTimeout(connect, Math.min(500 * 2 ** failures, 10_000), failures + 1);
  };
}

function showConnected(isConnected) {
  document.body.toggleAttribute("data-connected", isConnected);
  document.getElementById("offline").hidden = isConnected;
  if (isConnected) document.getElementById("signed-out").hidden = true;
}

// Replacing a link between the press and the release would swallow the click.
document.addEventListener("pointerdown", () => (click = new Promise((resolve) => setTimeout(resolve, CLICK_MS))));
document.addEventListener("toggle", ({ target }) => target.id && opened.set(target.id, target.open), true);
document.addEventListener("htmx:load", ({ target }) => {
  for (const details of target.querySelectorAll("details[id]")) details.open = opened.get(details.id) ?? details.open;
});
addEventListener("pageshow", ({ persisted }) => persisted && "topics" in document.body.dataset && refresh());
if ("topics" in document.body.dataset) connect();
