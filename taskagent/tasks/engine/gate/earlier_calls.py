"""Reads the earlier calls that a call is compared with: its task's latest steps, and its tool's latest decisions.

Each query goes by an index to a few rows, and takes only the beginning of what may be large. They are in SQL because
the ORM takes several times longer to build them than the database does to answer.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from django.db import connection

from approvals.concerns.situation import Earlier, Past, without_indices
from approvals.models import Action
from approvals.models.action import HARMLESS
from taskagent.tasks.models import Task
from taskagent.tasks.working_memory.variables import REFERENCE

STEPS = 20  # the latest of the task
DECIDED = 40  # the latest calls of the tool that people decided
SAME = 10  # the latest that are this very call
UNDONE = 10  # the latest of the tool that were undone, which a rule may have allowed
GOAL, ARGS, RESULT, RESULT_END = 500, 4000, 16_000, 1000  # the characters that are read of each
VARIABLES = 3
LARGEST_VARIABLE = 4 * 2**20  # bytes. SQLite reads all of one to give its end.
SAID_BY = re.compile(r"^.{1,200}?, after step \d+: ")  # begins an instruction in a note
NEVER_SETTLED = (Action.Status.PENDING, Action.Status.EXPIRED, Action.Status.CANCELLED)

OF_TASK = f"""
    SELECT s.task_id, s.number, a.id, a.tool, a.status, r.facts,
        substr(r.args, 1, {ARGS}), substr(a.result, 1, {RESULT}),
        CASE WHEN length(a.result) > {RESULT} THEN substr(a.result, length(a.result) - {RESULT_END}) END
    FROM tasks_step s
    JOIN approvals_action a ON a.id = s.action_id
    JOIN approvals_revision r ON r.action_id = a.id
    WHERE s.task_id IN ({{}}) AND s.number IN ({{}}) AND s.purpose = ''
    ORDER BY s.number, s.id, r.number
"""
SET_ASIDE = f"""
    SELECT s.action_id, length(v.content), substr(v.content, 1, {RESULT}),
        substr(v.content, length(v.content) - {RESULT_END})
    FROM tasks_variable v JOIN tasks_step s ON s.id = v.step_id
    WHERE s.action_id IN ({{}}) AND length(v.content) <= {LARGEST_VARIABLE}
"""
OF_TOOL = f"""
    SELECT a.id, s.task_id, r.created_at, a.decided_at, a.status, r.fingerprint, substr(r.args, 1, {ARGS}),
        d.approved, t.schedule_id, substr(t.goal, 1, {GOAL}), a.comment <> '', a.is_reopened, r.concerns,
        a.undone
    FROM approvals_action a
    JOIN approvals_revision r ON r.action_id = a.id
    JOIN tasks_step s ON s.action_id = a.id
    JOIN tasks_task t ON t.id = s.task_id
    LEFT JOIN approvals_decision d ON d.revision_id = r.id AND NOT d.is_taken_back
    WHERE a.undoes_id IS NULL AND a.id IN (
        SELECT id FROM (
            SELECT id FROM approvals_action WHERE tool = %s AND decided_at IS NOT NULL
            ORDER BY decided_at DESC LIMIT {DECIDED}
        ) decided
        UNION ALL
        SELECT action_id FROM (
            SELECT action_id FROM approvals_revision WHERE fingerprint = %s ORDER BY id DESC LIMIT {SAME}
        ) same
        UNION ALL
        SELECT id FROM (
            SELECT id FROM approvals_action WHERE tool = %s AND NOT (undone = '') ORDER BY id DESC LIMIT {UNDONE}
        ) undone
    )
    ORDER BY a.id DESC, r.number
