import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def assert_times_are_in(page, zone):
    time = page.locator("#card time").first
    expect(time).to_have_attribute("title", re.compile(".+"))
    moment = datetime.fromisoformat(time.get_attribute("datetime")).astimezone(ZoneInfo(zone))
    assert f"{moment:%H:%M:%S}" in time.get_attribute("title")


def test_a_reader_chooses_a_language_and_a_zone(page, server):
    card = page.url
    assert_times_are_in(page, "Asia/Tokyo")
    assert {cookie["name"]: cookie["value"] for cookie in page.context.cookies()}["taskagent_zone"] == "Asia/Tokyo"
    page.goto(f"{server.url}/settings/account")
    page.get_by_label("Language", exact=True).select_option("简体中文")
    page.get_by_label("Time zone", exact=True).fill("America/Lima")
    page.get_by_role("button", name="Save language and time zone").click()
    expect(page.get_by_text("语言和时区已保存。")).to_be_visible()
    page.goto(card)
    expect(page.get_by_role("heading", name="发送给 sales@example.com")).to_be_visible()
    assert_times_are_in(page, "America/Lima")
