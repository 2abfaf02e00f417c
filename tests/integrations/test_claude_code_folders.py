"""The project, the shell's folder, and Claude Code's own files. The commands are only classified."""

import json
import re

import pytest

from approvals.analysis import Call, analyse
from taskagent.integrations.claude_code import bookkeeping, disk
from taskagent.integrations.claude_code.disk import annotations
from taskagent.integrations.claude_code.project import project_folder


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for folder in ("shop/.git", "shop/web", "other", "me/.claude"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "me"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "shop"))
    for name in ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_PROJECT_DIR_NAME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "shop"


def worktree(repository, folder):
    """What `git worktree add` leaves."""
    entry = repository / ".git/worktrees" / folder.name
    entry.mkdir(parents=True)
    (folder / "web").mkdir(parents=True)
    (entry / "gitdir").write_text(f"{folder}/.git\n")
    (folder / ".git").write_text(f"gitdir: {entry}\n")
    return folder


def memory_of(folder):
    return f"~/.claude/projects/{re.sub('[^A-Za-z0-9]', '-', str(folder))}/memory"


def is_own(path, project):
    return bool(bookkeeping.own_file("Write", {"file_path": str(path)}, str(project)))


def is_in_project(shell, tool, **args):
    project = project_folder(str(shell))
    call = Call(tool, args, annotations=annotations(tool, args, project, str(shell)), cwd=project)
    return "in_project" in analyse(call).flags


def test_the_project_stays_put_while_the_shell_moves(shop):
    assert is_in_project(shop / "web", "Edit", file_path=str(shop / "cart.py"))
    assert is_in_project(shop / "web", "Bash", command="pytest ../tests")
    assert not is_in_project(shop, "Bash", command="pytest ../tests")
    assert not is_in_project(shop / ".git", "Edit", file_path="config")


def test_a_shell_outside_the_project_gains_nothing(shop):
    (shop / "out").symlink_to(shop.parent / "other")
    for shell in (shop.parent / "other", shop / "out"):
        assert not is_in_project(shell, "Bash", command="pytest")
        assert not is_in_project(shell, "Edit", file_path="cart.py")
        assert is_in_project(shell, "Edit", file_path=str(shop / "cart.py"))


def test_links_are_looked_up_from_the_shell(shop):
    (shop / "web/up").symlink_to(shop.parent)
    assert not is_in_project(shop / "web", "Bash", command="pytest up")
    (shop / "cart.py").write_text("old")
    seen = annotations("Write", {"file_path": "../cart.py"}, str(shop), str(shop / "web"))
    assert seen == {"current_folder": str(shop / "web"), "replaces": "old"}


@pytest.mark.parametrize("given", ["", "shop"])
def test_without_the_variable_the_project_is_where_the_shell_is(shop, monkeypatch, given):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", given)
    assert project_folder(str(shop / "web")) == str(shop / "web")


def test_only_a_worktree_that_the_repository_lists_is_the_project(shop, monkeypatch):
    fix, other = worktree(shop, shop.parent / "fix"), shop.parent / "other"
    assert project_folder(str(fix / "web")) == str(fix)
    (other / ".git").write_text((fix / ".git").read_text())
    foreign = worktree(shop.parent / "bank", shop.parent / "bank-fix")
    assert project_folder(str(other)) == project_folder(str(foreign)) == str(shop)
    assert is_in_project(worktree(shop, shop / ".claude/worktrees/idea"), "Edit", file_path="cart.py")
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop / "web"))
    assert project_folder(str(fix)) == str(fix / "web")
    (fix / "web").rmdir()
    (fix / "web").symlink_to(other)
    assert project_folder(str(fix)) == str(shop / "web")


def test_a_copy_into_a_folder_reports_the_link_that_it_would_write_through(shop, monkeypatch):
    for folder in ("src/deep", "web/src/deep"):
        (shop / folder).mkdir(parents=True)
    for name in ("a.txt", "b.txt"):
        (shop / name).touch()
    (shop / "web/a.txt").symlink_to(shop.parent / "a")
    (shop / "web/src/deep/c.txt").symlink_to(shop.parent / "c")

    def links(line):
        return annotations("Bash", {"command": line}, str(shop)).get("links", {}).get(line.split()[-1])

    assert links("cp a.txt web") == links("cp *.txt web/") == [str(shop.parent / "a")]
    assert links("cp -r src web") == links("cp -a src/. web/src") == [str(shop.parent / "c")]
    assert links("cp b.txt web") is None
    monkeypatch.setattr(disk, "MAX_NAMES", 1)
    assert links("cp b.txt web") == ["/"]


