import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server import Server, until

CHROMIUMS = ["chromium-headless-shell", "chromium", "chromium-browser"]  # the quickest first

expect.set_options(timeout=15_000)  # under the pages' own heartbeat, so that only a push can satisfy it


def change(database, statement):
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        connection.execute(statement)


def change_rules(server, assignments):
    """Behind the server's back, with a new version of the configuration so that it notices."""
    database = server.home / "taskagent.sqlite3"
    change(database, f"UPDATE approvals_rule SET {assignments}")
    change(database, "INSERT INTO approvals_configchange VALUES (abs(random() % 1000000000))")


def ready(page):
    """Waits until the page's scripts have run, and its card has been showing for long enough to be decided."""
    expect(page.locator("body[data-connected]")).to_be_attached()
    expect(page.locator("[aria-disabled]")).to_have_count(0)


@contextmanager
def running_chromium():
    """Django refuses database calls meanwhile, since Playwright runs an event loop."""
    chromium = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH. Install it with your package manager, as in: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def chromium():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def browser(chromium):
    yield chromium
    for context in chromium.contexts:
        context.close()


@pytest.fixture
def windows(browser):
    """One person's windows. Any console error fails the test, and a broken content security policy is one.

    A test that causes errors on purpose names how they begin in `expected_errors`, since they may be logged late.
    """
    context = browser.new_context(viewport={"width": 1280, "height": 860}, timezone_id="Asia/Tokyo", locale="en-GB")
    errors = []
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on("weberror", lambda failure: errors.append(str(failure.error)))
    context.expected_errors = ()
    yield context
    assert [error for error in errors if not error.startswith(context.expected_errors)] == []


@pytest.fixture(scope="session")
def prepared_demo(tmp_path_factory, prepared_database):
    """The data folder of a demo whose two tasks have reached the gate. That takes seconds, and copying does not."""
    with Server(tmp_path_factory.mktemp("demo") / "home") as server:
        shutil.copy(prepared_database, server.home)
        process = server.start("demo")
        for task in (1, 2):
            until(lambda task=task: server.api(f"/tasks/{task}")["status"] == "waiting")
        process.terminate()
        process.wait(60)
    return server


@pytest.fixture
def demo(server, windows, prepared_demo):
    """Signed in to the real demo."""
    shutil.copytree(prepared_demo.home, server.home, dirs_exist_ok=True)
    server.tokens |= prepared_demo.tokens
    server.start("demo")
    page = windows.new_page()
    page.goto(server.link)
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("link", name="New task")).to_be_visible()
    return page


@pytest.fixture
def page(demo, server):
    """The demo without its refund, so that only the first report's email is waiting."""
    server.api("/tasks/2/cancel", {})
    demo.goto(f"{server.url}/inbox")
    expect(demo.get_by_role("heading", name="Send to sales@example.com")).to_be_visible(timeout=60_000)
    return demo
