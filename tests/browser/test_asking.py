import re
import threading

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import ready
from tests.driving import pay

pytestmark = pytest.mark.browser


def test_an_answer_arrives_beside_a_half_made_edit_which_is_then_remembered(server, model, ledger, windows):
    may_answer = threading.Event()
    model.play([pay("ann")], lambda request: may_answer.wait(60) and "The goal names Ann.")
    server.env |= model.environment
    server.start()
    [action] = server.pending(server.api("/tasks", {"goal": "Pay Ann", "task_type": "bills"}))
    page = windows.new_page()
    page.goto(re.search(r"http\S+", server.command("login", "operator", TASKAGENT_PUBLIC_URL=server.url).stdout)[0])
    page.get_by_role("button", name="Sign in").click()
    ready(page)

    page.get_by_role("button", name="Edit").click()
    page.get_by_role("textbox", name="currency").fill("USD")
    page.get_by_label("set currency to “USD”").check()
    page.get_by_label("Ask the agent").fill("Why Ann?")
    page.keyboard.press("Control+Enter")  # which asks, and approves nothing
    expect(page.get_by_text("Waiting for the agent’s answer.")).to_be_visible()
    expect(page.get_by_label("Ask the agent")).to_be_focused()  # or a follow-up's letters would press buttons
    page.locator("#id_comment").fill("Half a")
    may_answer.set()
    expect(page.locator("#inquiries")).to_contain_text("The goal names Ann.")
    page.keyboard.type(" thought")
    expect(page.locator("#id_comment")).to_have_value("Half a thought")
    assert server.api(f"/actions/{action['id']}")["status"] == "pending"

    ready(page)
    page.get_by_role("button", name="Approve with changes").click()
    page.locator(".toasts").get_by_role("link", name="set currency to “USD”").click()
    expect(page.get_by_text("Asked for this from now on.")).to_be_visible()
