from io import BytesIO

import docx
import pytest

from taskagent.tools.errors import ToolError


def test_only_a_new_file_of_the_task_is_a_creation(propose):
    first = propose("write_file", path="a.md", content="one\n")
    assert (first.facts.kind, first.preview["new"]) == ("create", True)
    assert first.run() == {"path": "a.md", "size": 4}
    second = propose("write_file", path="a.md", content="two")
    assert (second.facts.kind, second.preview["new"]) == ("write", False)
    assert second.preview["diff"].endswith("-one\n+two\n")
    assert propose("write_file", path="./workspace//a.md", content="").facts.kind == "write"


def test_a_creation_can_be_repeated_but_overwrites_nothing(propose, folder):
    first, second = (propose("write_file", path="a.md", content=text) for text in ("one", "two"))
    assert first.run() == first.run()
    with pytest.raises(ToolError, match="only allowed to create"):
        second.run()
    assert folder.read("a.md") == b"one"


@pytest.mark.parametrize(("tool", "args"), [("write_file", {"content": "new"}), ("delete_file", {})])
def test_a_file_that_changed_while_the_call_waited_is_left_alone(propose, folder, tool, args):
    folder.write("workspace/a.md", b"seen")
    waiting = propose(tool, path="workspace/a.md", **args)
    folder.write("workspace/a.md", b"unseen")
    with pytest.raises(ToolError, match="has changed"):
        waiting.run()
    assert folder.read("workspace/a.md") == b"unseen"


def test_deleting(propose, folder):
    folder.write("a.md", b"text")
    deletion = propose("delete_file", path="a.md")
    assert (deletion.facts.kind, deletion.run(), folder.names()) == ("delete", {"deleted": "a.md"}, [])
    with pytest.raises(ToolError, match="no file named"):
        propose("delete_file", path="a.md")


def test_a_long_diff_says_that_it_is_cut(propose):
    assert propose("write_file", path="a.md", content="line\n" * 3000).preview["truncated"]


def test_reading_in_pages(call, folder):
    folder.write("a.txt", "一二三四五".encode())
    first = call("read_file", path="a.txt", limit=3)
    last = call("read_file", path="a.txt", offset=first["next_offset"])
    assert (first["content"], last["content"], last["next_offset"]) == ("一二三", "四五", None)


@pytest.mark.parametrize(
    ("text", "encoding"), [("销售", "utf-8-sig"), ("销售", "utf-16"), ("销售,1", "gbk"), ("Müller café", "cp1252")]
)
def test_reading_text_as_people_save_it(call, folder, text, encoding):
    folder.write("a.csv", text.encode(encoding))
    assert call("read_file", path="a.csv")["content"] == text


def test_the_encoding_is_named_and_can_be_corrected(call, folder):
    folder.write("a.txt", "茶叶".encode("gbk"))
    guessed = call("read_file", path="a.txt")
    assert guessed["content"].encode(guessed["encoding"]) == folder.read("a.txt")
    assert call("read_file", path="a.txt", encoding="gb18030")["content"] == "茶叶"
    with pytest.raises(ToolError, match="not utf-8 text"):
        call("read_file", path="a.txt", encoding="utf-8")


def test_a_document_is_read_in_parts_or_by_page_whatever_its_name(call, folder):
    letter = docx.Document()
    letter.add_paragraph("Dear tenant")
    letter.add_page_break()
    letter.add_paragraph("通知期为 90 天")
    letter.save(file := BytesIO())
    folder.write("letter", file.getvalue())
    first = call("read_file", path="letter", limit=25)
    assert (first["content"], first["pages"], first["next_offset"]) == ("[Page 1 of 2]\nDear tenant", 2, 25)
    assert call("read_file", path="letter", page=2)["content"] == "[Page 2 of 2]\n通知期为 90 天"
    with pytest.raises(ToolError, match="ends with page 2"):
        call("read_file", path="letter", page=3)


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (bytes(99), "damaged"), (b"%PDF-1.7\n", "damaged")])
def test_a_broken_document_is_no_success(call, folder, content, cause):
    folder.write("a.pdf", content)
    with pytest.raises(ToolError, match=cause):
        call("read_file", path="a.pdf")


def test_a_web_page_saved_under_a_documents_name_is_said_to_be_none(call, folder):
    folder.write("a.pdf", b"<html>Please sign in</html>")
    assert "no pdf file" in call("read_file", path="a.pdf")["notes"][0]


def test_a_binary_file_is_not_read_as_text(call, folder):
    folder.write("a.png", b"\x89PNG\0\0")
    with pytest.raises(ToolError, match="not a text file"):
        call("read_file", path="a.png")


def test_reading_a_likely_credential_is_no_plain_read(propose):
    assert propose("read_file", path="workspace/.env").facts.kind == "secret"
    assert propose("read_file", path="workspace/notes.md").facts.read_only


def test_listing_leaves_out_links(call, folder, home):
    folder.write("a.md", b"1")
    folder.write("workspace/b/c.md", b"22")
    (home / "workspace/up").symlink_to(home)
    shared = {"path": "workspace/b/c.md", "size": 2}
    assert call("list_files") == {"files": [{"path": "a.md", "size": 1}, shared], "truncated": False}
    assert call("list_files", prefix="workspace/")["files"] == [shared]
