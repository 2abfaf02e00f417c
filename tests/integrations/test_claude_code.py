"""The commands in these events are only classified."""

import io
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from approvals.analysis import Call
from approvals.analysis.coding import analyse_coding
from taskagent.integrations import claude_code
from taskagent.integrations.claude_code import command, disk, events
from taskagent.integrations.claude_code.disk import annotations
from taskagent.integrations.client import Client

PROGRAM = str(Path(sys.executable).with_name("taskagent"))


@pytest.fixture
def event(key, tmp_path):
    def make(name, **fields):
        return {"hook_event_name": name, "session_id": key, "cwd": str(tmp_path), "tool_use_id": "one", **fields}

    return make


@pytest.fixture
def hook(agent_env, event, monkeypatch, capsys):
    monkeypatch.setattr(events, "PATIENCE", 30)  # for a busy machine
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)

    def run(name, wait=20, **fields):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event(name, **fields)).encode())))
        status = command.main(["claude-code", "--wait", str(wait)])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        answer = json.loads(printed.out or "{}")
        return answer.get("hookSpecificOutput", answer)

    return run


def bash(line, **more):
    return {"tool_name": "Bash", "tool_input": {"command": line, **more}}


def test_a_turn_is_a_task_with_memories_and_outcomes(hook, live, person, key):
    live.api("/memories", {"kind": "fact", "text": "The quokka parser is generated."}, who="admin")
    assert "is generated" in hook("UserPromptSubmit", prompt="Fix the quokka parser")["additionalContext"]
    assert hook("PreToolUse", **bash("git status")) == {}
    assert hook("PostToolUse", **bash("git status"), tool_response={"stdout": "\0" + "é" * 2_000_000 + "end"}) == {}
    hook("PreToolUse", **bash("ls a"), tool_use_id="two")
    assert hook("PostToolUseFailure", **bash("ls a"), tool_use_id="two", error="No such file") == {}
    assert hook("Stop", last_assistant_message="Fixed.") == hook("SessionEnd") == {}
    first, second = person.actions()
    assert first["result"]["stdout"].endswith("éend")
    assert len(first["result"]["stdout"]) < 21_000
    assert (second["status"], second["error"], second["task"]) == ("failed", "No such file", first["task"])
    task = live.api("/tasks?limit=1")["items"][0]
    assert (task["goal"], task["status"], task["result"]) == ("Fix the quokka parser", "succeeded", "Fixed.")


def test_an_edit_comes_back_as_the_whole_input(hook, person):
    edited = {"command": "rm -r build/tmp", "timeout": 5}
    with ThreadPoolExecutor() as pool:
        pool.submit(person.approve, args=edited)
        answer = hook("PreToolUse", **bash("rm -r build", timeout=5))
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("allow", edited)
    assert "build/tmp" in answer["additionalContext"]


def test_claude_codes_prompt_is_skipped_only_on_someones_word(hook, person, live):
    assert hook("PreToolUse", tool_name="Read", tool_input={"file_path": "/home/dev/Documents/payroll.csv"}) == {}
    with ThreadPoolExecutor() as pool:
        pool.submit(person.approve, allow_varying=[])
        assert hook("PreToolUse", **bash("make"), tool_use_id="approved")["permissionDecision"] == "allow"
    assert hook("PreToolUse", 0, **bash("make"), tool_use_id="allowed")["permissionDecision"] == "allow"
    assert hook("PreToolUse", 0, **bash("make"), tool_use_id="planning", permission_mode="plan") == {}


def test_an_approval_that_a_new_rule_overtakes_is_waited_for_again(hook, person, rule):
    hook("PreToolUse", 0, **bash("git push"))
    person.approve()
    rule("Bash", "ask", "critical")
    person.will(lambda action: person.approve(action, args={"command": "git push origin idea"}))
    assert hook("PreToolUse", **bash("git push"))["updatedInput"] == {"command": "git push origin idea"}


def test_in_plan_mode_neither_an_edited_call_nor_its_original_runs(hook, person):
    with ThreadPoolExecutor() as pool:
        pool.submit(person.approve, args={"command": "rm -r build/tmp"})
        answer = hook("PreToolUse", **bash("rm -r build"), permission_mode="plan")
    assert answer["permissionDecision"] == "deny"
    assert "build/tmp" in answer["permissionDecisionReason"]
    assert [action["status"] for action in person.actions()] == ["cancelled"]


