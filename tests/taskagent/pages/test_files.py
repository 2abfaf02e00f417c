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
def test_only_real_raster_pictures_are_inline(as_operator, task, shuts_out, name, content, kind, disposition):
    Folder(task.pk).write(name, content)
    url = f"/tasks/{task.pk}/files/{name}"
    response = as_operator.get(url)
    assert (response.content, response["Content-Type"]) == (content, kind)
    assert response["Content-Disposition"].startswith(disposition)
    assert "sandbox" in response["Content-Security-Policy"]
    assert response["X-Content-Type-Options"] == "nosniff"
    assert shuts_out(url)
