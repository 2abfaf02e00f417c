import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import change, change_rules, ready

pytestmark = pytest.mark.browser


def present(server, key, tool, **args):
    return server.api("/actions", {"key": key, "tool": tool, "args": args})


def settled(page):
    expect(page.locator("body[data-connected]")).to_be_attached()


def press_to_open(page, key):
    ready(page)
    with page.expect_navigation():
        page.keyboard.press(key)
    settled(page)


def test_two_operators_make_a_quorum(page, server, browser):
    change_rules(server, "quorum = 2")
    action = present(server, "k", "shell", command="rm -r build")
    second = browser.new_context().new_page()
    second.goto(re.search(r"http\S+", server.command("login", "operator", TASKAGENT_PUBLIC_URL=server.url).stdout)[0])
    second.get_by_role("button", name="Sign in").click()
    for window in (page, second):
        window.goto(f"{server.url}/inbox/{action['id']}?tool=shell")
        expect(window.locator("#ballot")).to_contain_text("0 of 2 approvals")

    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("It waits for 1 more approval.")).to_be_visible()
    expect(page.get_by_text("You have approved this.")).to_be_visible()
    expect(second.locator("#ballot")).to_contain_text("1 of 2 approvals")
    assert server.api(f"/actions/{action['id']}")["status"] == "pending"
    second.get_by_role("button", name="Approve").click()
    expect(page.locator("#card-notices")).to_contain_text("demo, operator approved this")

    change(server.home / "taskagent.sqlite3", "UPDATE accounts_account SET is_active = 0 WHERE name = 'operator'")
    server.api("/actions", {"key": "push", "tool": "pay", "args": {}}, who="agent")
    expect(second).to_have_url(re.compile("/sign-in"))


def test_a_preview_that_drifts_while_paused_is_asked_again(page, server):
    page.get_by_role("link", name="New task").click()
    page.get_by_role("button", name="Clean up temporary tables").click()
    page.get_by_role("button", name="Start the task").click()
    page.get_by_role("link", name="Decide").click()
    card = page.url
    page.get_by_role("link", name="Pause all agents").click()
    page.get_by_label("Why are you pausing them?").fill("The warehouse is counting stock.")
    page.get_by_role("button", name="Pause all agents").click()
    expect(page.get_by_text("demo paused all agents.")).to_be_visible()
    page.goto(card)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("This is of critical risk.")).to_be_visible()
    page.get_by_label("To approve, type").fill("temp_weekly_ops")
    press_to_open(page, "Control+Enter")

    every_order = "INSERT OR IGNORE INTO temp_weekly_ops SELECT id, ordered_on, 'packing' FROM orders"
    change(server.home / "workspace" / "shop.sqlite3", every_order)
    page.goto(card)
    page.get_by_role("button", name="Resume").click()

    expect(page.locator("#card")).to_contain_text("This has changed since it was presented")
    expect(page.locator("#card")).to_contain_text("and would now affect")
    expect(page.get_by_label("To approve, type")).to_have_value("")


