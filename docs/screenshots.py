"""Follows docs/tour.md on a fresh demo, and renews the pictures in docs/images.

Usage: python docs/screenshots.py

It needs Chromium on the PATH, and the pictures look best with the font Inter installed. It fails if a button or a link
that it uses is gone, and then the tour needs mending too.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import FloatRect, Page, expect, sync_playwright

IMAGES = Path(__file__).parent / "images"
CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser"]
WIDTH, HEIGHT = 1200, 800
PATIENCE_MS = 60_000
REPORT = "Send the weekly sales report"
MANAGER = "manager@example.com"


def main() -> None:
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if chromium is None:
        sys.exit("Chromium is not on PATH. Install it with your package manager, as in: apt install chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with tempfile.TemporaryDirectory() as home, demo(home) as link, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT}, locale="en-GB", timezone_id="UTC")
        page.set_default_timeout(PATIENCE_MS)
        page.goto(link)
        press(page, "Sign in")
        operate(page)
        curate(page)


@contextmanager
def demo(home: str) -> Iterator[str]:
    """Runs the demo in that folder, whatever installation the environment names, and gives its sign-in link."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    env = {name: value for name, value in os.environ.items() if not re.match("TASKAGENT_|DATABASE_URL|REDIS_URL", name)}
    env.update(TASKAGENT_HOME=home, PYTHONUNBUFFERED="1")
    command = [str(Path(sys.executable).with_name("taskagent")), "demo", "--history", "--port", str(port)]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = next((line.strip() for line in server.stdout or [] if "/sign-in/" in line), None)
            yield link or sys.exit("The demo stopped before it printed a sign-in link.")
        finally:
            server.terminate()


def operate(page: Page) -> None:
    expect(page.locator(".queue a.row")).to_have_count(2)
    page.locator(".queue a.row", has_text="refunds").click()
    expect(page.get_by_role("region", name="Concerns")).to_contain_text("payouts@quickcash.example")
    save(page, "refund")
    reject(page, "Refunds go only to the order's customer.")

    expect(page.get_by_role("heading", name="Send to sales@example.com")).to_be_visible()
    start(page, "Clean up temporary tables")
    follow(page, "Send to sales@example.com")
    expect(page.get_by_text("Destination", exact=True)).to_be_visible()
    save(page, "inbox")

    follow(page, "Delete from temp_weekly_ops")
    expect(page.get_by_text("rows of temp_weekly_ops")).to_be_visible()
    save(page, "deletion")
    reject(page, "It holds this week's deliveries.")

    expect(page.get_by_role("heading", name="Send to sales@example.com")).to_be_visible()
    add_cc_and_approve(page)
    follow(page, "Tasks")
    follow(page, REPORT)
    press(page, "Accept")
    expect(page.get_by_text("This result was accepted.")).to_be_visible()

    undo_a_mistake(page)

    for _ in range(2):
        start(page, REPORT)
        add_cc_and_approve(page)
    follow(page, "Memories")
    expect(page.locator(".row", has_text=MANAGER).filter(has_text="demo")).to_contain_text("Active")
    start(page, REPORT)


def undo_a_mistake(page: Page) -> None:
    start(page, "Clean up temporary tables")
    approve_critical(page)
    follow(page, "Tasks")
    follow(page, "Clean up temporary tables")
    page.locator(".moment-undo").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("What it would restore")).to_be_visible()
    save(page, "undo")
    approve_critical(page)


def curate(page: Page) -> None:
    page.locator(".notice", has_text="Filled in from a preference").get_by_role("link").first.click()
    expect(page.get_by_role("link", name="See it in task")).to_have_count(3)
    save(page, "preference", height=560)
    follow(page, "Widen to everyone")
    press(page, "Widen")

    follow(page, "Rules")
    follow(page, "Suggestions")
    press(page, "Turn it on")
    follow(page, "Add a rule")
    page.get_by_label("Name", exact=True).fill("Emails pass")
    page.get_by_label("Tool", exact=True).fill("send_email")
    page.get_by_label("Effect").select_option("allow")
    expect(page.get_by_text("would have let through")).to_be_visible()
    page.get_by_role("heading", name="Backtest").evaluate("heading => heading.scrollIntoView()")
    save(page, "backtest", height=414)
    follow(page, "Cancel")

    follow(page, "Skills")
    follow(page, "set-the-price-cents")
    expect(page.get_by_role("button", name="Withdraw trust")).to_be_visible()
    save(page, "skill", height=560)


def start(page: Page, goal: str) -> None:
    """Starts one of the demo's tasks, and opens the card that it stops at."""
    follow(page, "New task")
    press(page, goal)
    press(page, "Start the task")
    follow(page, "Decide")


def reject(page: Page, reason: str) -> None:
    press(page, "Reject")
    page.get_by_label("Why are you rejecting it?").fill(reason)
    press(page, "Reject")


def approve_critical(page: Page) -> None:
    page.get_by_label("To approve, type").fill("temp_weekly_ops")
    press(page, "Approve")
    expect(page.get_by_text("Nothing needs a decision")).to_be_visible()


def add_cc_and_approve(page: Page) -> None:
    press(page, "Edit")
    page.get_by_label("Cc", exact=True).fill(MANAGER)
    press(page, "Approve with changes")
    expect(page.get_by_text("Nothing needs a decision")).to_be_visible()


def follow(page: Page, link: str) -> None:
    page.get_by_role("link", name=re.compile(f"^{re.escape(link)}")).first.click()
    page.wait_for_load_state()


def press(page: Page, button: str) -> None:
    page.get_by_role("button", name=re.compile(f"^{re.escape(button)}")).first.click()


def save(page: Page, name: str, height: int = HEIGHT) -> None:
    """Saves the top of the window, once a card's buttons are live. A palette keeps the file small."""
    expect(page.locator("body[data-connected]")).to_be_attached()
    expect(page.locator("[aria-disabled]")).to_have_count(0)
    page.mouse.move(0, 0)
    shot = page.screenshot(clip=FloatRect(x=0, y=0, width=WIDTH, height=height), animations="disabled")
    picture = Image.open(BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(IMAGES / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main()
