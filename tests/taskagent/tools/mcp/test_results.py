import pytest

from taskagent.tools.folder import Folder
from taskagent.tools.mcp.results import read_result


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ({"content": [text("ignored")], "structuredContent": {}}, {}),
        ({"content": [text(" [1, 2]")]}, [1, 2]),
        ({"content": [text("007")]}, "007"),
        ({"content": [text("[note] one"), text("two")]}, "[note] one\ntwo"),
        ({"content": []}, ""),
    ],
)
def test_the_result_is_structured_content_or_else_the_text(answer, result):
    assert read_result(answer, Folder(0)) == result


def test_resources_are_saved_in_the_tasks_own_folder_under_new_names(task):
    folder = Folder(task.pk)
    blocks = [
        text("Exported."),
        {"type": "resource", "resource": {"uri": "file:///workspace/reports/sales%202.csv", "text": "a,b"}},
        {"type": "resource", "resource": {"uri": "shop://logo", "blob": "x"}},
        {"type": "resource_link", "uri": "shop://orders", "name": "orders"},
    ]
    result = read_result({"content": blocks}, folder)
    saved, broken = result.pop("files")
    assert result == {"result": "Exported.", "links": ["shop://orders"]}
    assert folder.names() == [saved]
    assert (saved[:8], saved[-4:], folder.read(saved)) == ("sales_2-", ".csv", b"a,b")
    assert "not saved" in broken
