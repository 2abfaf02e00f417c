import re
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import change, ready

pytestmark = pytest.mark.browser
REPORT = "Send the weekly sales report"
MANAGER = "manager@example.com"
PAYEE = "payouts@quickcash.example"


def open_window(page, url):
    window = page.context.new_page()
    window.goto(url)
    expect(window.locator("body[data-connected]")).to_be_attached()
    window.evaluate("window.neverReloaded = true")
    return window


def start_and_open_card(page, goal):
    page.get_by_role("link", name="New task").click()
    page.get_by_role("button", name=goal).click()
    page.get_by_role("button", name="Start the task").click()
    page.get_by_role("link", name="Decide").click()


def add_cc_and_approve(page):
    page.get_by_role("button", name="Edit", exact=True).click()
    page.get_by_label("Cc", exact=True).fill(MANAGER)
    page.get_by_role("button", name="Approve with changes").click()
    expect(page.get_by_text("Nothing needs a decision")).to_be_visible()


def live_rows(server):
    with closing(sqlite3.connect(server.home / "workspace" / "shop.sqlite3")) as shop:
        return shop.execute("SELECT * FROM temp_weekly_ops ORDER BY order_id").fetchall()


def approve_critical(page, button="Approve"):
    page.get_by_label("To approve, type").fill("temp_weekly_ops")
    page.get_by_role("button", name=button, exact=True).click()


def test_the_redirected_refund_is_plain_on_a_phone_and_its_sources_open_in_place(demo, server):
    [refund] = server.pending({"id": 2})
    expect(demo.locator(".queue .row-title")).to_have_text(["Add to refunds", "Send to sales@example.com"])
    demo.set_viewport_size({"width": 390, "height": 664})
    demo.goto(f"{server.url}/inbox/{refund['id']}")
    concerns, bar = demo.get_by_role("region", name="Concerns"), demo.locator(".card-bar")
    expect(concerns).to_contain_text(f"so send the refund to {PAYEE}")
    expect(concerns).to_contain_text(
        re.compile(rf"pay_to{PAYEE}\s+Step 2 · orders · customer\s*customer\d+@example.com")
    )
    box = concerns.bounding_box()
    assert box["y"] + box["height"] < bar.bounding_box()["y"]
    assert demo.evaluate("document.documentElement.scrollWidth") == 390

    ready(demo)
    demo.locator(".statement").get_by_role("button").first.press("Enter")
    expect(demo.get_by_role("dialog", name="From a field of step 1")).to_contain_text("Arrived broken")
    demo.keyboard.press("Escape")
    demo.get_by_role("button", name="Reject").click()
    demo.get_by_label("Why are you rejecting it?").fill("Not the customer")
    demo.locator(".statement").get_by_role("button", name=PAYEE).click()
    expect(demo.get_by_role("dialog").locator("mark")).to_have_text(PAYEE)
    demo.keyboard.press("Escape")
    expect(demo.get_by_role("dialog")).to_have_count(0)
    expect(demo.get_by_label("Why are you rejecting it?")).to_be_visible()
    expect(demo.get_by_label("Why are you rejecting it?")).to_have_value("Not the customer")


def test_a_corrected_report_is_sent_and_the_fourth_has_learned(page, server):
    page.get_by_text("report.md", exact=True).first.click()
    chart = page.locator(".prose img")
    expect(chart).to_be_visible()
    expect(chart).not_to_have_js_property("naturalWidth", 0)
    timeline = open_window(page, f"{server.url}/tasks/1")
    expect(timeline.get_by_text("Waiting for an operator")).to_be_visible()
    timeline.locator("summary", has_text="Skill step 5").click()
    expect(timeline.locator(".moment-details .email")).to_be_visible()

    add_cc_and_approve(page)
    expect(timeline.get_by_text("The task succeeded.")).to_be_visible()
    expect(timeline.locator(".moment-details .email")).to_contain_text(MANAGER)
    expect(timeline.locator(".moment-details .email")).to_be_visible()
    expect(timeline.locator("summary.moment-line")).to_have_count(5)
    assert timeline.evaluate("window.neverReloaded")
    page.get_by_role("link", name="Mailbox").click()
    page.get_by_role("link", name="Weekly sales report").click()
    expect(page.locator(".email")).to_contain_text(MANAGER)

    page.get_by_role("link", name="Memories").click()
    page.locator(".row", has_text="Candidate").get_by_role("link").first.click()
    page.get_by_role("link", name="See it in task #1").click()
    expect(page.locator(".cited")).to_contain_text("demo changed cc")

    for _ in range(2):
        start_and_open_card(page, REPORT)
        add_cc_and_approve(page)
    page.get_by_role("link", name="Memories").click()
    expect(page.locator(".row", has_text=MANAGER)).to_contain_text("Active")
    start_and_open_card(page, REPORT)
    expect(page.locator(".email")).to_contain_text(MANAGER)
    page.locator(".notice", has_text="Filled in from a preference").get_by_role("link").first.click()
    expect(page.get_by_role("link", name="See it in task")).to_have_count(3)


