"""Gives subtasks their child tasks, as far as the team's width and the parent's budget allow.

A child is made in the transaction that marks its subtask as running, so a kill leaves both or neither.
"""

from decimal import Decimal

from approvals.models import Action
from memory import choosing
from memory.plan import Plan
from taskagent.tasks.journal import Kind, changing, describe, record
from taskagent.tasks.lifecycle import end, resume, take_instruction
from taskagent.tasks.models import Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.submit import enter
from taskagent.teams.board import Board, State
from taskagent.teams.budgets import UNITS, Purse, give_back_share
from taskagent.teams.contract import Contract
from taskagent.teams.messages.stalls import waiting_members
from taskagent.teams.models import Attempt, Subtask
from taskagent.teams.plan.definition import Budget
from taskagent.tools import llm

MAY_HAVE_RUN = (Action.Status.SUCCEEDED, Action.Status.RUNNING, Action.Status.UNKNOWN)


def staff(board: Board) -> set[str]:
    """Tops up those who ran short, then starts the queued. Returns the limits for want of which nobody is working."""
    idle = waiting_members(board)
    if not (lacking := _serve(board, len(idle))) or not idle:
        return lacking
    for member_id in idle:  # they hold shares that the one they wait for needs
        with changing(member_id) as member:
            give_back_share(member)
    return _serve(board, len(idle))


def _serve(board: Board, idle: int) -> set[str]:
    """Members that wait for a message are `idle`, and take up none of the team's width."""
    children = [subtask.child_id for subtask in board.having(State.RUNNING)]
    running = list(Attempt.objects.filter(task__in=children).select_related("task"))
    short = [attempt for attempt in running if attempt.shortfall]
    queued = sorted(board.having(State.QUEUED), key=lambda subtask: -subtask.priority)
    due = queued if board.team.shape == "mesh" else queued[: max(board.team.parallel + idle - len(running), 0)]
    purse, takers = Purse(board.parent, running), len(short) + len(due)
    lacking = [_top_up(attempt, purse, takers - served) for served, attempt in enumerate(short)]
    lacking += [_start(board, subtask, purse, len(due) - served) for served, subtask in enumerate(due)]
    return set().union(*lacking) if len(short) + idle == len(running) and all(lacking) else set()


def _top_up(attempt: Attempt, purse: Purse, takers: int) -> list[str]:
    with changing(attempt.task_id) as member:
        attempt.refresh_from_db(fields=["shortfall"])
        least = {name: Decimal(amount) for name, amount in attempt.shortfall.items()}
        if lacking := purse.lacks(least):
            return lacking
        purse.grant(member, least, Budget(**attempt.contract["budget"]), takers)
        Attempt.objects.filter(task=member).update(shortfall={})
        resume(member)
    return []


def _start(board: Board, subtask: Subtask, purse: Purse, takers: int) -> list[str]:
    if lacking := purse.lacks(UNITS):
        return lacking
    parent, contract = board.parent, Contract(**subtask.contract)
    child = _child(parent, contract, _caution(subtask))
    purse.grant(child, UNITS, contract.budget, takers)
    plan = _skill_for(child, contract)
    enter(child, plan)
    Attempt.objects.create(task=child, subtask=subtask, member=subtask.assignee, contract=subtask.contract)
    subtask.state, subtask.child, subtask.attempts = State.RUNNING, child, subtask.attempts + 1
    subtask.save()
    summary = say(
        "{assignee} starts, in task #{task}: {goal}", assignee=subtask.assignee, task=child.pk, goal=child.goal
    )
    record(parent, Kind.DELEGATED, summary, subtask=subtask.pk, member=subtask.assignee, child=child.pk)
    _settle_in(parent, child, missing_skill="" if plan else contract.skill)
    return []


def _child(parent: Task, contract: Contract, caution: str) -> Task:
    shared = ("submitter", "requester", "agent", "type", "constraints", "paused_by_id", "zone")
    child = Task(
        parent=parent,
        asked_at=parent.began_at,
        driver=Task.Driver.MODEL,
        goal=contract.goal,
        attachments=contract.files,
        rights=contract.rights(caution),
        **{name: getattr(parent, name) for name in shared},
    )
    give_back_share(child)
    return child


def _skill_for(child: Task, contract: Contract) -> Plan | None:
    request = choosing.Request(child.goal, child.constraints, child.local_now)
    return choosing.by_name(contract.skill, contract.inputs, request) if contract.skill else None


def _settle_in(parent: Task, child: Task, missing_skill: str) -> None:
    """A latecomer is told what operators have told the team."""
    instructions = list(parent.events.filter(kind=Kind.INSTRUCTED).select_related("actor"))
    if not (instructions or missing_skill):
        return
    with changing(child.pk) as member:
        for event in instructions:
            take_instruction(member, event.actor or parent.submitter, event.data["instruction"])
        if missing_skill:
            trouble = say(
                "The skill {skill} is not in use, or does not heed the task’s constraints.", skill=missing_skill
            )
            if llm.has_model():
                record(
                    member,
                    Kind.WARNING,
                    say("{trouble} The model takes its place.", trouble=trouble),
                    skill=missing_skill,
                )
            else:
                end(member, Task.Status.FAILED, say("{trouble} There is no model to take its place.", trouble=trouble))


def _caution(subtask: Subtask) -> str:
    """The new child knows nothing of the earlier ones, and could repeat what they did."""
    if not subtask.attempts:
        return ""
    steps = Step.objects.filter(task__attempt__subtask=subtask, action__status__in=MAY_HAVE_RUN).with_actions()
    made = [step.action for step in steps if not step.action.is_harmless]
    return f"An earlier attempt has made {describe(made[-1])}. Check that this does not repeat it." if made else ""