def test_keyboard_triage(page, server):
    commands = ["make test", "make lint", "npm test"]
    first, second, third = (present(server, command, "shell", command=command) for command in commands)
    page.get_by_text("Filter", exact=True).click()
    with page.expect_navigation():
        page.get_by_label("Risk").select_option("low")
    settled(page)
    page.keyboard.press("x")
    press_to_open(page, "j")
    page.keyboard.press("x")
    present(server, "late", "shell", command="make docs")
    expect(page.locator(".queue a.row")).to_have_count(4)
    expect(page.locator(".tick :checked")).to_have_count(2)

    press_to_open(page, "Control+Shift+Enter")
    expect(page.get_by_text("Approved 2 calls.")).to_be_visible()
    page.keyboard.press("r")
    page.get_by_label("Why are you rejecting it?").fill("We use make.")
    press_to_open(page, "Control+Enter")

    expect(page).to_have_url(re.compile(r"/inbox/\d+\?risk=low$"))
    expect(page.locator(".precedent.rejected")).to_contain_text("We use make.")
    statuses = [server.api(f"/actions/{action['id']}")["status"] for action in (first, second, third)]
    assert statuses == ["approved", "approved", "rejected"]

    page.goto(f"{server.url}/inbox")
    ready(page)
    page.keyboard.press("/")
    page.keyboard.type("half typed")
    flood = [present(server, str(number), "delete_record", id=number) for number in range(6)]
    expect(page.get_by_role("link", name="6 calls of delete_record")).to_be_visible()
    expect(page).to_have_title(re.compile(r"^\(8\) Inbox"))
    expect(page.get_by_label("Search the calls")).to_have_value("half typed")
    page.get_by_label("Search the calls").blur()
    for key in "jjo":
        press_to_open(page, key)
    expect(page.locator(".queue a.row")).to_have_count(6)
    page.get_by_role("link", name="Reject all").click()
    page.get_by_role("button", name="Reject 6 calls").click()
    expect(page.get_by_role("heading", name="Rejected 6 of 6 calls")).to_be_visible()
    assert server.api(f"/actions/{flood[-1]['id']}")["status"] == "rejected"


def test_a_card_that_a_new_rule_denies_can_only_be_closed(page, server):
    action = present(server, "k", "shell", command="rm -r build")
    change_rules(server, "effect = 'deny' WHERE risk = 'high'")
    page.goto(f"{server.url}/inbox/{action['id']}")
    ready(page)
    expect(page.get_by_text("A rule now denies this call.")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("button", name="Close it and tell the agent").click()
    expect(page.get_by_text("The gate refused this")).to_be_visible()
    assert server.api(f"/actions/{action['id']}")["status"] == "rejected"


def test_a_held_approval_is_taken_back_on_a_phone_and_later_is_too_late(page, server):
    change_rules(server, "hold_seconds = 300")
    action = present(server, "k", "shell", command="rm notes.txt")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{server.url}/inbox/{action['id']}")
    message = page.locator(".toasts")

    def approve():
        ready(page)
        with page.expect_navigation():
            page.get_by_role("button", name="Approve").click()

    approve()
    expect(message.locator(".countdown[aria-hidden]")).to_have_text(re.compile(r"^4:\d\d$"))
    shown = message.bounding_box()
    assert shown["y"] + shown["height"] < page.locator(".card-bar").bounding_box()["y"] - 100  # a miss approves nothing
    message.get_by_role("button", name="Take back").click()
    expect(page.locator("#card")).to_contain_text("demo took the approval back.")
    for place in (f"/tasks/{action['task']}", f"/inbox/{action['id']}"):
        approve()
        page.goto(server.url + place)
        expect(page.locator("main .countdown")).to_have_text(re.compile(r"\d:\d\d"))
        page.get_by_role("button", name="Take back").click()
        expect(message).to_contain_text("Taken back:")

    approve()
    change(server.home / "taskagent.sqlite3", "UPDATE approvals_revision SET hold_seconds = 0")
    change_rules(server, "hold_seconds = 0")
    server.api(f"/actions/{action['id']}/claim", {})
    expect(message).to_contain_text("Too late to take it back")


def test_a_kind_of_command_is_allowed_listed_and_revoked(page, server):
    def tag(name):
        call = {"key": name, "session": "s", "tool": "shell", "args": {"command": f"git tag {name}"}}
        return server.api("/actions", call)

    first = tag("v1")
    page.goto(f"{server.url}/inbox/{first['id']}")
    page.get_by_role("button", name="Allow for the rest of the task").click()
    page.get_by_label("Also every command of this kind: git tag …").check()
    ready(page)
    with page.expect_navigation():
        page.get_by_role("button", name="Approve and allow").click()
    page.goto(f"{server.url}/tasks/{first['task']}")
    second = tag("v2")
    expect(page.locator("#allowances")).to_contain_text("Passed 1 call")
    page.get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("revoked the allowance for")).to_be_visible()
    assert server.api(f"/actions/{second['id']}")["status"] == "pending"
