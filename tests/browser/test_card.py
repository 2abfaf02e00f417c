"""The card decides only what was meant, however slow the server and however quick the person.

The pages' timers stand still unless a test moves them on, so nothing here depends on the speed of the machine.
"""

import re
import shutil
import uuid
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import change_rules
from tests.server import Server, until

pytestmark = pytest.mark.browser
PHONE = {"width": 390, "height": 800}
# Stands in for the timers of hold.js alone. Playwright's clock would also stop the page's pushes.
STILL_TIMERS = """{
  const waiting = new Map(), [set, clear] = [setTimeout, clearTimeout];
  window.setTimeout = (run, ms, ...args) => {
    if (run.name !== "release") return set(run, ms, ...args);
    const id = set(() => {});
    waiting.set(id, () => run(...args));
    return id;
  };
  window.clearTimeout = (id) => (waiting.delete(id), clear(id));
  window.passTime = () => [...waiting].forEach(([id, run]) => (waiting.delete(id), run()));
  addEventListener("submit", (event) => (window.sent = !event.defaultPrevented));
}"""


class Desk:
    """An operator's window on a server, and the calls that wait there."""

    def __init__(self, server, page):
        self.server, self.page, self.keys = server, page, page.keyboard

    def present(self, tool="shell", **args):
        return self.server.api("/actions", {"key": uuid.uuid4().hex, "tool": tool, "args": args})["id"]

    def action(self, pk):
        return self.server.api(f"/actions/{pk}")

    def decided(self, pk):
        return until(lambda: (action := self.action(pk))["status"] != "pending" and action)

    def open(self, pk):
        self.page.goto(f"{self.server.url}/inbox/{pk}")
        self.read()

    def arrive(self, pk):
        expect(self.page.locator(f"#card[data-live^='{pk}-']")).to_be_attached()
        expect(self.page.locator("body[data-connected]")).to_be_attached()

    def read(self):
        """Lets the wait pass: the script's, the stylesheet's and the server's."""
        expect(self.page.locator("body[data-connected]")).to_be_attached()
        self.page.evaluate("""() => {
          passTime();
          for (const animation of document.getAnimations()) animation.finish();
          for (const field of document.getElementsByName("drawn_at")) field.value = 0;
        }""")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def is_refused(self, keys="Control+Enter"):
        self.keys.press(keys)
        return not self.page.evaluate("window.sent")

    @contextmanager
    def slow(self):
        """Holds back every request but the page's own refreshes, and yields them."""
        held, pattern = [], "**/inbox**"

        def hold(route):
            request = route.request
            held.append(route) if request.is_navigation_request() or request.method == "POST" else route.continue_()

        self.page.route(pattern, hold)
        yield held
        self.page.unroute(pattern)  # which lets them go


@pytest.fixture(scope="module")
def site(tmp_path_factory, prepared_database):
    with Server(tmp_path_factory.mktemp("card") / "home") as server:
        shutil.copy(prepared_database, server.home)
        server.start()
        server.token("operator")
        server.cookies = []
        yield server


@pytest.fixture
def desk(site, windows):
    """Signed in, with an empty inbox."""
    for action in site.api("/actions?status=pending")["items"]:
        site.decide(action, "reject")
    windows.add_init_script(STILL_TIMERS)
    windows.add_cookies(site.cookies)
    page = windows.new_page()
    if not site.cookies:
        page.goto(re.search(r"http\S+", site.command("login", "operator", TASKAGENT_PUBLIC_URL=site.url).stdout)[0])
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/inbox")
        site.cookies = windows.cookies()
    return Desk(site, page)


@pytest.fixture
def _two_votes(site):
    """So that someone else's edit leaves the call waiting."""
    change_rules(site, "quorum = 2")
    yield
    change_rules(site, "quorum = 1")


