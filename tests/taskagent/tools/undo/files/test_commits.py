import pytest

from taskagent.tools.errors import ToolError
from taskagent.tools.undo.commits import CommitRestorer


@pytest.fixture
def made(project, call):
    paths = ("README.md", "teapot/orders.py")
    firsts = [(project / path).read_text().splitlines()[0] for path in paths]
    edits = [{"path": path, "line": 1, "old": old, "new": "# Kettle"} for path, old in zip(paths, firsts, strict=True)]
    return call("commit_edits", repository="workspace/project", message="Tidy up\n\nAt last.", edits=edits)


def test_a_commit_is_reverted_by_another_and_no_hook_runs(made, project, git, tmp_path):
    (project / ".git/hooks").mkdir()
    (hook := project / ".git/hooks/reference-transaction").write_text(f"#!/bin/sh\n: > {tmp_path}/ran\n")
    hook.chmod(0o755)
    (project / "mine.txt").write_text("mine")
    assert made.plan().facts.targets == {"workspace/project/README.md", "workspace/project/teapot/orders.py"}
    undone = made.undo()
    assert git("log", "-1", "--format=%B") == f'Revert "Tidy up"\n\nThis reverts commit {made.result["commit"]}.'
    assert git("rev-parse", "HEAD~") == made.result["commit"]
    assert (git("diff", "HEAD~2"), git("status", "--porcelain"), made.undo().records) == ("", "?? mine.txt", [])
    undone.undo()
    assert (git("diff", made.result["commit"]), (tmp_path / "ran").exists()) == ("", False)


def test_later_work_is_left_unless_it_is_committed_and_picked(made, project, git):
    (project / "README.md").write_bytes(b"caf\xe9\n")
    assert made.fates() == {"project/README.md": "blocked", "project/teapot/orders.py": "restored"}
    git("commit", "-qam", "Mine")
    made.undo()
    assert git("show", "--name-only", "--format=%b").endswith("Left as they are: README.md\n\n\nteapot/orders.py")
    undone = made.undo(made.conflicts())
    assert git("diff", f"{made.result['commit']}~") == ""
    undone.undo()
    assert ((project / "README.md").read_bytes(), git("status", "--porcelain")) == (b"caf\xe9\n", "")


def test_an_undo_that_was_killed_after_its_commit_is_finished_without_another(made, git):
    made.undo()
    head = git("rev-parse", "HEAD")
    git("checkout", made.result["commit"], "--", "README.md")
    made.undo()
    assert (git("rev-parse", "HEAD"), git("status", "--porcelain")) == (head, "")
    git("checkout", "-qb", "other")
    with pytest.raises(ToolError, match="no longer on the branch main"):
        made.plan()


def test_work_done_while_the_record_is_stored_is_kept(made, project, git):
    with pytest.raises(ToolError, match="nothing was committed"):
        CommitRestorer().restore(made.record, [], made.plan().digest, lambda _: (project / "README.md").write_text("x"))
    assert (git("rev-parse", "HEAD"), git("status", "--porcelain")) == (made.result["commit"], "M README.md")
