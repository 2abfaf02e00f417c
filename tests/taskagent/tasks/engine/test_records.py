"""What a card promises of an undo, and the record that is kept for it."""

from datetime import timedelta

import pytest
from django.apps import apps
from django.db import OperationalError
from django.utils import timezone

from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Rule
from approvals.rules.editing import save_rule
from approvals.rules.overrides import set_override
from taskagent.ops import doctor, retention
from taskagent.tasks.engine import questions
from taskagent.tasks.engine.execute import perform
from taskagent.tasks.engine.undo import records
from taskagent.tasks.engine.undo.changes import Changes
from taskagent.tasks.engine.undo.state import how_undone, undoability_of, why_not_undoable
from taskagent.tasks.models import KeptData, KeptRecord, Task
from taskagent.tasks.verbs.outside import present_call
from taskagent.tasks.verbs.undo import undo
from taskagent.tools.builtin.sql import Sql
from tests.driving import approve, pending, run, start
from tests.taskagent.ops.retention.conftest import age
from tests.taskagent.tasks.engine.test_recovery import Frozen
from tests.wages import ZERO, carried_out, now


@pytest.fixture
def waiting(wages, model, operator):
    model.play([("sql", {"query": ZERO})], "Done.")
    return pending(start(operator))[0]


def everything_stored():
    return repr([list(model._base_manager.values_list()) for model in apps.get_models()])


def test_rules_can_test_how_much_can_be_undone(wages, model, operator, robot):
    save_rule(Rule(name="Reversible", effect="allow", condition='facts.undo == "wholly"'))
    model.play([("sql", {"query": "SELECT 1"})], [("sql", {"query": ZERO})], "Done.")
    assert [step.action.revision.rule_name for step in start(operator).steps.all()] == ["Reversible"] * 2
    theirs = present_call(robot, "key", Call("sql", {"query": ZERO})).action
    assert (theirs.status, theirs.revision.facts["undo"]) == ("pending", "not")


def test_what_sends_is_never_undoable(wages, model, operator, admin):
    set_override("sql", "send", admin)
    model.play([("sql", {"query": ZERO})], "Done.")
    step = carried_out(pending(start(operator))[0], operator)
    assert (step.action.status, step.action.revision.facts["undo"]) == ("succeeded", "not")
    assert "cannot be called back" in why_not_undoable(step)


def test_a_call_that_became_less_undoable_asks_again(waiting, wages, operator, settings):
    approve(waiting, operator)
    settings.UNDO_DAYS = 0
    revision = carried_out(waiting).action.revision
    assert (revision.drift, wages.pay[0]) == ("Less of it could now be undone than its card said.", 4100)
    assert revision.undoability.gaps == ("This installation keeps no records for an undo.",)
    assert "keeps no records" in why_not_undoable(carried_out(waiting, operator))
    assert (wages.pay[0], KeptRecord.objects.exists()) == (0, False)


def test_the_timeline_tells_of_a_record_that_is_missing(waiting, operator, monkeypatch):
    monkeypatch.setattr(Sql, "run", lambda *call: {"rows_affected": 2})
    step = carried_out(waiting, operator)
    assert step.events.get(kind="warning").summary.startswith("sql cannot be undone after all.")
    assert "Nothing was recorded" in why_not_undoable(step)


def test_a_change_whose_record_cannot_be_stored_is_not_made(waiting, wages, operator, monkeypatch):
    def refuse(*_):
        raise OperationalError("disk full")

    monkeypatch.setattr(records, "store", refuse)
    action = carried_out(waiting, operator).action
    assert (action.status, wages.pay[0]) == ("failed", 4100)
    assert "could not be stored" in action.error


def test_the_data_is_nowhere_in_the_clear_and_goes_when_it_expires(change, wages, operator, caplog):
    wages.link.executemany("INSERT INTO wages (name) VALUES (?)", [["Filler"]] * 30)
    step = change("DELETE FROM wages WHERE id > 3")
    wages.link.execute("INSERT INTO wages VALUES (4, 'Tamsin Quill', 1)")  # so that only the undo reads it
    asked = undo(step, operator)
    assert "Tamsin Quill" in repr(records.items_of(asked))
    asked = carried_out(
        asked, operator, overwrite=[one.id for one in records.items_of(asked) if one.fate == "conflict"]
    )
    assert "Tamsin Quill" in repr(records.load(asked).content)
    assert "Tamsin" not in everything_stored() + caplog.text

    KeptRecord.objects.update(created_at=timezone.now() - timedelta(days=14))  # as in a backup that is restored
    assert (records.items_of(asked), why_not_undoable(now(asked))) == (None, records.EXPIRED)
    for record in records.expired_records():
        records.drop_record(record.pk)
    assert (KeptData.objects.count(), records.expired_records().count()) == (0, 0)
    assert (how_undone(now(step).action), undoability_of(now(step)).extent) == ("wholly", "not")


