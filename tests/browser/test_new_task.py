from playwright.sync_api import expect


def test_the_form_guards_what_was_entered_and_fits_a_phone(page, server, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{server.url}/tasks/templates/new")
    page.get_by_label("Name").fill("Stocktaking")
    page.get_by_label("Goal").fill("Count")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("heading", name="Stocktaking")).to_be_visible()
    page.goto(f"{server.url}/tasks/new")
    assert page.locator("#id_agent").bounding_box()["x"] == page.locator("#id_task_type").bounding_box()["x"]
    page.locator("#id_goal").fill("Half a thought")
    page.get_by_role("link", name="Stocktaking").click()  # Playwright declines the question.
    expect(page.locator("#id_goal")).to_have_value("Half a thought")
    files, chooser = [tmp_path / name for name in "abc"], page.get_by_label("Attachments")
    for path in files:
        with path.open("wb") as file:
            file.truncate(24 * 2**20)
    chooser.set_input_files(files)
    assert "60 MB" in chooser.evaluate("input => input.validationMessage")
    chooser.set_input_files(files[:2])
    assert chooser.evaluate("input => input.validity.valid")
