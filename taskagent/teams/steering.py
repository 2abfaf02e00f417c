"""Changing who does a subtask, and when. Operators, the lead and fallbacks all come through here."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.journal import Kind, changing, record
from taskagent.tasks.lifecycle import end, require_open, resume, withdraw
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.teams.board import Board, State
from taskagent.teams.budgets import give_back_share
from taskagent.teams.contract import Contract
from taskagent.teams.models import Attempt, Subtask
from taskagent.teams.plan.definition import MAX_PRIORITY
from taskagent.teams.reports import take_report


def reprioritise(subtask: Subtask, by: Account, priority: int) -> Subtask:
    require_operator(by)
    if abs(priority) > MAX_PRIORITY:
        raise ValidationError(_("A priority is between -%(limit)d and %(limit)d.") % {"limit": MAX_PRIORITY})
    with _steered(subtask) as (board, subtask):
        if subtask.state != State.QUEUED:
            raise Conflict(_("Only a subtask that is still queued can be reprioritised."))
        set_priority(board, subtask, priority, by)
    return subtask


def reassign(subtask: Subtask, by: Account, to: str = "") -> Subtask:
    """A failed subtask starts afresh, with the member `to` or with the same one. The others are not touched."""
    require_operator(by)
    with _steered(subtask) as (board, subtask):
        if not can_be_reassigned(subtask):
            raise Conflict(_("Only a subtask that was started and has failed can be reassigned."))
        if to and to not in board.team.members:
            names = {"name": to, "names": ", ".join(board.team.members)}
            raise ValidationError(_("The team has no member “%(name)s”. Its members are: %(names)s.") % names)
        requeue(board, subtask, to or subtask.assignee, by)
        _withdraw_question(board.parent, say("{subtask} was reassigned.", subtask=subtask))
    return subtask


def can_be_reassigned(subtask: Subtask) -> bool:
    """A re-check stays with the neutral agent."""
    return subtask.state == State.FAILED and bool(subtask.contract) and subtask.member != Subtask.RECHECK


def set_priority(board: Board, subtask: Subtask, priority: int, by: Account | None = None) -> None:
    subtask.priority = priority
    subtask.save(update_fields=["priority"])
    summary = say(
        "{by} gave {subtask} the priority {priority}.", by=by or say("The lead"), subtask=subtask, priority=priority
    )
    record(board.parent, Kind.REPRIORITISED, summary, actor=by, subtask=subtask.pk, priority=priority)


def requeue(board: Board, subtask: Subtask, to: str, by: Account | None = None, why: str = "") -> None:
    if to != subtask.assignee:
        subtask.contract = Contract(**subtask.contract).taken_over_by(board.team.members[to]).model_dump()
    subtask.state, subtask.assignee, subtask.is_for_person = State.QUEUED, to, False
    subtask.save()
    if by:
        summary = say("{subtask} goes to {member}, as {by} said. {why}", subtask=subtask, member=to, by=by, why=why)
    else:
        summary = say("{subtask} goes to {member}. {why}", subtask=subtask, member=to, why=why)
    record(board.parent, Kind.REASSIGNED, summary, actor=by, subtask=subtask.pk, member=to, why=why)


def drop(board: Board, subtask: Subtask, why: str, by: Account | None = None) -> None:
    """The team goes on without it. A child that is still at work is cancelled."""
    if subtask.state == State.RUNNING and subtask.child_id:
        with changing(subtask.child_id) as member:
            if not member.has_ended:
                end(member, Task.Status.CANCELLED, why, by)
    subtask.state, subtask.error = State.DROPPED, subtask.error or why
    subtask.save()
    record(
        board.parent,
        Kind.DROPPED,
        say("The team goes on without {subtask}. {why}", subtask=subtask, why=why),
        actor=by,
        subtask=subtask.pk,
    )


def rejoin(parent: Task, member: Task) -> None:
    """A person has retried a member, or reopened one of its calls."""
    subtask = Attempt.objects.select_related("subtask").get(task=member).subtask
    if subtask.child_id != member.pk or subtask.state not in (State.RUNNING, State.FAILED) or parent.has_ended:
        raise Conflict(_("The team has gone on without this member. Run the team’s task again instead."))
    _take_back(parent, subtask, member)
    _withdraw_question(parent, say("{subtask} goes on again.", subtask=subtask))
    resume(parent)


def _take_back(parent: Task, subtask: Subtask, member: Task) -> None:
    take_report(parent, member)
    give_back_share(member)
    member.paused_by_id = parent.paused_by_id
    Attempt.objects.filter(task=member).update(shortfall={})
    subtask.state, subtask.is_for_person = State.RUNNING, False
    subtask.save()
    record(
        parent,
        Kind.DELEGATED,
        say("{subtask} goes on, in task #{task}.", subtask=subtask, task=member.pk),
        subtask=subtask.pk,
        child=member.pk,
    )


@contextmanager
def _steered(subtask: Subtask) -> Iterator[tuple[Board, Subtask]]:
    with changing(subtask.parent_id) as parent:
        require_open(parent)
        board = Board(parent)
        yield board, next(one for one in board.subtasks if one == subtask)
        resume(parent)


def _withdraw_question(parent: Task, cause: str) -> None:
    for question in parent.steps.pending().filter(purpose=Step.Purpose.SUBTASK).with_actions():
        withdraw(parent, question, cause)