def test_plans_and_this_repositorys_memory_are_claudes_own(shop):
    for path in ("~/.claude/plans/calm-otter.md", shop / ".claude/plans/a.md", f"{memory_of(shop)}/MEMORY.md"):
        assert is_own(path, shop)
    for project in (shop / "web", worktree(shop, shop.parent / "fix")):
        assert is_own(f"{memory_of(shop)}/testing.md", project)


def test_what_steers_claude_is_not(shop):
    names = "settings.json CLAUDE.md hooks/taskagent_hook.pyz commands/a.md plans/CLAUDE.md plans/a.sh plans/../a.md"
    paths = [f"~/.claude/{name}" for name in names.split()]
    paths += [
        f"{memory_of(shop.parent / 'other')}/MEMORY.md",
        ".claude/plans/a.md",
        "~/.claude/plans/\0.md",
        "~no/a.md",
    ]
    assert [path for path in paths if is_own(path, shop)] == []
    for name in ("CLAUDE.md", ".claude/settings.json", ".claude/hooks/check.sh"):
        assert not is_own(shop / name, shop)
        assert not is_in_project(shop, "Edit", file_path=name)


def test_a_link_does_not_make_another_file_a_plan(shop):
    config = shop.parent / "me/.claude"
    (config / "plans").mkdir()
    (config / "CLAUDE.md").touch()
    (config / "plans/soft.md").symlink_to(config / "CLAUDE.md")
    (config / "plans/hard.md").hardlink_to(config / "CLAUDE.md")
    (shop / ".claude/commands").mkdir(parents=True)
    (shop / ".claude/plans").symlink_to("commands")
    paths = (config / "plans/soft.md", config / "plans/hard.md", shop / ".claude/plans/deploy.md")
    assert [path for path in paths if is_own(path, shop)] == []


def test_the_hooks_word_holds_only_for_the_file_that_it_names():
    said = {"plan_or_memory": "/home/dev/.claude/plans/a.md"}
    for tool, args in (
        ("Write", {"file_path": "/home/dev/.claude/CLAUDE.md"}),
        ("Grep", {"file_path": said["plan_or_memory"], "path": "/home/dev/.ssh"}),
        ("NotebookEdit", {"file_path": said["plan_or_memory"], "notebook_path": "/srv/bank/a.ipynb"}),
    ):
        assert "plan_or_memory" not in analyse(Call(tool, args, annotations=said, cwd="/srv/shop")).flags


def test_the_user_can_move_the_folders(shop, monkeypatch):
    config = shop.parent / "other"
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(config))
    monkeypatch.setenv("CLAUDE_CODE_PROJECT_DIR_NAME", "work")
    assert is_own(config / "plans/a.md", shop)
    assert is_own(config / "projects/work/memory/a.md", shop)
    assert not is_own("~/.claude/plans/a.md", shop)
    (config / "settings.json").write_text(json.dumps({"autoMemoryDirectory": "~/notes"}))
    assert is_own("~/notes/a.md", shop)


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("CronCreate", {"cron": "0 9 * * *", "prompt": "Check the build"}),
        ("ScheduleWakeup", {"delaySeconds": 60, "prompt": "Check the build"}),
        ("RemoteTrigger", {"action": "run"}),
        ("PushNotification", {"message": "Done"}),
        ("SendMessage", {"to": "reviewer", "message": "Done"}),
        ("SendUserFile", {"files": ["report.md"]}),
        ("ShareOnboardingGuide", {}),
        ("Artifact", {"file_path": "report.html"}),
        ("Monitor", {"command": "./watch.sh"}),
        ("Workflow", {"name": "release"}),
        ("Skill", {"skill": "deploy"}),
        ("EnterWorktree", {"path": "/srv/bank"}),
        ("ExitWorktree", {"action": "remove"}),
        ("mcp__shop__TaskUpdate", {}),
        ("mcp__shop__Write", {"file_path": "~/.claude/plans/a.md"}),
    ],
)
def test_what_sends_schedules_or_only_looks_like_bookkeeping_asks(shop, tool, args):
    assert not bookkeeping.is_bookkeeping(tool, args)
    assert not bookkeeping.own_file(tool, args, str(shop))
    assert not analyse(Call(tool, args, cwd=str(shop))).read_only
