import json

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError
from django.db import connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from approvals import masking
from approvals.analysis import Call
from approvals.masking import placeholder_for
from approvals.models import Rule
from approvals.rules.overrides import set_override
from approvals.scanner import tokens_in
from memory.models import Memory, Run
from taskagent.accounts.tokens import issue_token
from taskagent.ops.retention import remove_tasks
from taskagent.pages.descriptions import effects, headline
from taskagent.tasks.engine.journal import changing
from taskagent.tasks.engine.outcomes import Answered, Lost
from taskagent.tasks.engine.settle import settle
from taskagent.tasks.engine.vault import reveal
from taskagent.tasks.models import SealedSecrets, Task, Template
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.brief import save_template
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.steer import instruct
from taskagent.tasks.verbs.submit import reply, submit, submit_again
from taskagent.tools.folder import Folder
from taskagent.tools.models import Connection, seal
from tests.driving import approve, pending, reject, run, start
from tests.invented_credentials import token

TOKEN, PASSWORD = token(), "Zq81vWx0pL3k"
READ = ("read_file", {"path": "workspace/setup.txt"})


@pytest.fixture
def config(settings):
    path = settings.WORKSPACE / "setup.txt"
    path.write_text(f"port = 80\ngithub = {TOKEN}\ndb = postgres://shop:{PASSWORD}@db.example.com/shop\n")
    return path


@pytest.fixture
def api(client):
    def call(account, path, body=None):
        headers = {"Authorization": f"Bearer {issue_token(account)}"}
        if body is None:
            return client.get(f"/api/v1{path}", headers=headers).json()
        return client.post(f"/api/v1{path}", body, content_type="application/json", headers=headers).json()

    return call


def memo(text):
    return "pay", {"payee": "ann", "amount": 5, "memo": text}


def places_with(*secrets):
    """The tables that hold any of them in the clear. A file is a blob, and stays as it was written."""
    rows = {model: model._base_manager.values_list() for model in apps.get_models() if model.__name__ != "Blob"}
    texts = {
        model.__name__: str([bytes(one) if isinstance(one, memoryview) else one for row in table for one in row])
        for model, table in rows.items()
    }
    return [name for name, text in texts.items() if any(secret in text for secret in secrets)]


def assert_nowhere(model, *secrets):
    assert places_with(*secrets) == []
    assert not any(secret in prompt for secret in secrets for prompt in model.prompts)


def test_a_file_that_was_read_can_be_written_back_with_its_credentials(model, operator, config):
    before = config.read_text()
    shown = before.replace(TOKEN, placeholder_for(TOKEN)).replace(PASSWORD, placeholder_for(PASSWORD))
    model.play([READ], [("write_file", {"path": "workspace/setup.txt", "content": shown.replace("80", "443", 1)})])
    task = start(operator)
    assert json.dumps(shown)[1:-1] in model.prompts[1]
    [step] = pending(task)
    assert "credential" in step.action.revision.facts["flags"]
    approve(step, operator)
    review(run(task), operator, accepted=True)
    run(task)
    assert config.read_text() == before.replace("80", "443", 1)
    assert Run.objects.get().obstacle == Run.Obstacle.SECRET
    assert_nowhere(model, TOKEN, PASSWORD)


def test_a_large_result_is_concealed_and_passed_on_whole(model, operator, config):
    config.write_text("a line\n" * 1500 + config.read_text())
    copy = {"path": "copy.txt", "content": {"$var": "read_file_1", "select": "content"}}
    model.play([READ], [("read_variable", {"name": "read_file_1", "search": "github"})], [("write_file", copy)])
    task = start(operator)
    assert placeholder_for(TOKEN) in model.prompts[2]
    approve(*pending(task), operator)
    assert TOKEN.encode() in Folder(run(task).pk).read("copy.txt")
    assert_nowhere(model, TOKEN, PASSWORD)


