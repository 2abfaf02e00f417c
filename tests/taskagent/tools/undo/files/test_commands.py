import os
from contextlib import suppress
from itertools import count

import pytest

from approvals.undoability import WHOLLY
from taskagent.tools.builtin import shell as shell_tool
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.undo.files import changes, entries
from taskagent.tools.undo.record import NotKept
from tests.driving import allow_files, approve, pending, run, start

UPHEAVAL = r"""
    echo more >> own.txt; echo new > made.txt; rm gone.txt; cd workspace
    mv a.txt $'odd \xff\n'; mkdir -p a.txt/in empty; echo x > a.txt/in/x; ln -sfn /nowhere link; mkfifo pipe
    chmod 600 b.txt; rm -r docs/deep; ln -s ../a.txt docs/deep; rmdir void; chmod 500 docs a.txt/in; chmod 700 .
    exit 3
"""


class Killed(BaseException):
    pass


@pytest.fixture
def lived_in(shared, folder):
    folder.write("own.txt", b"own\n")
    folder.write("gone.txt", b"gone\n")
    (shared / "link").symlink_to("b.txt")
    (shared / "void").mkdir(0o750)


@pytest.fixture
def meanwhile(monkeypatch):
    """Has something happen while the next command runs."""

    def arrange(happen, execute=shell_tool.execute):
        def overlapped(*args, **options):
            monkeypatch.setattr(shell_tool, "execute", execute)
            happen()
            return execute(*args, **options)

        monkeypatch.setattr(shell_tool, "execute", overlapped)

    return arrange


def test_all_that_a_failed_command_changed_is_undone(shell, lived_in, shared, state):
    before, made = state(), shell(UPHEAVAL)
    after = state()
    assert (made.result["exit_code"], made.result["stderr"]) == (3, "")
    assert made.promise == made.record.undoability == WHOLLY
    undone = made.undo()
    assert state() == before
    assert undone.record.undoability.extent == "partly"  # for the pipe
    undone.undo()
    assert state() == {path: one for path, one in after.items() if path != shared / "pipe"}


def test_an_undo_that_is_killed_at_any_step_is_finished_by_another(shell, lived_in, state, monkeypatch):
    before, made, steps = state(), shell(UPHEAVAL), count()

    def dying(change):
        def once(*args):
            change(*args)
            next(steps)
            raise Killed

        return once

    for name in ("put", "remove"):
        monkeypatch.setattr(entries, name, dying(getattr(entries, name)))
    while "restored" in (fates := set(made.fates().values())):
        assert fates == {"restored"}
        with suppress(Killed):
            made.undo()
    assert (state(), next(steps) > 10) == (before, True)


def test_the_record_holds_only_what_changed_and_a_read_has_none(shell, shared):
    for first, kept in (("", 2), ("cd .; ", 4)):
        made = shell(f"{first}echo more >> workspace/a.txt; touch workspace/b.txt")
        assert [len(one.content["contents"]) for one in made.records] == [kept, 1]
        assert [change[0] for change in made.record.content["changes"]] == ["workspace/a.txt"]
    assert shell("cat workspace/a.txt").records == []


def test_a_command_that_was_stopped_has_its_record(shell_connection, propose, shared, state):
    before, proposed = state(), propose("shell", command="rm workspace/a.txt; echo own > own.txt; yes")
    with pytest.raises(NoAnswer, match="stopped"):
        proposed.run()
    assert proposed.fates() == {"a.txt": "restored"}
    proposed.undo()
    assert state() == before


def test_after_a_kill_the_earlier_bytes_are_there_and_no_later_work_is_touched(shell_connection, propose, shared):
    proposed = propose("shell", command="echo own > own.txt; cd workspace; rm -r docs; echo ours > a.txt")

    def keep_only_the_first(record):
        if proposed.records:
            raise NotKept("The database is gone.")
        proposed(record)

    with pytest.raises(NoAnswer, match="The command ran"):
        proposed.run(keep_only_the_first)
    (shared / "later.txt").write_text("theirs")
    (shared / "b.txt").unlink()
    assert proposed.record.undoability.extent == "partly"
    left = {item.label: item.id for item in proposed.plan().items if item.fate == "conflict"}
    assert set(left) == {"workspace/a.txt", "workspace/b.txt", "workspace/later.txt"}
    proposed.undo([left["workspace/a.txt"]])
    assert sorted(path.name for path in shared.rglob("*.txt")) == ["a.txt", "c.txt", "d.txt", "later.txt"]
    assert (shared / "a.txt").read_text() == "a.txt as it was\n"


def test_a_persons_work_during_a_command_is_left_or_named(shell, shared, meanwhile):
    meanwhile(lambda: (shared / "b.txt").write_text("theirs"))
    plain = shell("rm workspace/a.txt")
    assert (plain.fates(), plain.record.undoability.extent) == ({"a.txt": "restored"}, "wholly")
    meanwhile(lambda: (shared / "b.txt").write_text("theirs again"))
    first = shell("find workspace/docs -delete").plan().items[0]
    assert (first.label, "did not name it" in first.why) == ("workspace/b.txt", True)