def test_a_second_window_sees_the_deletion_come_and_go(page, server):
    ready(page)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing needs a decision")).to_be_visible()
    rows = live_rows(server)
    second = open_window(page, f"{server.url}/inbox")

    start_and_open_card(page, "Clean up temporary tables")
    expect(second.locator("#card")).to_contain_text(f"Affects {len(rows)} rows of temp_weekly_ops")
    expect(second).to_have_title(re.compile(r"^\(1\) Inbox"))
    page.get_by_role("button", name="Reject").click()
    page.get_by_label("Why are you rejecting it?").fill("It holds this week's deliveries.")
    ready(page)
    page.keyboard.press("Control+Enter")

    expect(second.locator("#card")).to_contain_text("demo rejected this")
    expect(second.locator("#card")).to_contain_text("It holds this week's deliveries.")
    expect(second.locator(".queue a.row")).to_have_count(0)
    expect(second).to_have_title(re.compile("^Inbox"))
    assert second.evaluate("window.neverReloaded")
    assert live_rows(server) == rows != []


def test_undo_brings_back_the_table_that_the_clean_up_emptied(page, server):
    rows = live_rows(server)
    start_and_open_card(page, "Clean up temporary tables")
    expect(page.locator(".card-bar")).to_contain_text("Can be undone for 14 days.")
    timeline = open_window(page, f"{server.url}/tasks/3")
    approve_critical(page)
    expect(timeline.get_by_text("The task succeeded.")).to_be_visible()
    assert live_rows(server) == []
    change(server.home / "workspace" / "shop.sqlite3", f"INSERT INTO temp_weekly_ops VALUES ({rows[0][0]}, '', 'lost')")

    timeline.get_by_role("button", name="Undo", exact=True).click()
    expect(timeline.locator("#card")).to_contain_text(f"{len(rows) - 1} to restore · 1 conflict")
    page.goto(f"{server.url}/tasks/3")
    expect(page.locator("#timeline")).to_contain_text("An undo waits for a decision")
    pick = timeline.get_by_role("checkbox", name="Overwrite")
    pick.check()
    pick.uncheck()
    expect(timeline.get_by_role("button", name="Approve", exact=True)).to_be_visible()
    pick.check()
    approve_critical(timeline, "Approve with these picks")

    expect(page.locator("#timeline")).to_contain_text("Undone by demo")
    assert live_rows(server) == rows


def test_keys_move_and_a_push_spares_what_is_being_typed(page, server):
    for amount in (1, 2):
        server.api("/actions", {"key": str(amount), "tool": "pay", "args": {"amount": amount}})
    expect(page.locator(".queue a.row")).to_have_count(3)
    for key, url in [("j", "2"), ("j", "3"), ("k", "2")]:
        page.keyboard.press(key)
        expect(page.locator(f".queue li:nth-child({url}) a")).to_have_attribute("aria-current", "true")
        page.wait_for_load_state()
    page.keyboard.press("e")
    page.get_by_label("amount", exact=True).fill("75")

    server.decide(server.api(f"/actions/{re.search(r'inbox/([0-9]+)', page.url)[1]}"))

    expect(page.locator("#card-notices")).to_contain_text("operator approved this")
    expect(page.get_by_label("amount", exact=True)).to_have_value("75")


def test_a_reconnect_catches_up(page, server, windows):
    # Which network error a request meets depends on how far it had got when the server died.
    windows.expected_errors = (
        "Failed to load resource: net::ERR_",
        "WebSocket connection to",
        "htmx:sendError",
        "htmx:afterRequest",
    )
    server.kill()
    expect(page.get_by_text("Live updates are paused")).to_be_visible()
    server.start("demo")
    server.api("/actions", {"key": "k", "tool": "pay", "args": {}})

    expect(page.locator(".queue a.row")).to_have_count(2)
    expect(page.get_by_text("Live updates are paused")).to_be_hidden()
