"""From sending a call that must ask, to the last of many sockets hearing of it, and to its card in Chromium."""

import asyncio
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack

import httpx2
from playwright.async_api import Page, async_playwright
from websockets.asyncio.client import ClientConnection, connect

from benchmarks.load.figure import Figure, latency
from benchmarks.load.server import installation

SOCKETS, CALLS = 100, 40
SOCKET_AIM_MS, CARD_AIM_MS = 150, 300
QUIET_SECONDS = 0.7  # between calls, so that each finds the page at rest
NOTE_THE_CARD = """() => {
  window.shown = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.querySelector("article#card")) return;
    observer.disconnect();
    requestAnimationFrame(() => resolve(Date.now() / 1000));
  }).observe(document.body, { childList: true, subtree: true }));
}"""


def measure(postgres: str | None, size: float) -> Iterator[Figure]:
    count = round(SOCKETS * size)
    with installation(postgres) as site, site.client("operator") as api, site.signed_in() as pages, site.serving():
        heard, shown = zip(*asyncio.run(_delays(site.url, pages.cookies["sessionid"], api, count)), strict=True)
    yield latency(f"A push to the last of {count} sockets", heard, SOCKET_AIM_MS)
    yield latency(f"Its card in Chromium, beside {count} sockets", shown, CARD_AIM_MS)


async def _delays(url: str, session: str, api: httpx2.Client, count: int) -> list[tuple[float, float]]:
    async with AsyncExitStack() as stack:
        playwright = await stack.enter_async_context(async_playwright())
        chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        page = await (await playwright.chromium.launch(executable_path=chromium)).new_page()
        await page.context.add_cookies([{"name": "sessionid", "value": session, "url": url}])
        await page.goto(f"{url}/inbox")
        address, headers = f"ws{url[4:]}/live", {"Cookie": f"sessionid={session}", "Origin": url}
        opening = (connect(address, additional_headers=headers, proxy=None, max_queue=None) for _ in range(count))
        sockets = [await stack.enter_async_context(socket) for socket in opening]
        return [await _ask(number, api, sockets, page) for number in range(CALLS)]


async def _ask(number: int, api: httpx2.Client, sockets: list[ClientConnection], page: Page) -> tuple[float, float]:
    await page.goto(page.url.split("/inbox")[0] + "/inbox")
    await page.evaluate(NOTE_THE_CARD)
    await asyncio.sleep(QUIET_SECONDS)
    call = {"key": str(number), "tool": "send_email", "args": {"to": ["ann@example.com"], "body": f"Note {number}"}}
    sent = time.time()
    posting = asyncio.to_thread(api.post, "/actions", json=call)
    answer, *heard = await asyncio.gather(posting, *(_hear(socket, number + 1) for socket in sockets))
    shown = await page.evaluate("window.shown")
    assert answer.json()["id"] == number + 1
    api.post(f"/actions/{number + 1}/decision", json={"decision": "reject", "revision": 1})
    return max(heard) - sent, shown - sent


async def _hear(socket: ClientConnection, action: int) -> float:
    while json.loads(await socket.recv()) != {"topic": "inbox", "action": action}:
        pass
    return time.time()