def test_what_people_type_is_concealed(model, operator):
    typed = [token(seed=seed) for seed in range(1, 8)]
    model.play([("ask_person", {"question": "Which key?"})], [memo("first")], [memo("second")], f"I used {typed[6]}.")
    task = start(operator, f"Pay ann with {typed[0]}", constraints=[f"Never use {typed[1]}"])
    approve(*pending(task), operator, answer=typed[2])
    instruct(run(task), operator, f"Prefer {typed[3]}")
    reject(*pending(run(task)), operator, f"Put {typed[4]} in the memo")
    approve(*pending(run(task)), operator, memo=typed[5])
    review(run(task), operator, accepted=False, comment=f"Rotate {typed[0]} now")
    run(task)
    assert all(placeholder_for(secret) in model.prompts[-1] for secret in typed[:6])
    assert_nowhere(model, *typed)
    assert not Memory.objects.filter(text__contains="[secret:").exists()
    assert not Memory.objects.filter(kind="preference").exists()


def test_a_connections_password_is_known_whatever_it_looks_like(model, operator, ledger):
    Connection.objects.create(name="mail", kind="smtp", sealed=seal({"password": "Tr0mbone-77"}))
    model.play([memo(placeholder_for("Tr0mbone-77"))], [memo("again Tr0mbone-77")])
    task = start(operator, "Tell ann Tr0mbone-77")
    approve(*pending(task), operator)
    assert pending(run(task))[0].action.revision.exact.args["memo"] == "again Tr0mbone-77"
    assert_nowhere(model, "Tr0mbone-77")


def test_a_read_that_carries_a_credential_asks_even_under_an_override(model, operator, admin, config):
    set_override("*find_invoice", "read", admin)
    note = ("update_note", {"next_step": f"Use {placeholder_for(PASSWORD)} or {TOKEN}"})
    model.play([READ], [note], [("find_invoice", {"number": placeholder_for(PASSWORD)})])
    task = start(operator)
    [step] = pending(task)
    assert (step.number, step.action.revision.rule_name) == (3, "Passing on a credential asks")
    approve(step, operator)
    assert run(task).status == "succeeded"
    assert_nowhere(model, PASSWORD)  # though the tool's answer repeats it, with nothing to say what it is
    assert places_with(TOKEN) == []
    # The model wrote this one out itself, and its reply goes back to it unchanged.
    assert [message["role"] for message in model.requests[-1]["messages"] if TOKEN in str(message)] == ["assistant"]


def test_rules_judge_the_real_value(model, operator, config):
    condition = f'args.memo.contains("{PASSWORD[:6]}")'
    Rule.objects.create(name="Not that", tool="*pay", condition=condition, effect="deny", position=0)
    model.play([READ], [memo(placeholder_for(PASSWORD))])
    assert start(operator).steps.last().action.revision.rule_name == "Not that"


def test_a_value_cannot_bring_sql_in_unseen(model, operator, settings):
    sly = "x'or'1'='1"
    query = f"SELECT * FROM users WHERE name = '{placeholder_for(sly)}'"
    (settings.WORKSPACE / "users.csv").write_text(f"name,password\nann,{sly}\n")
    asks = {"files": ["workspace/users.csv"]}
    model.play([("query_table", asks | {"query": "SELECT * FROM users"})], [("query_table", asks | {"query": query})])
    action = start(operator).steps.last().action
    assert (action.status, action.started_at) == ("failed", None)
    assert "could change what a command or a query does" in action.error
    assert_nowhere(model, sly)


def test_the_mark_of_our_own_credential_is_not_written_over_it(model, operator, config):
    Connection.objects.create(name="mail", kind="smtp", sealed=seal({"password": PASSWORD}))
    model.play([READ], [("write_file", {"path": "workspace/setup.txt", "content": "pw = [credential removed]"})])
    assert "Change only the text around it" in start(operator).steps.last().action.error


def test_a_placeholder_works_in_its_own_task_and_those_that_come_of_it(model, operator, config):
    use = [memo(placeholder_for(TOKEN))]
    model.play([READ], [("find_invoice", {"number": "F-1"})], "Read.")
    first = start(operator)
    model.play(use, [memo("[secret:0123456789ab]")], "Gave up.")
    errors = [step.action.error for step in start(operator).steps.all()]
    assert ["stands for no credential of this task" in error for error in errors] == [True, True]
    with pytest.raises(ValidationError, match="only in its own task"):
        submit(operator, f"Pay with {placeholder_for(TOKEN)}")
    model.play(use)
    replied = run(reply(first, operator, "Now pay"))
    assert pending(replied)[0].action.revision.exact.args["memo"] == TOKEN
    corrected = run(redo(first.steps.last(), operator, args={"number": f"{placeholder_for(TOKEN)} {PASSWORD}"}))
    assert pending(corrected)[0].action.revision.exact.args == {"number": f"{TOKEN} {PASSWORD}"}
    assert_nowhere(model, TOKEN, PASSWORD)


