import json

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_search_follows_a_running_task_and_leads_to_each_match(server, page):
    task = server.api("/tasks", {"goal": "Take stock", "outside": True})["id"]

    def note(text):
        server.api(f"/tasks/{task}/notes", {"text": text})

    note("Shelf 1 needs a recount")
    note("All is well")
    page.goto(f"{server.url}/tasks/{task}")
    page.keyboard.type("/recount\n")
    expect(page.get_by_text("1 event matches.")).to_be_visible()
    box = page.get_by_label("Search the timeline")
    expect(box).to_have_value("recount")

    box.fill("half typed")
    note("Still well")
    note("Shelf 2 needs a recount")
    expect(page.get_by_text("2 events match.")).to_be_visible()
    expect(page.get_by_text("Still well")).to_be_hidden()
    expect(box).to_have_value("half typed")

    page.get_by_role("link", name="Shelf 2").click()
    expect(page.locator(".cited")).to_contain_text("Shelf 2")
    expect(page.get_by_text("Still well")).to_be_visible()
    page.get_by_role("link", name="Back to the matches").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Export the matches").click()
    assert [json.loads(line)["seq"] for line in download.value.path().read_text().splitlines()] == [2, 5]
