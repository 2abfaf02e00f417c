import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import pytest
import time_machine
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connections
from django.utils import timezone

from approvals.analysis import Call
from approvals.concerns.remarks import _approved_targets
from approvals.decisions import precedents
from approvals.errors import Conflict, NotYet
from approvals.models import Action, AuditEntry, Rule
from approvals.rules.editing import delete_rule, save_rule
from approvals.rules.suggestions import _approved_kinds
from memory.entries import curation
from memory.models import Memory
from taskagent.accounts.models import Group
from taskagent.insights.counting import count_all
from taskagent.insights.models import Mark
from taskagent.tasks.engine import loop
from taskagent.tasks.engine.deadlines import meet_deadline
from taskagent.tasks.engine.gate.earlier_calls import past_calls
from taskagent.tasks.engine.lease import due_tasks
from taskagent.tasks.engine.outcomes import Answered
from taskagent.tasks.engine.task_jobs import NOTIFY
from taskagent.tasks.learning.cursor import learn
from taskagent.tasks.learning.reflection import reflect
from taskagent.tasks.models import SeenValue, Step
from taskagent.tasks.verbs import outside
from taskagent.tasks.verbs.decide import decide, is_for_bulk
from taskagent.tasks.verbs.take_back import take_back
from tests.driving import approve, kinds, pay, pending, reject, run, start


def fresh(step):
    return Step.objects.with_actions().get(pk=step.pk)


def rule(**terms):
    save_rule(made := Rule(name="Payments", tool="*pay", **terms))
    return made


def preferences():
    found = Memory.objects.filter(kind="preference").order_by("id")
    return {memory.detail["value"]: (memory.status, memory.strength) for memory in found}


def work(task):
    loop.work(task.pk)
    task.refresh_from_db()
    return task


@pytest.fixture
def waiting(model, operator):
    """A new task's payment."""

    def present(payee="ann"):
        model.play([pay(payee)])
        return pending(start(operator, task_type="bills"))[0]

    return present


@pytest.fixture
def edited(waiting, operator):
    def approve_in(currency, remember=False):
        step = waiting()
        args = step.action.revision.args | {"currency": currency}
        step = decide(step, operator, approve=True, revision=1, args=args, remember=remember)
        learn(step.task_id)
        return step

    return approve_in


@pytest.fixture
def presented(robot):
    def present(key="k", **details):
        return outside.present_call(robot, key, Call("pay", {"to": "ann@example.com"}), **details)

    return present


def test_it_returns_undecided_and_can_be_edited(waiting, operator, teammate, model):
    rule(risk="low")
    step = approve(waiting(), operator, comment="Use account ZX-99812 next")
    assert SeenValue.objects.exclude(event=None).exists()
    NOTIFY.pending().delete()
    action = take_back(step, teammate, 1).action
    assert (action.status, action.revision.number, action.decided_at, action.comment) == ("pending", 2, None, "")
    assert (action.revision.fingerprint, action.is_edited) == (step.action.revision.fingerprint, False)
    assert NOTIFY.due_at(step.task_id)
    assert not SeenValue.objects.exclude(event=None).exists()
    assert not is_for_bulk(fresh(step))
    entry = AuditEntry.objects.last()
    assert (entry.kind, entry.actor, entry.data["voters"]) == ("action.taken_back", "tess", ["otto"])
    assert "started" not in kinds(run(step.task))
    with pytest.raises(Conflict, match="tess has taken back"):
        decide(fresh(step), operator, approve=True, revision=1)
    with pytest.raises(Conflict, match="tess has already taken it back"):
        take_back(step, operator)

    approve(fresh(step), operator, amount=5)
    with pytest.raises(Conflict, match="voted on again"):
        take_back(step, operator, 1)
    assert run(step.task).status == "succeeded"
    assert (fresh(step).action.revision.args["amount"], "ZX-99812" in model.prompts[-1]) == (5, False)
    with pytest.raises(Conflict, match="It had already started"):
        take_back(step, operator)


