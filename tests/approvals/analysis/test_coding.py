"""The commands here are only classified."""

import pytest
from django.core.management import call_command

from approvals.analysis import Call, analyse
from approvals.analysis.coding import edit_preview
from approvals.models import Override, Rule
from approvals.rules.editing import install_shipped_rules
from approvals.rules.overrides import examine
from approvals.rules.rulebook import Rulebook

CWD = "/srv/shop"


@pytest.fixture
def passes(db):
    install_shipped_rules()
    Rule.objects.update(enabled=True)

    def check(tool, cwd=CWD, links=None, **args):
        call, facts = examine(Call(tool, args, annotations={"links": links}, cwd=cwd))
        return Rulebook.current().classify(call, facts.as_json()).effect == "allow"

    return check


def test_edits_pass_only_among_the_projects_ordinary_files(passes):
    inside = ["/srv/shop/a.py", "src/../a.py", ".gitignore", ".env.example", ".claude/worktrees/fix/a.py"]
    outside = ["../a.py", "/srv/shop2/a.py", "/srv/shop/../a.py", "~/a.py", "", None, "a/" * 3000]
    guarded = [".git/config", "sub/.GIT/hooks/x", ".claude/settings.json", ".mcp.json", ".env", "tls/site.key"]
    guarded += [".claude/worktrees/fix/.claude/settings.json", ".frobnicate/rules.md", ".github/workflows/ci.yml"]
    for tool in ("Write", "Edit", "MultiEdit"):
        assert [path for path in inside + outside + guarded if passes(tool, file_path=path)] == inside
    assert passes("NotebookEdit", notebook_path="a.ipynb")
    assert not passes("NotebookEdit", notebook_path="../a.ipynb", file_path="a.ipynb")


def test_some_folders_are_no_project(passes):
    folders = ["/", "/home/ada", "/etc", "/srv/shop/.git", "shop", ""]
    folders += ["/etc/cron.d", "//etc", "/private/etc", "/usr/local/bin", "/home/ada/.local/bin", "/root/.config"]
    assert all(passes("Write", cwd, file_path="a") for cwd in ("/app", "/usr/src/app", "/root/shop", "/tmp/shop"))
    assert not [cwd for cwd in folders if passes("Write", cwd, file_path="a")]


def test_links_are_followed_even_for_a_distrusted_tool(passes):
    Override.objects.create(tool="*", treatment="distrust")
    assert passes("Edit", links={"a": "/srv/shop/b"}, file_path="a")
    assert not passes("Edit", links={"a": "/srv/other/b"}, file_path="a")
    assert not passes("Read", links={"a": "/srv/shop/.env"}, file_path="a")
    assert not passes("Bash", links={"a": "/srv/shop/.env"}, command="cat a")
    assert not passes("Bash", links={"a": "/srv/other"}, command="cd a && make")
    assert passes("Bash", links={".venv/bin/python": "/usr/bin/python"}, command=".venv/bin/python -m pytest")


def test_builds_pass_only_inside_the_project(passes):
    inside = ["git status", "pytest -q tests/a.py::test_b 2>&1 | tail -5", "cd /srv/shop/web && npm test"]
    inside += ["uv run pytest -k 'a or b' 2>/dev/null", "go test ./...", "cargo build", "make test", "CI=1 npm test"]
    inside += ["make test-parser", "nox -s lint", "cmake --build out", "./gradlew :app:testDebug", "pytest -k delete"]
    others = [
        "rm -r build",
        "git push",
        "git commit --amend",
        "pytest && rm a",
        "make deploy",
        "make clean",
        "sudo make",
    ]
    others += ["cd .. && make", "cd; make", "cd - && make", "make -C../other", "pytest --basetemp=/srv", "../pytest"]
    others += ["pytest $HOME", "pytest ~/x", "sh -c 'cd; make'", "ssh example.com make", "cat .env; make"]
    others += ["gcc a.c -o .git/hooks/pre-commit", "pip install x", "pytest {..,a}/x"]
    others += ["npm run test:publish", "make build-and-push", "rake test:db:prepare", "nox -s frobnicate"]
    others += ["tox -e py312,upload", "cmake --build out -t frobnicate", "docker build --push .", "ctest -S a"]
    others += ["make -sC/srv/other", "make -sC..", "javac @../options", "cd a && cd ../.. && make"]
    others += [r"sh -c 'make -C \.\./x'", r"sh -c 'c\d; make'", "sh -c 'make -C .\"\"./x'"]
    assert [command for command in inside + others if passes("Bash", command=command)] == inside
    assert not passes("Bash", command="make", dangerouslyDisableSandbox=True)


def test_nothing_is_loosened_without_a_cwd(passes):
    assert not passes("Bash", "", command="pytest")
    assert not passes("shell", "", command="pytest")
    assert not passes("Edit", "", file_path="/srv/shop/a.py")


def test_reads_pass_unless_they_reach_for_a_secret(passes):
    assert passes("Read", file_path="a.py")
    assert passes("Glob", pattern="**/.env")
    assert passes("Grep", pattern="rm -rf", glob="*.{py,js}")
    assert not passes("Read", file_path=".env")
    assert not passes("Grep", pattern=".", glob="*.{py,pem}")
    assert not passes("Grep", "/home/ada/.ssh", pattern=".")


def test_the_coding_rules_are_off_until_switched_on(db):
    install_shipped_rules()
    call = Call("Bash", {"command": "pytest"}, cwd=CWD)
    effects = [Rulebook.current().classify(call, analyse(call).as_json()).effect]
    for verb in ("enable", "disable"):
        call_command("rules", verb, "coding")
        effects.append(Rulebook.current().classify(call, analyse(call).as_json()).effect)
    assert effects == ["ask", "allow", "ask"]


def test_an_edit_is_previewed_as_a_diff_unless_that_would_hide_something():
    def diff(tool, hints=(), **args):
        preview = edit_preview(Call(tool, {"file_path": "a", **args}, annotations=dict(hints), cwd=CWD))
        return preview and preview["diff"].split("\n")[2:]

    edit = {"old_string": "x", "new_string": "y", "replace_all": True}
    assert diff("Edit", **edit) == diff("MultiEdit", edits=[edit]) == ["@@ every occurrence @@", "-x", "+y"]
    assert diff("Write", {"replaces": "a\nb"}, content="a\nc") == ["@@ -1,2 +1,2 @@", " a", "-b", "+c"]
    assert diff("Write", content="a") == ["@@ in place of all that the file holds @@", "+a"]
    assert diff("MultiEdit", edits=[edit, 7]) is None
    assert diff("Write", content="a\n" * 3000) is None