def test_running_again_takes_the_goals_credentials_along_and_a_template_cannot(model, operator):
    first = start(operator, f"Pay with {TOKEN}")
    again = submit_again(first, operator)
    Task.objects.filter(pk=first.pk).update(counting=None)
    first.job_states.update(due_at=None)
    list(remove_tasks(timezone.now()))
    assert [one.task_id for one in SealedSecrets.objects.all()] == [again.pk]
    model.play([memo(placeholder_for(TOKEN))])
    assert pending(run(again))[0].action.revision.exact.args["memo"] == TOKEN
    with pytest.raises(ValidationError, match="Put the credential in a connection"):
        save_template(Template(requester=operator), operator, "Pay", goal=again.goal)


def test_under_another_secret_key_no_placeholder_is_sent_in_a_credentials_place(model, operator, config, settings):
    model.play([READ], [memo(placeholder_for(TOKEN))])
    task = start(operator)
    approve(*pending(task), operator)
    settings.SECRET_KEY = "another key, of the usual length"
    action = run(task).steps.last().action
    assert (action.status, action.started_at) == ("failed", None)
    assert "another secret key" in action.error


def test_an_approver_reveals_it_on_the_card(model, operator, config):
    model.play([READ], [memo(f"key {placeholder_for(TOKEN)}")])
    [step] = pending(start(operator))
    browser, url = Client(), reverse("card", args=[step.action_id])
    browser.force_login(operator)
    page = browser.get(url).text
    assert TOKEN not in page
    assert placeholder_for(TOKEN) in page
    assert "Reveal" in page
    assert TOKEN in browser.get(url, {"reveal": 1}).text


@pytest.mark.parametrize(
    ("call", "title"),
    [
        (("write_file", {"path": "out.txt", "content": TOKEN}), "Create out.txt"),
        (("find_invoice", {"number": TOKEN}), "Find invoice"),
    ],
)
def test_the_card_does_not_say_that_a_call_reads_the_credential_it_passes_on(model, operator, call, title):
    model.play([call])
    [step] = pending(start(operator))
    said = effects(step.action.revision.facts)
    assert title in headline(step.action)
    assert "It passes on a credential." in said
    assert not any("read" in sentence.lower() for sentence in said)


def test_large_arguments_are_not_scanned_under_the_lock(model, operator, robot, monkeypatch):
    locked, unlocked_depth = [], len(connection.atomic_blocks)

    def watched(text):
        locked.append(len(text) * (len(connection.atomic_blocks) > unlocked_depth))
        return tokens_in(text)

    monkeypatch.setattr(masking, "tokens_in", watched)
    text = "a line\n" * 5000 + TOKEN
    step = outside.present_call(robot, "k", Call("send_rows", {"text": text, "rows": list(map(str, range(9000)))}))
    outside.report(outside.claim(approve(step, operator), robot), robot, Answered(error="Too long."))
    model.play([memo(text)])
    task = start(operator)
    approve(*pending(task), operator)
    assert run(task).status == "succeeded"
    assert 0 < max(locked) < 10_000
    assert_nowhere(model, TOKEN)


def test_an_operator_reveals_a_credential_in_the_result(api, client, model, operator, robot, config):
    model.play([READ], f"It is {placeholder_for(TOKEN)}.")
    task = start(robot)
    assert api(operator, f"/tasks/{task.pk}?reveal=true")["result"] == f"It is {TOKEN}."
    assert TOKEN not in str([api(operator, f"/tasks/{task.pk}"), api(robot, f"/tasks/{task.pk}?reveal=true")])
    client.force_login(operator)
    assert [TOKEN in client.get(f"/tasks/{task.pk}{query}").text for query in ("", "?reveal=1")] == [False, True]


def test_a_table_that_is_exported_unseen_has_no_credentials(model, operator, settings):
    (settings.WORKSPACE / "users.csv").write_text(f"name,password,note\nann,swordfish,uses {TOKEN}\n")
    source = {"files": ["workspace/users.csv"], "query": "SELECT * FROM users"}
    model.play([("export_table", {"path": "out.csv", **source})])
    exported = Folder(start(operator).pk).read("out.csv").decode()
    assert "ann,[credential removed],uses [credential removed]" in exported
    assert "Cells changed: 2." in model.prompts[-1]


