import pytest

from approvals.undoability import WHOLLY
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.files.restorer import FileRestorer
from taskagent.tools.undo.record import NotKept, PlanChanged

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.mark.parametrize("place", ["workspace/", ""])
@pytest.mark.parametrize(
    ("tool", "path", "args", "kind"),
    [
        ("write_file", "old.zip", {"content": "new"}, "write"),
        ("write_file", "docs/new/er/e.txt", {"content": "new"}, "delete"),
        ("delete_file", "old.zip", {}, "write"),
        ("zip", "old.zip", {"files": ["workspace/a.txt"]}, "write"),
        ("export_table", "e.csv", {"rows": [{"tea": 1}]}, "delete"),
    ],
)
def test_a_call_is_undone_and_so_is_its_undo(call, folder, shared, state, place, tool, path, args, kind):
    for name in ("old.zip", "workspace/old.zip"):
        folder.write(name, bytes(range(256)))
    (shared / "old.zip").chmod(0o775)
    before, made = state(), call(tool, path=place + path, **args)
    after, facts = state(), made.plan().facts
    assert made.promise == made.record.undoability == WHOLLY
    assert (facts.kinds, place + path in facts.paths & facts.targets) == ({kind}, True)
    undone = made.undo()
    assert state() == before != after
    assert made.undo().records == []
    undone.undo()
    assert state() == after


def test_a_folder_that_holds_later_work_stays(call, shared):
    made = call("write_file", path="workspace/new/er/e.txt", content="ours")
    (shared / "new/theirs.txt").write_text("theirs")
    assert made.fates() == {"new/er/e.txt": "restored", "new/er/": "restored"}
    made.undo()
    assert [path.name for path in (shared / "new").iterdir()] == ["theirs.txt"]


def test_later_work_is_overwritten_only_as_it_was_picked_and_can_be_had_back(call, shared):
    made, file = call("write_file", path="workspace/a.txt", content="ours\n"), shared / "a.txt"
    clean = made.plan().digest
    file.write_text("theirs\n")
    with pytest.raises(PlanChanged):
        FileRestorer().restore(made.record, [], clean, made)
    assert made.plan().items[0].diff.endswith("-theirs\n+a.txt as it was\n")
    picked = made.conflicts()
    file.write_text("theirs again\n")
    made.undo(picked)
    assert file.read_text() == "theirs again\n"
    undone = made.undo(made.conflicts())
    assert file.read_text() == "a.txt as it was\n"
    undone.undo()
    assert file.read_text() == "theirs again\n"


def test_a_deleted_file_comes_back_with_its_folder_but_not_through_a_link(call, shared, tmp_path):
    made = call("delete_file", path="workspace/docs/deep/d.txt")
    (shared / "docs/deep").rmdir()
    (outside := tmp_path / "outside").mkdir()
    (shared / "docs/deep").symlink_to(outside)
    assert made.fates() == {"docs/deep/d.txt": "blocked"}
    made.undo([item.id for item in made.plan().items])
    assert list(outside.iterdir()) == []
    (shared / "docs/deep").unlink()
    made.undo()
    assert (shared / "docs/deep/d.txt").read_text() == "docs/deep/d.txt as it was\n"


def test_a_retry_keeps_the_first_record(call, shared):
    made = call("write_file", path="workspace/a.txt", content="ours").run()
    made.undo()
    assert (shared / "a.txt").read_text() == "a.txt as it was\n"
    with pytest.raises(ToolError, match="changed no file"):
        call("write_file", path="workspace/a.txt", content="a.txt as it was\n").plan()


def test_nothing_is_written_without_its_record_or_over_what_came_while_that_was_stored(propose, shared):
    def fail(record):
        raise NotKept("The disk is full.")

    proposed = propose("write_file", path="workspace/a.txt", content="ours")
    with pytest.raises(NotKept):
        proposed.run(fail)
    assert (shared / "a.txt").read_text() == "a.txt as it was\n"
    with pytest.raises(ToolError, match="has changed"):
        proposed.run(lambda record: (shared / "a.txt").write_text("theirs"))
    assert (shared / "a.txt").read_text() == "theirs"


def test_an_agent_that_has_lost_a_path_gets_no_undo_there(call, task):
    made = call("write_file", path="workspace/reports/a.txt", content="ours")
    for paths, fates in ((["reports/*.txt"], ["restored", "restored"]), (["other/*"], ["blocked"])):
        task.agent.paths = paths
        task.agent.save()
        assert list(made.fates().values()) == fates


def test_a_diff_is_bounded_and_shows_no_credential(call, folder):
    def diff(name, before, after):
        folder.write(name, before.encode())
        return call("write_file", path=name, content=after).plan().items[0].diff

    assert diff("workspace/.env", "COLOUR=red\n", "") == ""
    assert diff("workspace/notes.md", f"use {TOKEN}\n", "gone\n").endswith("-gone\n+use •••\n")
    assert len(diff("workspace/long.md", "a line\n" * 20_000, "")) < 10_100
    assert "@@ -2998,4 +2998,4 @@" in diff("workspace/end.md", "same\n" * 3000 + "a\n", "same\n" * 3000 + "b\n")


def test_a_database_that_is_open_is_left(call, folder, shared):
    folder.write("workspace/shop.db", b"before")
    made = call("write_file", path="workspace/shop.db", content="after")
    (shared / "shop.db-wal").write_text("later work")
    assert made.fates() == {"shop.db": "blocked"}