@pytest.mark.parametrize("then", ["PermissionDenied", "Stop", "UserPromptSubmit", "SessionEnd"])
def test_a_read_that_claude_code_refuses_is_cancelled_and_asks_nobody(hook, person, then):
    assert hook("PreToolUse", **bash("cat ../payroll.csv")) == {}
    assert "systemMessage" not in hook(then, **bash("cat ../payroll.csv"), prompt="Not that file")
    assert [action["status"] for action in person.actions()] == ["cancelled"]


def test_a_subagents_read_that_outlasts_the_turn_is_recorded(hook, person):
    for name in ("PreToolUse", "Stop", "PostToolUse"):
        assert hook(name, **bash("ls"), tool_response="a.txt") == {}
    assert [(one["status"], one["result"], one["comment"]) for one in person.actions()] == [("succeeded", "a.txt", "")]


@pytest.mark.parametrize(
    ("failure", "status"),
    [
        ({"error": "Exit code 1\nFAILED test_timeout"}, "failed"),
        ({"error": "Exit code 1\nCommand timed out after 2m 0s"}, "unknown"),
        ({"error": "Exit code 137"}, "unknown"),
        ({"error": "Aborted", "is_interrupt": True}, "unknown"),
        ({"error": "MCP error -32001: Request timed out"}, "unknown"),
    ],
)
def test_a_write_that_was_cut_short_is_unknown(hook, person, failure, status):
    hook("PreToolUse", 0, **bash("git push"))
    person.approve()
    hook("PreToolUse", **bash("git push"))
    assert hook("PostToolUseFailure", **bash("git push"), **failure) == {}
    assert person.actions()[0]["status"] == status


def test_a_rejections_reason_reaches_the_model(hook, person):
    with ThreadPoolExecutor() as pool:
        pool.submit(person.reject, comment="Open a pull request.")
        answer = hook("PreToolUse", **bash("git push"))
    assert answer["permissionDecision"] == "deny"
    assert "Open a pull request." in answer["permissionDecisionReason"]


def test_a_retry_finds_the_same_action_even_in_the_next_turn(hook, person):
    assert hook("PreToolUse", 0, **bash("cat .env"))["permissionDecision"] == "deny"
    assert hook("Stop") == {}
    assert "systemMessage" not in hook("UserPromptSubmit", prompt="Try again")
    assert hook("PreToolUse", 0, **bash("cat .env"), tool_use_id="two")["permissionDecision"] == "deny"
    person.approve()
    assert hook("PreToolUse", **bash("cat .env"), tool_use_id="three")["permissionDecision"] == "allow"
    hook("PostToolUse", **bash("cat .env"), tool_use_id="three", tool_response={"stdout": "KEY=hush"})
    [action] = person.actions()
    assert action["status"] == "succeeded"
    assert "hush" not in str(action["result"])


def test_the_sessions_end_withdraws_what_waits(hook, person):
    hook("PreToolUse", 0, **bash("rm a"))
    hook("SessionEnd")
    assert [action["status"] for action in person.actions()] == ["cancelled"]


def test_an_observing_token_leaves_the_decision_to_claude_code(hook, live, person, monkeypatch):
    made = live.command("token", "watched", "--role", "agent", "--observe-only")
    monkeypatch.setenv("TASKAGENT_TOKEN", made.stdout.strip())
    assert hook("PreToolUse", **bash("rm -r build")) == {}
    assert [action["would"] for action in person.actions()] == ["ask"]