def test_an_outside_agent_gets_its_exact_call_and_the_record_does_not(api, robot, operator, model):
    task = api(robot, "/tasks", {"goal": "Deploy", "outside": True})["id"]
    call = {"key": "k", "task": task, "tool": "deploy", "args": {"line": f"up {TOKEN}"}, "reason": f"With {TOKEN}"}
    url = f"/actions/{api(robot, '/actions', call)['id']}"
    shown = api(operator, url)["args"]["line"]
    assert shown == f"up {placeholder_for(TOKEN)}"
    invented = {"decision": "approve", "revision": 1, "args": {"line": "[secret:0123456789ab]"}}
    assert "no credential of this task" in str(api(operator, f"{url}/decision", invented))
    api(operator, f"{url}/decision", invented | {"args": {"line": f"{shown} --dry-run"}})
    assert api(robot, f"{url}/claim", {})["args"] == {"line": f"up {TOKEN} --dry-run"}
    outcome = {"ok": True, "result": {"password": PASSWORD}}
    assert [api(robot, f"{url}/outcome", outcome)["status"] for _ in range(2)] == ["succeeded"] * 2
    assert api(robot, "/actions", call)["result"] == outcome["result"]
    assert api(operator, url)["result"] == {"password": placeholder_for(PASSWORD)}
    read = {"key": "r", "task": task, "tool": "get_page", "args": {"name": PASSWORD}}
    assert api(robot, "/actions", read)["rule"] == "Passing on a credential asks"
    api(robot, f"/tasks/{task}/notes", {"text": f"It was {PASSWORD}"})
    assert api(robot, f"/tasks/{task}/finish", {"ok": True, "result": f"Used {PASSWORD}"})["status"] == "succeeded"
    assert_nowhere(model, TOKEN, PASSWORD)


def test_an_outside_agent_signs_in_to_its_tool_and_hears_real_answers(api, robot, operator, model):
    read = {"key": "r", "tool": "get_weather", "args": {"city": "Oslo", "api_key": TOKEN}, "claim": True}
    claimed = api(robot, "/actions", read)
    assert (claimed["claimed"], claimed["args"]) == (True, read["args"])
    url = f"/actions/{api(robot, '/actions', {'key': 'q', 'tool': 'ask_person', 'args': {'question': 'Key?'}})['id']}"
    api(operator, f"{url}/decision", {"decision": "approve", "revision": 1, "answer": TOKEN})
    assert api(robot, url)["result"]["answer"] == TOKEN
    assert_nowhere(model, TOKEN)


def test_a_late_outcome_is_concealed_too(robot, operator, model):
    step = outside.present_call(robot, "k", Call("send_invoice", {"number": 7}))
    outside.claim(approve(step, operator), robot)
    with changing(step.task_id) as task:
        settle(task, task.step(step.pk), Lost("It did not report in time."))
    late = outside.report(step, robot, Answered(error=f"{TOKEN} has expired"))
    assert reveal(late.task, late.action.error) == f"{TOKEN} has expired"
    assert_nowhere(model, TOKEN)


def test_an_imported_run_keeps_no_credential(api, admin, model):
    Connection.objects.create(name="mail", kind="smtp", sealed=seal({"password": PASSWORD}))
    steps = [{"tool": "get_ticket", "args": {"id": 1}, "result": f"I use {TOKEN}, and {PASSWORD}."}]
    api(admin, "/runs", {"goal": "Read ticket 1", "accepted": True, "steps": steps})
    assert "I use •••, and •••." in Run.objects.get().content
    assert_nowhere(model, TOKEN, PASSWORD)


def test_the_text_that_a_coding_agent_overwrites_is_not_kept_in_the_clear(robot, operator, model):
    args = {"file_path": "/srv/shop/setup.txt", "content": f"port 443\n{TOKEN}\n"}
    step = outside.present_call(robot, "k", Call("Write", args, "", {"replaces": f"port 80\n{TOKEN}\n"}, "/srv/shop"))
    assert f" {placeholder_for(TOKEN)}" in step.action.revision.preview["diff"]
    started = outside.claim(approve(step, operator), robot).action
    assert (started.status, started.revision.number, started.revision.exact.args) == ("running", 1, args)
    assert_nowhere(model, TOKEN)
