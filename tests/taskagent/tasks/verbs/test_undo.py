"""An undo is an action in a task of its own, and passes the gate on the terms of the call that it reverses."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection

from approvals import decisions
from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Action, AuditEntry, Rule
from approvals.rules.backtest import past_calls
from approvals.rules.editing import save_rule
from taskagent.accounts.models import Group
from taskagent.accounts.people import delete_group
from taskagent.tasks.backlog import pending_calls
from taskagent.tasks.engine.gate.propose import tools_for
from taskagent.tasks.engine.task_jobs import LEARN
from taskagent.tasks.engine.undo.records import items_of
from taskagent.tasks.engine.undo.state import how_undone, restores
from taskagent.tasks.engine.undo.tool import Undo
from taskagent.tasks.models import Task
from taskagent.tasks.verbs.decide import decide, decide_together, reopen
from taskagent.tasks.verbs.outside import present_call
from taskagent.tasks.verbs.redo import redo
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.steer import instruct, retry
from taskagent.tasks.verbs.submit import reply, submit_again
from taskagent.tasks.verbs.undo import undo, undo_in_order
from taskagent.tools.models import Connection
from tests.driving import approve, kinds, pending, reject, run, start
from tests.wages import ZERO, carried_out, now

ALL_BACK, ZEROED = [4100, 4200, 4300], [0, 0, 4300]


def rule(name, effect, tool="sql", condition="", **terms):
    return save_rule(Rule(name=name, tool=tool, effect=effect, condition=condition, **terms))


def group(name, *members):
    made = Group.objects.create(name=name)
    for member in members:
        member.groups.add(made)
    return made


def refusal(step, by):
    with pytest.raises(Conflict) as refused:
        undo(now(step), by)
    return refused.value.messages[0]


def conflicts(step):
    return [item.id for item in items_of(now(step)) if item.fate == "conflict"]


def test_an_undo_restores_once_and_can_itself_be_undone(change, wages, operator, teammate):
    step = change()
    first = undo(step, teammate, reason="Wrong rows")
    assert (first.action.status, first.action.reason, wages.pay) == ("pending", "Wrong rows", ZEROED)
    assert "already waiting" in refusal(step, operator)
    first = carried_out(first, operator)
    assert (wages.pay, first.task.status, first.task.result) == (ALL_BACK, "succeeded", "The call was undone.")
    assert {"undo_asked", "undone"} <= set(kinds(step.task))
    assert AuditEntry.objects.get(kind="action.undo_asked").data["undoes"] == step.action_id
    assert "already been undone" in refusal(step, operator)

    carried_out(undo(first, operator), operator)
    assert (wages.pay, how_undone(now(step).action)) == (ZEROED, "not")
    carried_out(undo(now(step), operator), operator)
    assert wages.pay == ALL_BACK


def test_a_dropped_table_comes_back_at_the_risk_of_the_drop(change, wages, operator):
    step = undo(change("DROP TABLE wages"), operator)
    assert step.action.revision.risk == "critical"
    assert (carried_out(step, operator).task.result, wages.pay) == ("The call was undone.", ALL_BACK)


def test_it_works_while_the_first_task_waits_and_not_on_what_has_not_run(wages, model, operator):
    model.play([("sql", {"query": ZERO})], [("sql", {"query": "DELETE FROM wages WHERE id = 3"})], "Done.")
    task = start(operator)
    step = carried_out(pending(task)[0], operator)
    assert "did not run" in refusal(pending(task)[0], operator)
    carried_out(undo(step, operator), operator)
    assert (wages.pay, now(step).task.has_ended, run(task).status) == (ALL_BACK, False, "succeeded")


def test_one_task_holds_several_undos_and_a_rejection_stops_only_its_own(change, wages, operator):
    steps = [change(f"UPDATE wages SET pay = {pay} WHERE id = {row}") for row, pay in [(1, 1), (1, 2), (2, 3)]]
    undos = undo_in_order(steps[::-1], operator, goal="Undo them all")
    assert [one.action.status for one in undos] == ["pending", "queued", "queued"]
    assert "already waiting" in refusal(steps[0], operator)
    reject(undos[0], operator)
    run(undos[0].task)
    assert [carried_out(one, operator).task.status for one in undos[1:]] == ["waiting", "succeeded"]
    assert wages.pay == [4100, 3, 4300]


def test_conflicts_are_left_until_a_second_undo_picks_them(change, wages, operator):
    step = change()
    wages.set(2, 777)
    carried_out(undo(step, operator), operator)
    assert (wages.pay, how_undone(now(step).action)) == ([4100, 777, 4300], "partly")
    rest = undo(now(step), operator)
    for edit, words in [({"overwrite": ["none"]}, "no conflict"), ({"action": rest.action_id}, "cannot be edited")]:
        with pytest.raises(ValidationError, match=words):
            approve(rest, operator, **edit)
    rest = carried_out(rest, operator, overwrite=conflicts(rest))
    assert (wages.pay, rest.action.revision.number, how_undone(now(step).action)) == (ALL_BACK, 2, "wholly")


def test_a_pick_lapses_when_its_row_changes_again(change, wages, operator):
    step = change()
    wages.set(2, 777)
    picked = conflicts(asked := undo(step, operator))
    wages.set(2, 778)
    with pytest.raises(ValidationError, match="changed again"):
        approve(asked, operator, overwrite=picked)
    approve(asked, operator, overwrite=conflicts(asked))
    wages.set(2, 779)
    assert (carried_out(asked).action.status, wages.pay) == ("pending", [0, 779, 4300])


def test_an_approval_of_conflicts_alone_undoes_nothing(change, wages, operator):
    step = change("UPDATE wages SET pay = 0 WHERE id = 1")
    wages.set(1, 5)
    idle = carried_out(undo(step, operator), operator)
    assert (idle.task.result, "warning" in kinds(idle.task)) == ("Nothing was undone.", False)
    assert "changed nothing" in refusal(idle, operator)
    assert (wages.pay[0], how_undone(now(step).action), "undone" in kinds(step.task)) == (5, "not", False)
    wages.set(1, 4100)
    assert "Nothing is left to restore" in refusal(step, operator)


def test_a_row_that_changes_after_the_last_look_returns_the_card(change, wages, operator, monkeypatch):
    asked, restore = undo(change(), operator), Undo.run
    with monkeypatch.context() as racing:
        racing.setattr(Undo, "run", lambda *call: wages.set(2, 777) or restore(*call))
        asked = carried_out(asked, operator)
    assert (asked.action.status, wages.pay) == ("pending", [0, 777, 4300])
    assert "no longer what was approved" in asked.action.revision.drift
    assert len(conflicts(asked)) == 1
    carried_out(asked, operator)
    assert wages.pay == [4100, 777, 4300]


def test_the_originals_terms_hold_whatever_the_rules_say_later(change, wages, operator, teammate, admin):
    payroll, others = group("Payroll", teammate, admin), group("Others", operator)
    rule("Payroll", "ask", approvers=payroll, quorum=2, risk="high")
    step = change(approvers=[teammate, admin])
    Rule.objects.all().delete()
    rule("Anything goes", "allow", tool="*", risk="low")
    asked = undo(step, operator)
    rule("Others", "ask", tool="undo", approvers=others, escalate_to=others, hold_seconds=30)
    with pytest.raises(Conflict, match="stricter terms"):
        approve(asked, teammate)
    wages.set(2, 777)
    with pytest.raises(Conflict, match="looked at again"):
        approve(now(asked), teammate, overwrite=["stale"])
    with pytest.raises(PermissionDenied, match="Payroll"):
        approve(now(asked), operator)
    approve(now(asked), teammate, overwrite=conflicts(asked))
    terms = [(one.effect, one.approvers, one.escalate_to, one.quorum, one.risk) for one in asked.action.revisions.all()]
    assert terms == [("ask", payroll, None, 2, "high")] * 4
    assert (now(asked).action.status, now(asked).action.revision.hold_seconds) == ("pending", 30)


def test_not_the_requester_bars_whoever_asked_for_the_work_or_for_its_undo(change, operator, teammate, admin):
    rule("Four eyes", "ask", requester_may_approve=False)
    step = change(approvers=[teammate])
    Rule.objects.filter(name="Four eyes").delete()
    again = undo(carried_out(undo(step, teammate), admin), operator)
    assert pending_calls()[0].terms.barred == {operator.pk, teammate.pk}
    for person in (operator, teammate):
        with pytest.raises(PermissionDenied, match="someone else must approve"):
            approve(again, person)


def test_whoever_is_needed_to_approve_an_undo_is_told_to_let_someone_else_ask(change, wages, operator, teammate):
    rule("Four eyes", "ask", requester_may_approve=False, approvers=group("Payroll", operator, teammate))
    step = change(approvers=[teammate])
    assert "too few people would be left" in refusal(step, teammate)
    carried_out(undo(now(step), operator), teammate)
    assert wages.pay == ALL_BACK


def test_the_card_names_all_who_may_not_approve(change, operator, teammate, admin, client):
    rule("Four eyes", "ask", requester_may_approve=False)
    asked = undo(change(approvers=[teammate]), admin)
    client.force_login(admin)
    page = client.get(f"/inbox/{asked.action_id}").text
    assert f"may not approve: {', '.join(sorted([operator.name, admin.name]))}." in page
    assert "You requested this task" not in page


def test_a_group_stays_while_a_call_that_it_approved_can_be_undone(change, operator, admin, settings):
    asking = rule("Payroll", "ask", approvers=(payroll := group("Payroll", operator)))
    change()
    asking.delete()
    with pytest.raises(ValidationError, match="can still be undone"):
        delete_group(admin, payroll)
    settings.UNDO_DAYS = 0
    delete_group(admin, payroll)
    assert not Group.objects.exists()


def test_a_call_that_an_allowance_passed_has_the_terms_of_its_approval(wages, model, operator):
    asking = rule("Payroll", "ask", approvers=(payroll := group("Payroll", operator)))
    model.play(*[[("sql", {"query": "INSERT INTO wages (pay) VALUES (1)"})]] * 2, "Done.")
    task = start(operator)
    decide(pending(task)[0], operator, approve=True, revision=1, allow_varying=[])
    passed = run(task).steps.with_actions().last()
    asking.delete()
    assert (passed.action.revision.approvers, undo(passed, operator).action.revision.approvers) == (None, payroll)


@pytest.mark.parametrize(
    ("tool", "condition"),
    [
        ("sql", '"delete" in facts.kinds && "wages" in facts.tables'),
        ("sql", 'args.connection == "staff"'),
        ("undo", ""),
    ],
)
def test_a_rule_that_denies_what_it_would_do_denies_it(change, wages, operator, tool, condition):
    step = change("INSERT INTO wages (pay) VALUES (1)")
    asked = undo(step, operator)
    rule("Hands off", "deny", tool, condition)
    with pytest.raises(Conflict, match="now denies"):
        approve(asked, operator)
    tasks = Task.objects.count()
    assert "“Hands off” denies it" in refusal(step, operator)
    assert (Task.objects.count(), len(wages.pay)) == (tasks, 4)


def test_a_rule_against_deleting_a_file_denies_undoing_the_write_that_made_it(model, operator):
    model.play([("write_file", {"path": "workspace/plan.md", "content": "Plan"})], "Done.")
    step = carried_out(pending(start(operator))[0], operator)
    rule("Keep plans", "deny", "delete_file", 'args.path.endsWith("plan.md")')
    assert "“Keep plans” denies it" in refusal(step, operator)


def test_no_shortcut_passes_an_undo_and_its_approval_is_no_evidence(change, operator):
    rule("Routine", "ask", tool="*", risk="low")
    step = change()
    asked = undo(step, operator)
    assert decide_together({asked: 1}, operator, approve=True) == {asked: "An undo must be decided on its card."}
    with pytest.raises(ValidationError, match="always asks"):
        decide(asked, operator, approve=True, revision=1, allow_varying=[])
    again = undo(carried_out(asked, operator), operator)
    assert decisions.precedents(again.action) == []
    assert [revision.action for revision, _objection in past_calls()] == [step.action]


def test_only_an_undos_task_has_the_tool(change, operator, robot):
    step = change()
    assert "undo" not in tools_for(step.task)
    theirs = present_call(robot, "key", Call("undo", {"action": step.action_id})).action
    assert (theirs.undoes, restores(theirs), theirs.revision.preview) == (None, False, None)
    assert undo(step, operator).action.status == "pending"
    with pytest.raises(PermissionDenied):
        undo(step, robot)


def test_it_goes_only_where_the_original_went(change, wages, operator):
    step = change()
    asked = undo(step, operator)
    approve(asked, operator)
    Connection.objects.update(options=wages.options | {"path": wages.options["path"] + ".copy"})
    assert (carried_out(asked).action.status, wages.pay) == ("failed", ZEROED)
    assert "connection has been changed" in refusal(step, operator)


def test_its_task_is_no_agents_work(change, operator):
    asked = undo(change(), operator)
    approve(asked, operator)
    assert not LEARN.due_at(asked.task_id)
    asked = carried_out(asked)
    for verb in (
        lambda: redo(asked, operator, comment="Otherwise"),
        lambda: reply(asked.task, operator, "And more"),
        lambda: submit_again(asked.task, operator),
        lambda: retry(asked.task, operator),
        lambda: instruct(asked.task, operator, "Hurry"),
        lambda: review(asked.task, operator, accepted=True),
    ):
        with pytest.raises(Conflict, match="only undoes calls"):
            verb()


def test_a_rejected_undo_is_reopened_only_while_there_is_no_other(change, wages, operator):
    step = change()
    reject(first := undo(step, operator), operator)
    assert run(first.task).status == "cancelled"
    second = undo(now(step), operator)
    with pytest.raises(Conflict, match="already waiting"):
        reopen(now(first), operator)
    reject(second, operator)
    again = carried_out(reopen(now(first), operator), operator)
    assert (again.action.undoes, again.task.result, wages.pay) == (step.action, "The call was undone.", ALL_BACK)


@pytest.mark.django_db(transaction=True)
def test_two_people_who_press_at_once_make_one_undo(change, operator, teammate):
    step = change()

    def press(person):
        try:
            return undo(now(step), person).action.status
        except Conflict:
            return "refused"
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(press, [operator, teammate])) == ["pending", "refused"]
    assert Action.objects.filter(undoes=step.action).count() == 1
