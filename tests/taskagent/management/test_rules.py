import json

import pytest
from django.core.management import CommandError, call_command

from approvals.analysis import Call
from approvals.models import Override, Rule
from taskagent.management import base
from taskagent.tasks.verbs.decide import decide
from taskagent.tasks.verbs.outside import present_call


@pytest.fixture
def run(rules, capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(base.Command, "prepare", lambda self: None)  # the test database is already migrated

    def command(verb, text=None, *options):
        file = tmp_path / "input"
        file.write_text(text or "")
        call_command("rules", verb, *([str(file)] if text else []), *options)
        return capsys.readouterr().out

    return command


def test_what_is_exported_can_be_imported(run):
    assert "already match" in run("import", run("export"))


def test_an_import_is_shown_first_and_needs_confirming_after_a_rejection(run, robot, operator):
    decide(present_call(robot, "key", Call("pay", {"amount": 5})), operator, approve=False, revision=1)
    text = "- {name: Pay freely, tool: pay, effect: allow}"
    shown = run("import", text)
    assert all(words in shown for words in ("Add 'Pay freely'", "rejected: 'pay'", "1 of 1 past actions"))
    with pytest.raises(CommandError, match="--confirm"):
        run("import", text, "--apply")
    assert Rule.objects.first().shipped_as
    run("import", text, "--apply", "--confirm")
    assert Rule.objects.first().name == "Pay freely"


def test_check_heeds_overrides(run):
    Override.objects.create(tool="list_*", treatment="delete")
    assert "Deleting asks" in run("check", '{"tool": "list_users", "args": {}}')


def test_check_takes_a_count_of_rows(run):
    call = {"tool": "sql", "args": {"query": "UPDATE orders SET paid = 1 WHERE id > 0"}}
    said = run("check", "\n".join(json.dumps(call | more) for more in ({}, {"rows": 480, "share": 1})))
    assert [json.loads(line)["rule"] for line in said.splitlines()] == ["Everything else asks", "Wide changes ask"]
    with pytest.raises(CommandError, match="Line 1: A count of rows must be"):
        run("check", json.dumps(call | {"rows": "many"}))


def test_check_takes_sources_and_concerns(run):
    Rule.objects.create(name="Twice", tool="pay", effect="deny", condition='"repeat" in concerns')
    Rule.objects.create(name="Pay freely", tool="pay", effect="allow")
    call = {"tool": "pay", "args": {"account": "ACC-7007"}}
    lines = [json.dumps(call | more) for more in ({}, {"sources": {"account": "text"}}, {"concerns": ["repeat"]})]
    said = run("check", "\n".join(lines)).splitlines()
    assert [json.loads(line)["effect"] for line in said] == ["allow", "ask", "deny"]
    with pytest.raises(CommandError, match="Line 1: “concerns” must be a list of"):
        run("check", json.dumps(call | {"concerns": ["repeated"]}))
