import os

import pytest

from taskagent.tools.errors import ToolError
from taskagent.tools.folder import Folder
from taskagent.tools.models import Blob


@pytest.fixture
def folder(task):
    return Folder(task.id)


@pytest.mark.parametrize("name", ["report.md", "周报/一.md", "workspace/report.md", "workspace/a/b/report.md"])
def test_a_file_is_written_replaced_and_deleted(folder, name):
    assert not folder.exists(name)
    folder.write(name, b"old")
    folder.write(f"./{name}", b"new")
    assert folder.read(name) == b"new"
    folder.delete(name)
    with pytest.raises(ToolError, match="no file named"):
        folder.read(name)


def test_tasks_share_only_the_workspace(folder):
    folder.write("mine.txt", b"same")
    folder.write("workspace/ours.txt", b"same")
    other = Folder(folder.task_id + 1)
    assert (folder.names(), other.names()) == (["mine.txt"], [])
    assert other.read("workspace/ours.txt") == b"same"


@pytest.mark.parametrize("name", ["a.txt", "workspace/a.txt"])
def test_a_pinned_file_reads_as_it_was(folder, name):
    folder.write(name, b"approved")
    pinned = Folder(folder.task_id, {name: folder.pin(name)})
    assert Blob.objects.count() == 1
    folder.write(name, b"swapped")
    assert pinned.read(f"./{name}") == b"approved"


@pytest.mark.parametrize(
    "name", ["", ".", "workspace", "a/", "../a", "workspace/../a", "a\\b", "a\0", "a\n", "a\u202e", "a" * 256]
)
def test_bad_names_are_refused(folder, name):
    with pytest.raises(ToolError):
        folder.write(name, b"")


def test_absolute_paths_and_links_lead_nowhere(folder, home):
    (decoy := home / "decoy").write_text("private")
    (home / "workspace/file").symlink_to(decoy)
    (home / "workspace/up").symlink_to(home)
    os.mkfifo(home / "workspace/pipe")
    for name in (str(decoy), "workspace/file", "workspace/up/decoy", "workspace/pipe"):
        for use in (folder.read, folder.delete, lambda name: folder.write(name, b"")):
            with pytest.raises(ToolError, match=r"outside|link"):
                use(name)
    assert decoy.read_text() == "private"


def test_files_past_the_limit_are_refused(folder, home):
    with (home / "workspace/big").open("wb") as file:
        file.truncate(26 * 2**20)
    with pytest.raises(ToolError, match="25 MB"):
        folder.read("workspace/big")
    with pytest.raises(ToolError, match="25 MB"):
        folder.write("big", bytes(26 * 2**20))