def test_keys_reach_only_the_card_and_the_mode_that_they_were_meant_for(desk):
    bare, reasoned, left, reached = (desk.present(command=f"rm -r {name}") for name in "abcd")
    question = desk.present("ask_person", question="Which?", options=[{"label": "Red"}, {"label": "Blue"}])
    desk.open(bare)
    with desk.slow():
        desk.keys.press("r")
        desk.keys.press("Control+Enter")
    assert desk.decided(bare)["status"] == "rejected"

    desk.arrive(reasoned)
    assert desk.is_refused()
    expect(desk.button("Approve")).to_be_disabled()
    desk.read()
    with desk.slow():
        desk.keys.type("rare data, keep it")
        desk.keys.press("Escape")
        desk.keys.press("Control+Enter")
    assert [desk.decided(reasoned)[name] for name in ("status", "comment")] == ["rejected", "are data, keep it"]

    desk.arrive(left)
    desk.read()
    desk.keys.type("no")  # in the belief that the reason's box is open
    assert desk.is_refused()
    desk.read()
    desk.page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', {persisted: true}))")
    assert desk.is_refused()
    desk.read()
    with desk.slow() as requests:
        desk.keys.press("j")
        desk.keys.press("Control+Enter")
    assert "POST" not in [route.request.method for route in requests]

    desk.arrive(reached)
    desk.read()
    desk.keys.down("Control")
    desk.keys.down("Enter")
    desk.arrive(question)
    desk.keys.up("Control")
    desk.keys.press("2")
    expect(desk.page.locator(".choice :checked")).to_have_count(0)
    desk.read()
    desk.keys.press("2")
    desk.keys.down("Control")
    desk.keys.down("Enter")  # still held from the card before
    assert not desk.page.evaluate("window.sent")
    desk.keys.up("Enter")
    desk.keys.up("Control")
    desk.keys.press("Control+Enter")
    assert desk.decided(question)["result"]["answer"] == "Blue"
    assert [desk.action(pk)["status"] for pk in (left, reached)] == ["pending", "approved"]


def test_taps_decide_nothing_that_has_just_appeared_or_moved(desk):
    first, second, third, fourth = (desk.present(command=f"make {name}") for name in ("test", "lint", "docs", "check"))
    desk.page.set_viewport_size(PHONE)
    desk.open(first)
    box = desk.button("Approve").bounding_box()
    spot = (box["x"] + 20, box["y"] + 20)
    with desk.slow():
        desk.page.mouse.click(*spot)
        desk.page.mouse.click(*spot)
    desk.arrive(second)
    desk.page.evaluate("document.getAnimations().forEach((animation) => animation.finish())")
    desk.page.mouse.click(*spot)
    assert not desk.page.evaluate("window.sent")
    assert [desk.action(pk)["status"] for pk in (first, second)] == ["approved", "pending"]

    desk.page.goto(f"{desk.server.url}/inbox")
    desk.read()
    box = until(desk.page.locator(f"#tick-{third}").bounding_box)  # there is none while the list is being redrawn
    desk.server.decide(desk.action(second))
    expect(desk.page.locator(".tick")).to_have_count(2)
    desk.page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(desk.page.locator(".tick :checked")).to_have_count(0)
    desk.read()
    desk.page.mouse.click(box["x"] + 5, box["y"] + 5)
    expect(desk.page.locator(f"#tick-{fourth}")).to_be_checked()


def test_a_tap_does_not_close_a_denied_call_that_has_just_appeared(desk):
    pk = desk.present("pay", amount=5)
    change_rules(desk.server, "effect = 'deny' WHERE effect = 'ask'")
    try:
        desk.page.goto(f"{desk.server.url}/inbox/{pk}")
        desk.arrive(pk)
        close = desk.button("Close it and tell the agent")
        with desk.slow() as requests:
            close.dispatch_event("click")
            expect(desk.page.locator(".card[aria-busy]")).to_have_count(0)
        assert requests == []
        desk.read()
        close.click()
        assert desk.decided(pk)["status"] == "rejected"
    finally:
        change_rules(desk.server, "effect = 'ask' WHERE effect = 'deny'")


def test_an_edit_is_what_gets_approved(desk):
    pk, other = desk.present(command="make test", token="hunter2hunter2"), desk.present(command="make lint")
    desk.open(pk)
    desk.keys.type("xe")
    desk.page.get_by_label("command", exact=True).fill("make docs")
    assert desk.is_refused("Control+Shift+Enter")
    expect(desk.page.get_by_text("Finish with the open card first")).to_be_visible()
    desk.page.locator(f"#action-{other}").click()  # Playwright answers no to "Discard what you typed?"

    desk.page.route(
        "**/inbox/*", lambda route: route.fulfill(body="") if route.request.post_data else route.continue_()
    )
    desk.button("JSON").click()
    expect(desk.page.get_by_text("That did not get through")).to_be_visible()
    desk.page.unroute("**/inbox/*")
    with desk.slow():
        desk.button("JSON").click()
        assert desk.is_refused()
    expect(desk.page.get_by_label("Arguments")).to_have_value(re.compile(r"make docs.*\[secret:", re.DOTALL))
    desk.button("Reveal").click()
    expect(desk.page.get_by_label("Arguments")).to_have_value(re.compile("make docs.*hunter2", re.DOTALL))
    desk.button("Fields").click()
    expect(desk.page.get_by_label("command", exact=True)).to_have_value("make docs")
    desk.keys.press("r")
    desk.keys.press("Escape")
    expect(desk.button("Approve")).to_be_hidden()
    desk.read()
    desk.button("Approve with changes").click()
    assert desk.decided(pk)["args"] == {"command": "make docs", "token": "hunter2hunter2"}