@pytest.mark.parametrize(
    ("command", "theirs", "fates"),
    [
        ("rm workspace/a.txt", ("write_file", {"path": "workspace/a.txt", "content": "x"}), {"a.txt": "conflict"}),
        (
            "find workspace/a.txt -delete",
            ("shell", {"command": "cd workspace; echo x > b.txt"}),
            {"a.txt": "restored", "b.txt": "conflict"},
        ),
    ],
)
def test_another_tasks_work_is_told_apart(shell, shared, meanwhile, model, rules, operator, command, theirs, fates):
    allow_files()
    model.play([theirs], "Done.")

    def work():
        task = start(operator)
        for step in pending(task):
            approve(step, operator)
        assert run(task).status == "succeeded"

    meanwhile(work)
    assert shell(command).fates() == fates


def test_a_plain_command_is_wholly_undone_whatever_else_the_workspace_holds(shell, shared, state, monkeypatch):
    monkeypatch.setattr(changes, "MAX_KEPT_BYTES", 40)
    monkeypatch.setattr(entries, "MAX_ENTRIES", 6)
    (shared / "[id]").mkdir()
    (shared / "[id]/page").write_text("x")
    before, made = (
        state(),
        shell("rm -f workspace/a.t* 'workspace/[id]'/*; mkdir -p workspace/new/er; echo x > own"),
    )
    assert made.promise == made.record.undoability == WHOLLY
    made.undo()
    assert state() == before


@pytest.mark.parametrize(
    "command",
    [
        "echo more >> workspace/link",
        "echo more >> workspace/twin",
        "mv '-b' workspace/docs/c.txt workspace/b.txt",
        "sed -i.bak s/a/b/ workspace/b.txt; chmod -w workspace/docs/c.txt",
    ],
)
def test_what_a_simple_command_changes_besides_its_targets_is_undone_too(shell, lived_in, shared, state, command):
    (shared / "twin").hardlink_to(shared / "a.txt")
    before, made = state(), shell(command)
    assert made.promise == made.record.undoability == WHOLLY
    made.undo()
    assert state() == before


def test_past_the_size_what_is_named_is_kept_first_and_a_last_copy_is_never_removed(shell, shared, monkeypatch):
    monkeypatch.setattr(changes, "MAX_KEPT_BYTES", 100)
    (shared / "big").write_bytes(bytes(90))
    (shared / "huge").write_bytes(bytes(101))
    named = shell("cd workspace; rm big")
    assert (named.promise.extent, "cannot be put back" in named.promise.gaps[0]) == ("partly", True)
    assert (named.record.undoability, named.fates()) == (WHOLLY, {"big": "restored"})
    moved = shell("mv workspace/huge workspace/moved")
    assert (moved.record.undoability.extent, moved.fates()) == ("partly", {"huge": "blocked", "moved": "conflict"})


def test_past_the_count_only_what_is_named_is_recorded(shell, propose, shared, monkeypatch):
    waiting = propose("shell", command="cd workspace; rm a.txt")
    monkeypatch.setattr(entries, "MAX_ENTRIES", 5)
    with pytest.raises(ToolError, match="was not run"):
        waiting.run()
    assert shell("find workspace -name b.txt -delete").promise.extent == "not"
    named = shell("sed -i s/a/b/ workspace/docs/deep/*.txt workspace/a.*")
    assert (named.promise.extent, named.fates()) == ("partly", {"a.txt": "restored", "docs/deep/d.txt": "restored"})


@pytest.mark.parametrize(("command", "gap"), [("chown 1 workspace/a", "owners"), ("chmod 600 ../a", "outside")])
def test_the_card_names_what_no_record_covers(shell_connection, propose, command, gap):
    assert gap in propose("shell", command=command).promise.gaps[0]


def test_a_renamed_file_stays_if_its_name_is_taken_and_a_renamed_secret_has_no_diff(shell, shared):
    (shared / ".env").write_text("COLOUR=red\n")
    made = shell("mv workspace/.env workspace/notes")
    assert [item.diff for item in made.plan().items] == ["", ""]
    (shared / ".env").write_text("theirs")
    assert made.fates() == {".env": "conflict", "notes": "conflict"}


def test_a_git_folder_goes_back_whole_or_not_at_all(shell, project, git, state):
    commit = "git -c user.name=A -c user.email=a@example.com -c maintenance.auto=0 commit -qam Ours"
    before, made = state(), shell(f"cd workspace/project; echo more >> README.md; {commit}")
    assert made.result["exit_code"] == 0
    os.utime(project / "README.md", (1, 1))  # so that the next line rewrites the index
    git("status")
    undone = made.undo()
    assert state() == before
    undone.undo()
    for later in ("update-index --chmod=+x README.md", "branch later"):
        index = (project / ".git/index").read_bytes()
        git(*later.split())
        assert {fate for name, fate in made.fates().items() if ".git" in name} == {"blocked"}
        (project / ".git/index").write_bytes(index)
    made.undo()
    git("fsck", "--no-progress")
