import pytest

from approvals.models import Rule
from approvals.rules.editing import save_rule
from taskagent.tasks.engine import journal, loop
from taskagent.tasks.engine.gate.propose import OWN_TOOLS
from taskagent.tasks.models import Agent, Task
from taskagent.tasks.verbs.submit import submit
from taskagent.tasks.working_memory.notes import last_action
from tests.driving import approve, kinds, pay, pending, reject, run, start
from tests.scripted import Fault
from tests.server import free_port

FIND = ("find_invoice", {"number": "F-7"})


def test_a_read_runs_unasked_and_a_reply_with_no_call_is_the_result(model, ledger, operator):
    model.play([FIND], "It is paid.")
    task = start(operator)
    assert (task.status, task.result, task.model_calls) == ("succeeded", "It is paid.", 2)
    assert kinds(task) == ["submitted", "replied", "allowed", "started", "succeeded", "replied", "ended"]
    assert ledger.calls("find_invoice") == [FIND[1]]
    assert "find_invoice" in last_action(task)


def test_a_waiting_task_holds_nothing(model, ledger, operator):
    model.play([pay("ann")])
    task = start(operator)
    assert (task.status, task.lease_until, task.wake_at) == ("waiting", None, None)
    assert not ledger.calls("pay")


def test_the_card_has_the_types_that_will_run(model, ledger, operator):
    model.play([pay("ann", "12")])
    task = start(operator)
    [step] = pending(task)
    approve(step, operator)
    run(task)
    assert ledger.calls("pay") == [step.action.revision.args] == [{"payee": "ann", "amount": 12}]


def test_calls_are_decided_in_any_order_and_run_in_the_replys(model, ledger, operator):
    model.play([pay("ann"), pay("bob"), FIND, pay("cat")])
    task = start(operator)
    ann, bob, cat = pending(task)
    approve(cat, operator)
    reject(bob, operator, "paid by cheque")
    assert (run(task).status, ledger.records, len(model.requests)) == ("waiting", [], 1)
    approve(ann, operator, "this once", amount=417)
    assert run(task).status == "succeeded"
    assert [record["args"].get("payee") for record in ledger.records] == ["ann", None, "cat"]
    for told in ("417", "this once", "paid by cheque"):
        assert told in model.prompts[-1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("pay", {"payee": "ann"}), "“amount” is required"),
        (("pay", '{"payee": '), "must be a JSON object"),
        (("pay", {"payee": "a\0", "amount": 1}), "NUL"),
        (("teleport", {}), "no tool named teleport"),
    ],
)
def test_a_call_that_cannot_run_goes_back_to_the_model_and_troubles_nobody(model, ledger, operator, call, cause):
    model.play([call])
    assert start(operator).status == "succeeded"
    assert cause in model.prompts[-1]
    assert not ledger.records


def test_a_tool_outside_the_agents_allowlist_is_neither_offered_nor_run(model, ledger, operator):
    Agent.objects.create(name="default", tools=["*pay"])
    model.play([("ledger__find_invoice", FIND[1])])
    start(operator)
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered - {tool.name for tool in OWN_TOOLS} == {"ledger__pay"}
    assert not ledger.records


def test_a_rejected_call_is_not_asked_again_even_if_a_rule_now_allows_it(model, ledger, operator):
    model.play([pay("eve")], [pay("eve")])
    task = start(operator)
    reject(pending(task)[0], operator, "not Eve")
    save_rule(Rule(name="Anything goes", effect="allow"))
    assert run(task).status == "succeeded"
    assert not ledger.records
    assert "already rejected in this task. not Eve" in model.prompts[-1]


def test_a_deny_added_after_the_approval_still_stops_the_call(model, ledger, operator):
    model.play([pay("ann")])
    task = start(operator)
    approve(pending(task)[0], operator)
    save_rule(Rule(name="Freeze", effect="deny", why="Year end."))
    run(task)
    assert not ledger.records
    assert "Year end." in model.prompts[-1]


def test_the_model_can_ask_a_person(model, operator):
    model.play([("ask_person", {"question": "Which account?"})])
    task = start(operator)
    approve(pending(task)[0], operator, answer="The Zurich one")
    run(task)
    assert "The Zurich one" in model.prompts[-1]


def test_a_passing_fault_of_the_model_is_waited_out_with_no_worker_held(model, operator):
    model.play(Fault(429, {"Retry-After": "120"}), "Done at last.")
    task = submit(operator, "Anything")
    loop.work(task.pk)
    task.refresh_from_db()
    assert (task.status, task.lease_until) == ("waiting", None)
    assert (task.wake_at - task.created_at).total_seconds() >= 120
    assert run(task).result == "Done at last."


def test_a_model_that_refuses_fails_the_task_with_the_cause(model, operator):
    model.play(Fault(401))
    task = start(operator)
    assert task.status == "failed"
    assert "key" in task.result


def test_an_unreachable_model_does_not_hang_the_task(model, settings, operator):
    address = f"127.0.0.1:{free_port()}"
    settings.MODEL_URL = f"http://{address}/v1"
    task = start(operator)
    assert task.status == "failed"
    assert address in task.result


def test_with_no_model_and_no_skill_the_task_says_what_to_set(operator):
    assert "TASKAGENT_MODEL" in start(operator).result


def test_a_spent_budget_asks_a_person(model, ledger, operator):
    model.play(*[[FIND]] * 4)
    task = start(operator, max_steps=2)
    assert len(ledger.records) == 2
    approve(pending(task)[0], operator, answer="Continue")
    assert run(task).status == "succeeded"


def test_a_long_task_gives_up_its_worker_between_steps(model, ledger, operator, monkeypatch):
    monkeypatch.setattr(loop, "SLICE_SECONDS", 0)
    monkeypatch.setattr(loop, "is_crowded", lambda: True)
    model.play([FIND], [FIND])
    task = submit(operator, "Anything")
    loop.work(task.pk)
    assert Task.objects.filter(status="queued", lease_until=None, wake_at__isnull=False).exists()
    assert len(ledger.records) == 1


@pytest.mark.parametrize(("decide", "calls"), [(approve, 1), (reject, 0)])
def test_the_job_for_approved_calls_leaves_the_model_to_the_job_for_tasks(
    model, ledger, operator, monkeypatch, django_capture_on_commit_callbacks, decide, calls
):
    woken = []
    monkeypatch.setattr(journal, "enqueue", lambda *job: woken.append(job))
    model.play([pay("ann")])
    task = start(operator)
    with django_capture_on_commit_callbacks(execute=True):
        decide(pending(task)[0], operator)
        loop.run_approved(task.pk)
    assert (len(ledger.calls("pay")), len(model.requests)) == (calls, 1)
    assert woken == [("run_approved", task.pk, operator.pk), ("work", task.pk, operator.pk)]
    assert run(task).status == "succeeded"


def test_the_journal_gets_a_masked_copy_and_the_tool_the_real_one(model, ledger, operator):
    memo = "password=hunter2hunter2"
    model.play([("pay", {"payee": "ann", "amount": 1, "memo": memo})])
    task = start(operator)
    approve(pending(task)[0], operator, amount=2)
    run(task)
    assert ledger.calls("pay")[0]["memo"] == memo
    assert "hunter2" not in str(list(task.events.values()))


def test_a_broken_mcp_json_is_named_in_the_journal(model, operator, home):
    (home / "mcp.json").write_text("{")
    assert "mcp.json" in start(operator).events.get(kind="warning").summary