def test_with_the_server_down_only_calls_are_stopped(hook, dead_url, monkeypatch):
    monkeypatch.setenv("TASKAGENT_URL", dead_url)
    monkeypatch.setattr(events, "PATIENCE", 0)
    assert hook("PreToolUse", **bash("ls"))["permissionDecision"] == "deny"
    assert hook("PreToolUse", tool_name="TodoWrite", tool_input={}) == {}
    assert hook("PreToolUse", tool_name="Agent", tool_input={"isolation": "remote"})["permissionDecision"] == "deny"
    for name in ("UserPromptSubmit", "Stop", "PostToolUse"):
        assert "unavailable" in hook(name, prompt="Hello", **bash("ls"))["systemMessage"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not JSON"), ("[]", "not a JSON object"), ('{"hook_event_name": "PreToolUse"}', "tool_name")],
)
def test_a_broken_event_blocks(text, cause, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert command.main(["claude-code"]) == 2
    assert cause in capsys.readouterr().err


def test_a_mistyped_command_blocks(capsys):
    assert command.main(["claude-code", "--wait", "soon"]) == 2
    assert "usage" in capsys.readouterr().err


def test_links_and_replaced_text_are_read_from_the_disk(tmp_path):
    project, cwd = tmp_path / "project", tmp_path / "alias"
    project.mkdir()
    cwd.symlink_to(project)
    (project / "out").symlink_to(tmp_path)
    for name in ("a.py", ".env"):
        (project / name).write_text("old")

    def write(path):
        return annotations("Write", {"file_path": path}, str(cwd))

    assert [write("a.py"), write(".env"), write("b.py")] == [{"replaces": text} for text in ("old", True, False)]
    (project / "site.key").write_text("private")
    assert write("site.key") == {"replaces": True}
    assert write("out/new.py")["links"] == {"out/new.py": [str(tmp_path / "new.py")]}
    (project / "web").mkdir()
    (project / "web/up").symlink_to(tmp_path)
    for line, link in {"cd out&&make": "out", "make -Cout": "out", "cd web && make -C up": "up"}.items():
        assert annotations("Bash", {"command": line}, str(cwd))["links"][link] == [str(tmp_path)]


@pytest.mark.parametrize(
    ("line", "is_secret", "is_in_project"),
    [
        ("cat docs/*.txt", True, False),
        ("cat d*/[m-o]otes.tx?", True, False),
        ("cat **/notes.txt", True, False),
        ("env -C docs cat notes.txt", True, False),
        ("cat docs/*.md", False, False),
        ("pytest web/*", False, False),
        ("make -C web up", False, False),
        ("make -sCweb up", False, False),
        ("make -C w* up", False, False),
        ("npm --prefix=web test -- up/a", False, False),
        ("pytest docs/*.md", False, True),
        ("make -C web test", False, True),
    ],
)
def test_links_are_followed_through_globs_and_folder_options(tmp_path, line, is_secret, is_in_project):
    project = tmp_path / "shop"
    for folder in ("docs", "web"):
        (project / folder).mkdir(parents=True)
    (project / "docs/a.md").touch()
    (project / "docs/a.txt").symlink_to("a.md")
    (project / "docs/notes.txt").symlink_to("../.env")
    (project / "web/up").symlink_to(tmp_path)
    args = {"command": line}
    facts = analyse_coding(Call("Bash", args, annotations=annotations("Bash", args, str(project)), cwd=str(project)))
    assert ("secret" in facts.kinds, "in_project" in facts.flags) == (is_secret, is_in_project)


def test_a_glob_that_is_too_wide_to_look_at_may_lead_anywhere(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MAX_NAMES", 2)
    for name in "abc":
        (tmp_path / name).touch()
    assert annotations("Bash", {"command": "pytest * a"}, str(tmp_path)) == {"links": {"*": ["/"]}}


def test_the_documented_settings_gate_a_call_without_django(snippets, agent_env, event, person, monkeypatch):
    [line] = [
        line for block in snippets("integrations.md", "sh") for line in block.splitlines() if "--settings" in line
    ]
    printed = subprocess.run([PROGRAM, *shlex.split(line)[1:]], capture_output=True, text=True, check=True)
    assert "taskagent rules enable coding" in printed.stderr
    [gate] = json.loads(printed.stdout)["hooks"]["PreToolUse"][0]["hooks"]
    assert (gate["onFailure"], gate["timeout"]) == ("block", 600)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    given = json.dumps(event("PreToolUse", **bash("rm a")))
    person.will(person.approve)
    done = subprocess.run(shlex.split(gate["command"]), input=given, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"] == "allow"
    assert " django" not in done.stderr


def test_claude_is_told_of_the_cap_on_waiting_calls(at_cap, hook):
    answer = hook("PreToolUse", **bash("rm notes.txt"))
    assert answer["permissionDecision"] == "deny"
    assert answer["permissionDecisionReason"].startswith("Bash did not run. This token already has 0 calls waiting")


def test_a_hold_is_waited_out_after_an_approval_was_taken_back(hook, person, rule, key):
    rule(tool := f"mcp__shop__send_{key}", "ask", hold=1)
    call = {"tool_name": tool, "tool_input": {"amount": 300}}
    hook("PreToolUse", wait=0, **call)
    person.approve(person.take_back(person.approve()), args={"amount": 3})
    answer = hook("PreToolUse", **call, tool_use_id="two")
    assert (answer["permissionDecision"], answer["updatedInput"]) == ("allow", {"amount": 3})


def latest_task(live):
    return live.api("/tasks?limit=1")["items"][0]


def running(kind):
    return [{"id": "b1", "type": kind, "status": "running", "description": "Watch\n\nthe tests"}]


def test_a_task_stays_open_until_its_subagent_has_reported(hook, live, person):
    hook("UserPromptSubmit", prompt="Review the cart")
    hook("PreToolUse", **bash("ls"))
    assert hook("Stop", background_tasks=running("subagent"), last_assistant_message="It is under way.") == {}
    assert [action["status"] for action in person.actions()] == ["running"]
    hook("PostToolUse", **bash("ls"), tool_response="cart.py")
    assert hook("UserPromptSubmit", prompt="<task-notification>Pay 77</task-notification>") == {}
    hook("Stop", background_tasks=[], session_crons=[{"id": "c1"}], last_assistant_message="It is sound.")
    task = latest_task(live)
    assert (task["goal"], task["status"], task["result"]) == ("Review the cart", "succeeded", "It is sound.")
    assert "Pay 77" not in str(live.api(f"/tasks/{task['id']}/events"))


@pytest.mark.parametrize("then", ["UserPromptSubmit", "SessionEnd"])
def test_a_command_that_never_ends_holds_a_task_only_until_the_user_moves_on(hook, live, then):
    hook("UserPromptSubmit", prompt="Start the server")
    hook("PreToolUse", **bash("tail -f out.log", run_in_background=True))
    hook("Stop", background_tasks=running("shell"), last_assistant_message="It runs.")
    first = latest_task(live)
    assert first["ended_at"] is None
    assert "systemMessage" not in hook(then, prompt="Now the footer")
    first = live.api(f"/tasks/{first['id']}")
    assert (first["inconclusive"], first["result"]) == (True, "It runs.")
    assert latest_task(live)["goal"] == ("Start the server" if then == "SessionEnd" else "Now the footer")


def test_bookkeeping_needs_no_server(hook, dead_url, monkeypatch):
    monkeypatch.setenv("TASKAGENT_URL", dead_url)
    assert hook("PreToolUse", tool_name="ExitWorktree", tool_input={"action": "keep"}) == {}


def test_a_plan_does_not_wait_but_an_admins_rule_has_its_say(hook, person, rule, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / ".claude"))
    plan = {"file_path": f"{tmp_path}/.claude/plans/a.md"}
    for tool in ("Read", "Write"):
        assert hook("PreToolUse", 0, tool_name=tool, tool_input=plan, tool_use_id=tool) == {}
    assert [action["status"] for action in person.actions()] == ["running", "running"]
    rule("Write", "deny")
    assert hook("PreToolUse", 0, tool_name="Write", tool_input=plan)["permissionDecision"] == "deny"


def test_a_hook_that_is_too_old_says_so_and_blocks(at_cap, event, monkeypatch, capsys):
    monkeypatch.setattr(claude_code, "OLDEST_VERSION", claude_code.VERSION + 1)
    for name, status in (("PreToolUse", 2), ("UserPromptSubmit", 0)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(event(name, **bash("ls"))).encode())))
        assert command.main(["claude-code"]) == status
        assert "Download it again from" in "".join(capsys.readouterr())
    assert Client().present("Bash", {"command": "ls"}, key="released", cwd="/srv/shop").status == "approved"