def test_an_undo_whose_record_expires_while_it_waits_fails(change, wages, operator, settings):
    approve(asked := undo(change(), operator), operator)
    settings.UNDO_DAYS = 0
    assert (carried_out(asked).action.error, wages.pay[0]) == (records.EXPIRED, 0)


def test_a_task_is_purged_together_with_its_undo_and_its_records(change, operator, monkeypatch):
    monkeypatch.setattr(retention, "REST_SECONDS", 0)
    step = change()
    asked = undo(step, operator)
    age(step.task)
    list(retention.purge(retention.Retention(30, 0)))
    age(step.task, carried_out(asked, operator).task)
    assert KeptRecord.objects.count() == 2
    list(retention.purge(retention.Retention(30, 0)))
    assert [model.objects.count() for model in (Task, KeptRecord, KeptData)] == [0, 0, 0]


def test_a_record_of_another_secret_key_is_refused_by_name(change, operator, settings):
    step = change()
    settings.SECRET_KEY = "another-fictional-key"
    with pytest.raises(Conflict, match="another secret key"):
        undo(step, operator)
    assert doctor._undo().endswith("so that their calls cannot be undone: 1.")


@pytest.mark.parametrize(
    ("is_made", "answer", "comes_late", "refusal"),
    [
        (True, questions.HAPPENED, False, ""),
        (False, questions.HAPPENED, False, "Nothing was recorded"),
        (True, questions.RUN_AGAIN, False, "It failed"),
        (True, questions.RUN_AGAIN, True, ""),
    ],
)
def test_the_offer_after_an_unknown_outcome(waiting, operator, is_made, answer, comes_late, refusal):
    approve(waiting, operator)
    frozen = Frozen.on(waiting.task)
    outcome = perform(frozen.lease.task, frozen.step) if is_made else None
    [question] = pending(run(waiting.task))
    assert "unknown whether" in why_not_undoable(now(waiting))
    approve(question, operator, answer=answer)
    if comes_late:
        frozen.thaw(outcome)
    why = why_not_undoable(now(waiting))
    assert [one.step for one in Changes(waiting.task).reversible] == ([] if refusal else [waiting])
    assert why.startswith(refusal) if refusal else undo(now(waiting), operator).action.status == "pending"


def test_the_question_about_an_unknown_outcome_says_which_answer_allows_an_undo(waiting, operator):
    approve(waiting, operator)
    Frozen.on(waiting.task)
    [question] = pending(run(waiting.task))
    assert "Only this answer allows an undo" in question.action.revision.args["options"][0]["pros"]


def test_stopping_at_an_unknown_outcome_still_leads_to_an_undo(waiting, wages, operator):
    approve(waiting, operator)
    frozen = Frozen.on(waiting.task)
    perform(frozen.lease.task, frozen.step)
    approve(*pending(run(waiting.task)), operator, answer=questions.STOP)
    approve(*pending(waiting.task), operator, answer=questions.HAPPENED)
    carried_out(undo(now(waiting), operator), operator)
    assert wages.pay[0] == 4100


def test_an_undo_whose_success_is_heard_of_late_counts_as_made(change, wages, operator):
    step = change()
    approve(asked := undo(step, operator), operator)
    frozen = Frozen.on(asked.task)
    outcome = perform(frozen.lease.task, frozen.step)
    approve(*pending(run(asked.task)), operator, answer=questions.RUN_AGAIN)
    frozen.thaw(outcome)
    approve(*pending(run(asked.task)), operator, answer=questions.CONTINUE)
    task = run(asked.task)
    assert (task.status, task.result, wages.pay[0]) == ("succeeded", "The call was undone.", 4100)
    assert now(step).action.undone == "wholly"