def test_a_push_does_not_show_secrets_that_were_hidden_again(desk):
    pk = desk.present(command="make", token="hunter2hunter2")
    desk.open(f"{pk}?reveal=1")
    desk.button("Hide them").click()
    expect(desk.button("Reveal")).to_be_visible()
    desk.server.api(f"/actions/{pk}/decision", {"decision": "reject", "revision": 1}, who="admin")

    expect(desk.page.locator("#card-notices")).to_contain_text("rejected this")
    expect(desk.page.locator("#card")).not_to_contain_text("hunter2")


@pytest.mark.usefixtures("_two_votes")
def test_a_push_changes_neither_the_mode_nor_what_a_key_decides(desk):
    pk = desk.present("pay", amount=5, to="ann")

    def revise(**args):
        body = {"decision": "approve", "revision": desk.action(pk)["revision"], "args": args}
        desk.server.api(f"/actions/{pk}/decision", body, who="admin")

    desk.open(pk)
    revise(amount=5, to="bob")
    expect(desk.page.locator("#card")).to_contain_text("bob")
    assert desk.is_refused()

    desk.keys.press("r")
    desk.page.locator("#card h1").click()
    revise(amount=5, to="cy")
    expect(desk.page.get_by_text("This call has changed since you opened it")).to_be_visible()
    expect(desk.page.get_by_label("Why are you rejecting it?")).to_be_visible()
    desk.button("Show the change").click()
    expect(desk.page.locator("#card")).to_contain_text("+ cy")
    expect(desk.page.get_by_label("Why are you rejecting it?")).to_be_visible()

    desk.button("Back").click()
    desk.keys.press("e")
    desk.page.get_by_label("amount", exact=True).fill("7")
    revise(amount=5, to="di")
    desk.button("Show the change").click()
    expect(desk.page.get_by_label("to", exact=True)).to_have_value("di")
    expect(desk.page.get_by_label("amount", exact=True)).to_have_value("7")


def test_the_card_works_with_no_scripts(desk, browser):
    pk = desk.present("pay", amount=5)
    page = browser.new_context(java_script_enabled=False, storage_state=desk.page.context.storage_state()).new_page()
    page.goto(f"{desk.server.url}/inbox/{pk}")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("amount", exact=True).fill("7")
    page.get_by_label("amount", exact=True).press("Enter")
    page.get_by_role("button", name="JSON").click()
    expect(page.get_by_label("Arguments")).to_have_value(re.compile("7"))
    assert desk.action(pk)["status"] == "pending"
    page.get_by_role("button", name="Approve with changes").click()
    assert desk.decided(pk)["args"] == {"amount": 7}


def test_a_reader_is_not_held_up_or_misled(desk):
    """A toast takes no click, a critical name is one Tab away, a lost race shows the winner's call, and drafts stay."""
    page, server = desk.page, desk.server
    first, raced = desk.present(command="rm a"), desk.present("pay", amount=5)
    critical = desk.present("sql", query="DROP TABLE orders")
    desk.open(first)
    desk.keys.press("Control+Enter")
    desk.arrive(raced)
    assert page.locator(".toasts .tone-good").evaluate("""(toast) => {
      const { x, y, width } = toast.getBoundingClientRect(); // on its words, above the button that takes it back
      return !document.elementFromPoint(x + width / 2, y + 20).closest(".toasts");
    }""")

    desk.read()
    desk.keys.press("e")
    page.get_by_label("amount", exact=True).fill("777")
    server.api(f"/actions/{raced}/decision", {"decision": "approve", "revision": 1, "args": {"amount": 9}})
    expect(page.get_by_text("changed amount from 5 to 9.")).to_be_visible()
    expect(page.get_by_role("heading", name="Pay · amount 9")).to_be_visible()
    expect(page.get_by_label("amount", exact=True)).to_have_value("777")
    desk.button("Show the change").click()
    expect(page.locator("#unsent")).to_contain_text("777")

    desk.open(critical)
    desk.keys.press("Tab")
    expect(page.get_by_label("To approve, type")).to_be_focused()

    task = server.api("/tasks", {"goal": "Take stock", "outside": True})["id"]
    server.api(f"/tasks/{task}/finish", {"ok": True, "result": "Counted"})
    page.goto(f"{server.url}/tasks/{task}")
    page.get_by_label("Is this right?").fill("Half a thou")
    page.get_by_label("Search the timeline").fill("counted")
    desk.keys.press("Enter")
    expect(page.get_by_text("1 event matches.")).to_be_visible()
    expect(page.get_by_label("Is this right?")).to_have_value("Half a thou")