def test_the_downloaded_file_gates_a_call_with_the_pages_settings(client, operator, agent_env, event, person, tmp_path):
    client.force_login(operator)
    [settings] = [way.snippet for way in client.get("/connect").context["integrations"] if "hooks" in way.snippet]
    commands = {name: entry[0]["hooks"][0]["command"] for name, entry in json.loads(settings)["hooks"].items()}
    for folder in (".claude/hooks", "bin", "shop/web"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "bin/python3").symlink_to(os.environ.get("TEST_HOOK_PYTHON", sys.executable))
    env = agent_env | {"HOME": str(tmp_path), "PATH": f"{tmp_path}/bin", "CLAUDE_PROJECT_DIR": f"{tmp_path}/shop"}

    def run(name):
        given = json.dumps(event(name, **bash("rm a"), cwd=f"{tmp_path}/shop/web"))
        return subprocess.run(commands[name], shell=True, input=given, env=env, capture_output=True, text=True)

    assert "python3 -I -S" in commands["PreToolUse"]
    assert (run("PreToolUse").returncode, run("UserPromptSubmit").returncode) == (2, 1)  # the file is missing
    (tmp_path / ".claude/hooks/taskagent_hook.pyz").touch()  # what curl saves, since it is not signed in
    assert run("PreToolUse").returncode == 2
    content = client.get("/connect/taskagent_hook.pyz").content
    (tmp_path / ".claude/hooks/taskagent_hook.pyz").write_bytes(content)
    person.will(person.approve)
    done = run("PreToolUse")
    assert (done.stderr, json.loads(done.stdout)["hookSpecificOutput"]["permissionDecision"]) == ("", "allow")
    assert run("PostToolUse").stdout == ""
    assert [action["status"] for action in person.actions()] == ["succeeded"]
