import pytest

from taskagent.tools.folder import Folder


@pytest.mark.parametrize(
    ("name", "content", "kind", "disposition"),
    [
        ("page.html", b"<script></script>", "application/octet-stream", "attachment"),
        ("drawing.svg", b"<svg/>", "application/octet-stream", "attachment"),
        ("fake.png", b"<html>", "application/octet-stream", "attachment"),
        ("图/表.png", b"\x89PNG\r\n\x1a\n", "image/png", "inline"),
    ],
)
def test_only_real_raster_pictures_are_inline(as_operator, task, name, content, kind, disposition):
    Folder(task.pk).write(name, content)
    url = f"/tasks/{task.pk}/files/{name}"
    response = as_operator.get(url)
    assert (response.content, response["Content-Type"]) == (content, kind)
    assert response["Content-Disposition"].startswith(disposition)
    assert "sandbox" in response["Content-Security-Policy"]
    assert response["X-Content-Type-Options"] == "nosniff"


def test_inputs_stay_as_uploaded_and_are_results_only_once_changed(as_operator, task):
    folder = Folder(task.pk)
    for name in ("kept.txt", "changed.txt"):
        folder.write(name, b"Before")
    task.attachments, task.status = dict(task.files.values_list("name", "blob")), "succeeded"
    task.save()
    folder.write("changed.txt", b"After")
    url = f"/tasks/{task.pk}"
    page = as_operator.get(url).text
    assert f"{url}/attachments/changed.txt" in page
    assert f"{url}/files/changed.txt" in page
    assert f"{url}/files/kept.txt" not in page
    assert as_operator.get(f"{url}/attachments/changed.txt").content == b"Before"
    assert as_operator.get(f"{url}/attachments/other.txt").status_code == 404


@pytest.mark.parametrize("result", ["See [the chart](chart.png)", "![Sales](./chart.png)", "Done."])
def test_a_picture_is_shown_once(as_operator, task, result):
    Folder(task.pk).write("chart.png", b"\x89PNG\r\n\x1a\n")
    task.status, task.result = "succeeded", result
    task.save()
    assert as_operator.get(f"/tasks/{task.pk}").text.count(f'src="/tasks/{task.pk}/files/chart.png"') == 1