def test_who_may_take_back_a_vote_and_an_approval(waiting, operator, teammate, admin, robot):
    (finance := Group.objects.create(name="Finance")).members.add(teammate, admin)
    rule(quorum=2, approvers=finance)
    step = approve(waiting(), teammate)
    for other in (admin, operator, robot):
        with pytest.raises(PermissionDenied):
            take_back(step, other)
    assert take_back(step, teammate).action.expires_at == step.action.expires_at
    assert approve(fresh(step), admin).action.status == "pending"
    approve(fresh(step), teammate)
    assert take_back(step, operator).action.status == "pending"  # its requester


def test_an_outsider_may_not_and_an_escalation_stays(presented, operator, teammate, admin):
    first, further = (Group.objects.create(name=name) for name in ("Finance", "Board"))
    further.members.add(admin)
    rule(approvers=first, escalate_to=further)
    step = presented()
    Action.objects.update(escalates_at=timezone.now())
    meet_deadline(step.action_id)
    approve(fresh(step), admin)
    with pytest.raises(PermissionDenied, match="Only members of Finance"):
        take_back(step, teammate)
    assert reject(take_back(step, admin), admin).action.status == "rejected"
    with pytest.raises(Conflict, match="did not run, and will not"):
        take_back(step, admin)


def test_its_allowance_ends_and_what_that_had_passed_asks(presented, operator, robot):
    first = decide(presented(session="s"), operator, approve=True, revision=1, allow_varying=[])
    second = presented("again", session="s")
    with pytest.raises(Conflict, match="Nobody approved this"):
        take_back(second, operator)
    take_back(first, operator)
    for step, why in ((first, "otto took the approval back"), (second, "must be looked at again")):
        with pytest.raises(Conflict, match=why):
            outside.claim(step, robot)
        assert fresh(step).action.status == "pending"


def test_a_call_that_passed_on_a_value_in_its_comment_asks(presented, operator, robot):
    rule()
    save_rule(Rule(name="Named", tool="pay", effect="allow", condition='sources.targets == ["person"]'))
    first = approve(presented(session="s"), operator, comment="Pay bob@example.com too")
    second = outside.present_call(robot, "next", Call("pay", {"to": "bob@example.com"}), session="s")
    assert second.action.status == "approved"
    take_back(first, operator)
    with pytest.raises(Conflict, match="must be looked at again"):
        outside.claim(second, robot)
    assert [one["origin"] for one in fresh(second).action.revision.sources] == ["none"]


def test_it_is_no_evidence_for_other_calls(presented, operator, monkeypatch):
    monkeypatch.setattr("approvals.rules.suggestions.MIN_APPROVALS", 1)
    rule()
    step, other = approve(presented(), operator), presented("other")

    def evidence():
        count_all()
        past = [one.approved for one in past_calls("pay", step.action.revision.fingerprint, other.action_id)]
        found = precedents(other.action), _approved_targets(other.action), _approved_kinds(), any(past)
        return [*map(bool, found), Mark.objects.filter(part="approved").exists()]

    assert evidence() == [True] * 5
    take_back(step, operator)
    assert evidence() == [False] * 5
    Action.objects.filter(pk=step.action_id).update(expires_at=timezone.now())
    meet_deadline(step.action_id)
    assert evidence() == [False] * 5


def test_from_now_on_lapses_and_what_it_replaced_returns(edited, operator):
    edited("GBP", remember=True)
    step = edited("USD", remember=True)
    assert preferences() == {"GBP": ("retired", 0), "USD": ("active", 3)}
    take_back(step, operator)
    assert preferences() == {"GBP": ("active", 3), "USD": ("retired", 0)}
    learn(approve(fresh(step), operator).task_id)
    assert preferences() == {"GBP": ("active", 2), "USD": ("candidate", 1)}


def test_an_edit_stops_counting_and_those_of_other_tasks_do_not(edited, operator):
    steps = [edited("USD") for _ in range(3)]
    assert preferences() == {"USD": ("active", 3)}
    for step, left in zip(steps, [("candidate", 2), ("candidate", 1), ("retired", 0)], strict=True):
        take_back(step, operator)
        assert preferences() == {"USD": left}
    learn(approve(fresh(steps[0]), operator, currency="GBP").task_id)
    assert preferences() == {"USD": ("retired", 0), "GBP": ("candidate", 1)}


def test_a_plain_approval_stops_counting_against_a_candidate(edited, waiting, operator):
    edited("USD")
    learn((step := approve(waiting(), operator)).task_id)
    assert preferences() == {"USD": ("candidate", 0)}
    learn(take_back(step, operator).task_id)
    assert preferences() == {"USD": ("candidate", 1)}


