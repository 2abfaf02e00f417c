import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_a_team_is_chosen_followed_live_and_traced_to_its_evidence(page):
    page.get_by_role("link", name="New task").click()
    page.get_by_role("textbox", name="Goal").fill("This week's market research")
    page.get_by_role("combobox", name="Team").select_option("market-research")
    expect(page.get_by_role("link", name="See its rehearsal")).to_be_visible()
    page.get_by_role("button", name="Start the task").click()

    expect(page.locator(".node", has=page.locator("#node-report"))).to_contain_text("Needs a decision", timeout=60_000)
    claim = page.locator(".claim", has_text="a re-check settled it").first
    claim.locator("summary").click()
    expect(claim.get_by_text("Against")).to_be_visible()
    claim.get_by_role("link").first.click()
    expect(page.locator(".cited")).to_be_visible()
    expect(page.get_by_role("link", name="See the team’s task")).to_be_visible()
