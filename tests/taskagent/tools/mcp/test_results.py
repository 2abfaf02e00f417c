import pytest

from taskagent.tools.folder import Folder
from taskagent.tools.mcp.results import read_result


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("answer", "result"),
    [
        ({"content": [text("Closed today.")], "structuredContent": {}}, {"text": "Closed today."}),
        ({"content": [text("2 of 9")], "structuredContent": {"text": "a"}}, {"_text": "2 of 9", "text": "a"}),
        ({"content": [text("2 of 9")], "structuredContent": [1, 2]}, {"text": "2 of 9", "result": [1, 2]}),
        ({"content": [text('{ "n": 1 }'), text("Stale.")], "structuredContent": {"n": 1}}, {"text": "Stale.", "n": 1}),
        ({"content": [text("a"), text("2")], "structuredContent": {"result": ["a", 2]}}, {"result": ["a", 2]}),
        ({"content": [text("[1.10, 0.10000000000000001, 1e999]")]}, [1.1, 0.1, "1e999"]),
        (
            {"content": [text("[98765432109876543.21, 9876543210987654321]")]},
            ["98765432109876543.21", 9876543210987654321],
        ),
        (
            {"content": [text('{"n": 98765432109876543.21}')], "structuredContent": {"n": 98765432109876543.21}},
            {"n": "98765432109876543.21"},
        ),
        (
            {"content": [{"type": "resource_link", "uri": "doc://4", "name": "Deed", "description": "Draft"}]},
            {"result": "", "links": ["doc://4"], "link_titles": {"doc://4": "Deed: Draft"}},
        ),
        ({"content": [text(" [1, 2]")]}, [1, 2]),
        ({"content": [text("007")]}, "007"),
        ({"content": [text("[note] one"), text("two")]}, "[note] one\ntwo"),
        ({"content": []}, ""),
    ],
)
def test_the_result_has_all_that_the_answer_says(answer, result):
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
