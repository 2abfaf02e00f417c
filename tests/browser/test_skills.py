import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


def test_an_admin_mends_a_mistake_in_a_skill_and_tries_it(page):
    page.get_by_role("link", name="Skills", exact=True).click()
    page.get_by_role("link", name="clean-up-temporary-tables").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    editor = page.get_by_label("The skill, as YAML")
    editor.fill(editor.input_value().replace("default: temp_weekly_ops", "default: [temp_scratch]"))
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("parameters.table.default")
    expect(editor).to_be_focused()
    page.keyboard.press("Shift+Home")  # the caret waits at the end of that line
    page.keyboard.type("    default: temp_scratch")
    page.get_by_role("button", name="Save", exact=True).click()

    page.get_by_role("link", name="Try it").click()
    page.get_by_role("button", name="Try", exact=True).click()
    page.get_by_label("What the call would return").fill('{"rows": []}')
    page.get_by_role("button", name="Show what comes next").click()
    expect(page.locator("#trial")).to_contain_text('row_count FROM "temp_scratch"')
