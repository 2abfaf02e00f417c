from datetime import UTC, datetime

import pytest
from django.core.exceptions import ValidationError

from approvals.errors import Conflict
from approvals.models import Rule
from memory.models import Memory
from taskagent.examples.install import FIRST_GOAL, install_examples
from taskagent.tasks.models import Step, Task
from taskagent.tasks.redo import redo
from taskagent.tasks.steer import retry
from taskagent.tools.folder import Folder
from tests.driving import pay, pending, run, start
from tests.scripted import Fault


def test_a_skills_chart_is_redrawn_and_its_later_steps_pass_the_gate_again(operator):
    install_examples()
    old = start(operator, FIRST_GOAL)
    chart = old.steps.get(action__tool="chart")
    new = run(redo(chart, operator, args=chart.action.revision.args | {"type": "line"}))
    assert (run(old).status, pending(old)) == ("cancelled", [])
    assert [step.action.tool for step in new.steps.all()] == ["chart", "write_file", "send_email"]
    assert (new.status, new.model_calls) == ("waiting", 0)
    assert Folder(new.pk).read("chart.png") != Folder(old.pk).read("chart.png")
    assert "“line”" in Memory.objects.get(kind="preference").text
    with pytest.raises(Conflict, match="already been corrected"):
        redo(chart, operator, args=chart.action.revision.args | {"type": "pie"})


def test_a_model_gets_the_correction_the_earlier_results_and_the_effects_made(model, ledger, operator):
    Rule.objects.create(name="Payments pass", tool="*pay", effect="allow")
    model.play([("find_invoice", {"number": "F-7"})], [("find_invoice", {"number": "F-8"})], [pay("ann")], "Paid.")
    old = start(operator)
    with pytest.raises(ValidationError, match="what should be different"):
        redo(old.steps.get(number=2), operator)
    model.play([pay("ann")])
    new = run(redo(old.steps.get(number=2), operator, comment="It is invoice F-9"))
    for told in ("It is invoice F-9", "Acme Paper", 'already taken effect, and stay done: ledger__pay(payee="ann"'):
        assert told in model.prompts[-1]
    assert "already made" in pending(new)[0].action.revision.why
    assert len(ledger.calls("pay")) == 1


def test_a_redo_keeps_earlier_files_learns_the_fix_and_closes_the_old_task_for_good(model, operator):
    model.play([("write_file", {"path": "a.txt", "content": "a"}), ("read_file", {"path": "b.txt"})], Fault(401))
    old = start(operator)
    new = run(redo(old.steps.last(), operator, args={"path": "a.txt"}))
    assert new.steps.get().action.result["content"] == "a"
    assert "another value for path" in Memory.objects.get(kind="lesson").text
    with pytest.raises(Conflict, match="corrected"):
        retry(old, operator)


def test_a_model_that_redoes_a_step_on_a_later_day_is_told_the_day_of_the_goal(model, operator):
    model.play([("find_invoice", {"number": "F-7"})], "Found.", "Found again.")
    old = start(operator, "Find yesterday's invoice")
    Task.objects.filter(pk=old.pk).update(created_at=datetime(2020, 3, 2, 9, tzinfo=UTC))
    run(redo(Step.objects.get(task=old), operator, comment="It is invoice F-9"))
    assert "given on Monday 2020-03-02" in model.prompts[-1]