def test_an_admins_word_stands(edited, operator, admin):
    step = edited("USD")
    curation.activate(Memory.objects.get(), admin)
    take_back(step, operator)
    assert preferences() == {"USD": ("active", 3)}


@pytest.mark.parametrize("is_read_first", [True, False])
def test_its_comment_teaches_nothing(waiting, operator, model, is_read_first):
    step = approve(waiting(), operator, comment="Next time add a memo")
    model.play_aside(json.dumps([{"text": "Add a memo.", "quote": "add a memo"}]))
    learn(step.task_id)
    if is_read_first:
        reflect(step.task_id)
    learn(take_back(step, operator).task_id)
    reflect(step.task_id)
    assert list(Memory.objects.values_list("status", flat=True)) == ["retired"] * is_read_first


def test_a_hold_is_a_wake_at_that_no_change_of_the_rule_lifts(waiting, operator, admin):
    holding, step = rule(hold_seconds=30), waiting()
    with pytest.raises(ValidationError, match="holds each call"):
        decide(step, operator, approve=True, revision=1, allow_varying=[])
    with time_machine.travel(timezone.now(), tick=False) as clock:
        approve(fresh(step), operator)
        delete_rule(holding, admin)
        task = work(step.task)
        assert (task.wake_at, task.lease_until) == (timezone.now() + timedelta(seconds=30), None)
        clock.shift(20)
        approve(take_back(step, operator), operator)  # the hold begins again
        work(task)
        clock.shift(29)
        assert not due_tasks().exists()
        clock.shift(1)
        assert work(task).status == "succeeded"


def test_an_edit_keeps_the_hold_that_its_card_promised(waiting, operator):
    save_rule(Rule(name="Small", tool="*pay", effect="allow"))
    rule(hold_seconds=30, condition="args.amount > 50")
    step = approve(waiting(), operator, amount=5)
    assert "started" not in kinds(work(step.task))
    assert take_back(step, operator).action.revision.hold_seconds == 30


def test_a_claim_waits_out_a_hold_and_a_longer_one_asks_again(presented, operator, robot):
    holding = rule(hold_seconds=30)
    with time_machine.travel(timezone.now(), tick=False) as clock:
        step = approve(presented(), operator)
        with pytest.raises(NotYet, match="It is held"):
            outside.claim(step, robot)
        holding.hold_seconds = 60
        save_rule(holding)
        clock.shift(30)
        with pytest.raises(Conflict, match="stricter terms"):
            outside.claim(step, robot)
        approve(fresh(step), operator)
        clock.shift(60)
        assert outside.claim(fresh(step), robot).action.status == "running"


def test_it_wins_while_the_worker_looks_at_the_call(waiting, operator, monkeypatch):
    step, look = approve(waiting(), operator), loop.look_before_start
    monkeypatch.setattr(loop, "look_before_start", lambda seen: (look(seen), take_back(step, operator))[0])
    assert (kinds(work(step.task))[-1], fresh(step).action.status) == ("taken_back", "pending")


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_outside", [False, True])
def test_exactly_one_of_taking_back_and_starting_wins(waiting, presented, operator, robot, is_outside):
    def attempt(act):
        together.wait()
        try:
            act()
        except Conflict as refusal:
            return refusal.messages[0]
        finally:
            connections.close_all()

    together = threading.Barrier(2)
    for number in range(4):
        step = approve(presented(str(number)) if is_outside else waiting(f"payee{number}"), operator)
        starting = partial(outside.claim, fresh(step), robot) if is_outside else partial(loop.work, step.task_id)
        with ThreadPoolExecutor() as pool:
            taker, starter = pool.map(attempt, [partial(take_back, step, operator), starting])
        [winner] = step.events.filter(kind__in=["started", "taken_back"])
        if winner.kind == "started":
            assert (taker, starter) == ("Too late to take it back. It had already started.", None)
        else:
            assert (taker, fresh(step).action.status) == (None, "pending")
            assert starter == ("otto took the approval back, so it is pending again." if is_outside else None)
        if is_outside and winner.kind == "started":
            outside.report(step, robot, Answered("Paid."))