"""


class _Vote(NamedTuple):
    """A row of `OF_TOOL`: a revision, with one of its decisions if it has any."""

    action: int
    task: int
    proposed_at: datetime
    decided_at: datetime | None
    status: str
    fingerprint: str
    args: str
    approved: bool | None
    schedule: int | None
    goal: str
    has_reason: bool
    is_reopened: bool
    concerns: str | None
    undone: str


def latest_steps(task: Task, also: Collection[int], without: int | None) -> list[Earlier]:
    """With the steps of these further numbers and those that it inherits in a redo, and without one action."""
    numbers = sorted({*range(max(task.step_count - STEPS, 0) + 1, task.step_count + 1), *also})
    ends = {task.pk: task.step_count + 1}
    while redone := task.redoes:
        ends[redone.task_id], task = min(redone.number, *ends.values()), redone.task
    rows = _rows(OF_TASK.format(_blanks(ends), _blanks(numbers)), [*ends, *numbers]) if numbers else []
    steps = {
        pk: Earlier(
            number, pk, tool, status, set(json.loads(facts)["kinds"]) <= HARMLESS, args, result or "", end or ""
        )
        for task_id, number, pk, tool, status, facts, args, result, end in rows
        if pk != without and number < ends[task_id]
    }
    return _with_variables(steps)


def instructions_to(task: Task) -> list[str]:
    """As they are now, which may be later than the task was loaded."""
    notes = _rows("SELECT instructions FROM tasks_note WHERE task_id = %s", [task.pk])
    return [SAID_BY.sub("", line) for (lines,) in notes for line in json.loads(lines)]


def past_calls(tool: str, fingerprint: str, own: int | None) -> list[Past]:
    """The newest first. `own` is the action of the call in hand, if it has one."""
    votes: dict[int, list[_Vote]] = defaultdict(list)
    for vote in map(_Vote._make, _rows(OF_TOOL, [tool, fingerprint, tool])):
        # Of two calls that both wait, only the later is the repeat.
        if vote.action != own and not (own and vote.action > own and vote.status in Action.UNSTARTED):
            votes[vote.action].append(vote)
    return [past for of_one in votes.values() for past in _outcomes(of_one)]


def _with_variables(steps: dict[int, Earlier]) -> list[Earlier]:
    """Puts the latest results that were set aside in place of the references to them."""
    aside = [pk for pk, step in steps.items() if step.result_json.startswith(f'{{"{REFERENCE}":')][-VARIABLES:]
    for pk, length, *parts in _rows(SET_ASIDE.format(_blanks(aside)), aside) if aside else ():
        beginning, end = (bytes(part).decode(errors="ignore") for part in parts)
        steps[pk] = replace(steps[pk], result_json=beginning, result_end=end if length > RESULT else "")
    return list(steps.values())


def _outcomes(votes: Sequence[_Vote]) -> list[Past]:
    """An action as it ended, and if a person edited it, also as it was proposed."""
    first, last = votes[0], votes[-1]
    given = {vote.approved for vote in votes if vote.fingerprint == last.fingerprint}
    if last.undone:
        return [_as_past(last, approved=False)]
    if last.status == Action.Status.REJECTED:
        return [_as_past(last, approved=False if False in given and not last.is_reopened else None)]
    if True not in given or last.status in NEVER_SETTLED:
        return [_as_past(last, approved=None)]
    replaced = [] if first.fingerprint == last.fingerprint else [_as_past(first, approved=False)]
    return [_as_past(last, approved=True), *(replace(one, is_replaced=True) for one in replaced)]


def _as_past(vote: _Vote, *, approved: bool | None) -> Past:
    concerns = json.loads(vote.concerns) if vote.concerns not in (None, "[]") else []
    at = vote.decided_at or vote.proposed_at
    return Past(
        action=vote.action,
        task=vote.task,
        at=at if at.tzinfo else at.replace(tzinfo=UTC),  # SQLite keeps UTC, and does not say so
        status=vote.status,
        fingerprint=vote.fingerprint,
        args_json=vote.args,
        approved=approved,
        schedule=vote.schedule,
        goal=vote.goal,
        has_reason=bool(vote.has_reason),
        undone=vote.undone,
        doubted=frozenset((one["kind"], without_indices(one["path"])) for one in concerns),
    )


def _rows(query: str, values: Sequence[Any]) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(query, values)
        return list(cursor.fetchall())


def _blanks(values: Collection[int]) -> str:
    return ", ".join(["%s"] * len(values))
