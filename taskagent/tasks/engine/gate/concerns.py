"""Gathers what a call is judged by, in a few queries whose cost grows with neither its task nor its tool's history."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db.models import BinaryField, Case, TextField, When
from django.db.models.functions import Length, Right, Substr
from django.db.models.lookups import GreaterThan
from django.utils import timezone

from approvals.concerns import leaks
from approvals.concerns.concern import Concern
from approvals.concerns.goal import differences
from approvals.concerns.judge import concerns_in
from approvals.concerns.situation import Earlier, Expected, Past, Situation, argument_of
from approvals.models import Action, Revision
from approvals.models.action import HARMLESS
from approvals.proposal import Proposal
from approvals.sources.source import Origin, Source
from memory.entries.scope import Scope
from memory.library import choosing
from memory.library.plan import Plan, with_preferences
from memory.skills import run
from taskagent.tasks.engine.skills.pinning import request_of, type_name_of
from taskagent.tasks.models import Task, Variable
from taskagent.tasks.working_memory.notes import note_of
from taskagent.tasks.working_memory.variables import REFERENCE
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.models import Blob

STEPS = 20  # the latest of the task
DECIDED = 40  # the latest calls of the tool that people decided
SAME = 10  # the latest that are this very call
GOAL, ARGS, RESULT, RESULT_END = 500, 4000, 16_000, 1000  # the characters that are read of each
SAID_BY = re.compile(r"^.{1,200}?, after step \d+: ")  # begins an instruction in a note
MAX_FILES = 3  # variables, and attachments
MAX_FILE_BYTES = 2**20  # that are read of an attachment


def concerns_about(task: Task, proposal: Proposal, sources: Sequence[Source]) -> list[Concern]:
    """The reasons to doubt a call, the gravest first. A read is judged by its sources alone, with no query."""
    if proposal.problem or proposal.stays_in_task or proposal.call.tool == ASK_PERSON.name:
        return []
    call = Situation(
        tool=proposal.call.tool,
        args=proposal.shown["args"] if proposal.shown else proposal.call.args,
        fingerprint=proposal.fingerprint,
        facts=proposal.facts,
        sources=sources,
        now=timezone.now(),
        today=task.local_now.replace(tzinfo=None),
        task=task.pk,
        goal=task.goal if task.has_goal else "",
        constraints=task.constraints,
        schedule=task.schedule_id,
        is_coding=bool(proposal.call.cwd),
        by_skill=task.driver == Task.Driver.SKILL,
    )
    if proposal.facts.kinds <= HARMLESS:
        return concerns_in(call)
    call = _with_history(call, task, proposal)
    if call.goal and not call.by_skill and call.has_all_steps:
        call = replace(call, expected=_expected(task, call))
    return concerns_in(call, _attachments(proposal) if proposal.files and leaks.strangers(call) else {})


def _with_history(call: Situation, task: Task, proposal: Proposal) -> Situation:
    own = proposal.based_on.action_id if proposal.based_on else None
    past = _past(proposal, own)
    is_again = any(one.task == task.pk and one.fingerprint == call.fingerprint for one in past)
    is_meant = is_again and task.allowances.filter(step__action__tool=call.tool).exists()
    has_memories = any(source.origin == Origin.MEMORY for source in call.sources)
    return replace(
        call,
        instructions=[SAID_BY.sub("", line) for line in note_of(task).instructions] if task.pk else [],
        steps=_steps(task, call.sources, own) if task.pk and (task.step_count or task.redoes_id) else [],
        has_all_steps=task.step_count <= STEPS,
        has_context=bool(task.attachments or task.follows_id or task.parent_id or has_memories),
        past=past,
        is_repeatable=proposal.is_repeatable or is_meant,
    )


def _steps(task: Task, sources: Sequence[Source], action: int | None) -> list[Earlier]:
    named = [one.step for one in sources if one.is_target and one.step and one.task in (None, task.pk)]
    numbers = {*range(max(task.step_count - STEPS, 0) + 1, task.step_count + 1), *named[:MAX_FILES]}
    is_long = GreaterThan(Length("action__result"), RESULT)
    rows = (
        task.history()
        .filter(number__in=numbers)
        .order_by("number", "id", "action__revisions__number")
        .values_list(
            *("number", "action", "action__tool", "action__status", "action__revisions__facts"),
            _beginning("action__revisions__args", ARGS),
            _beginning("action__result", RESULT),
            Case(When(is_long, Right("action__result", RESULT_END)), output_field=TextField()),
        )
    )
    steps = {
        pk: Earlier(number, pk, tool, status, set(facts["kinds"]) <= HARMLESS, args, result or "", end or "")
        for number, pk, tool, status, facts, args, result, end in rows
        if pk != action
    }
    return _with_variables(steps)


def _with_variables(steps: dict[int, Earlier]) -> list[Earlier]:
    """Puts the latest results that were set aside in place of the references to them."""
    if aside := [pk for pk, step in steps.items() if step.result_json.startswith(f'{{"{REFERENCE}":')][-MAX_FILES:]:
        rows = Variable.objects.filter(step__action__in=aside).values_list(
            "step__action",
            Length("content"),
            Substr("content", 1, RESULT, output_field=BinaryField()),
            Substr("content", Length("content") - RESULT_END, output_field=BinaryField()),
        )
        for pk, length, *parts in rows:
            beginning, end = (bytes(part).decode(errors="ignore") for part in parts)
            steps[pk] = replace(steps[pk], result_json=beginning, result_end=end if length > RESULT else "")
    return list(steps.values())


def _past(proposal: Proposal, action: int | None) -> list[Past]:
    decided = Action.objects.filter(tool=proposal.call.tool, decided_at__isnull=False).order_by("-decided_at")
    same = Revision.objects.filter(fingerprint=proposal.fingerprint).order_by("-id")
    ids = {*decided.values_list("pk", flat=True)[:DECIDED], *same.values_list("action", flat=True)[:SAME]} - {action}
    if not ids:
        return []
    rows = Revision.objects.filter(action__in=ids).order_by("-action", "number")
    revisions: dict[int, list[dict[str, Any]]] = defaultdict(list)
    for row in rows.values(
        *("action", "fingerprint", "concerns", "created_at", "decisions__approved", "action__status"),
        *("action__is_reopened", "action__step__task", "action__step__task__schedule"),
        beginning=_beginning("args", ARGS),
        reason=_beginning("action__comment", 1),
        goal=_beginning("action__step__task__goal", GOAL),
    ):
        revisions[row["action"]].append(row)
    found = [past for rows_of_one in revisions.values() for past in _as_past(rows_of_one)]
    # Of two calls that both wait, only the later is the repeat.
    return [one for one in found if not (action and one.action > action and one.status in Action.UNSTARTED)]


def _as_past(rows: Sequence[dict[str, Any]]) -> list[Past]:
    """An action as it ended, and if a person edited it, as it was proposed. It has a row for each revision and vote."""
    first, last = rows[0], rows[-1]
    status, approved = last["action__status"], None
    votes = {row["decisions__approved"] for row in rows if row["fingerprint"] == last["fingerprint"]}
    if status == Action.Status.REJECTED:
        approved = False if False in votes and not last["action__is_reopened"] else None
    elif True in votes and status not in (Action.Status.PENDING, Action.Status.EXPIRED, Action.Status.CANCELLED):
        approved = True
    found = [_one_past(last, approved)]
    if approved and first["fingerprint"] != last["fingerprint"]:
        found.append(replace(_one_past(first, approved=False), is_replaced=True))
    return found


def _one_past(row: dict[str, Any], approved: bool | None) -> Past:
    return Past(
        action=row["action"],
        task=row["action__step__task"],
        at=row["created_at"],
        status=row["action__status"],
        fingerprint=row["fingerprint"],
        args_json=row["beginning"],
        approved=approved,
        schedule=row["action__step__task__schedule"],
        goal=row["goal"],
        has_reason=bool(row["reason"]),
        doubted=frozenset((one["kind"], argument_of(one["path"])) for one in row["concerns"] or []),
    )


def _expected(task: Task, call: Situation) -> Expected | None:
    """What a trusted skill that fits the goal would do in place of this call. None if any would make it too."""
    if task.skill_id or task.is_member or task.redoes_id or task.follows_id or call.instructions:
        return None  # a skill has given up on it, or it knows more than its goal
    plans = [plan for plan, _ in choosing.ranked(request_of(task)) if call.tool in plan.tool_names]
    moves = [_move_of(plan, task, call) for plan in plans[:2] if not plan.probation]
    return moves[0] if moves and all(moves) else None


def _move_of(plan: Plan, task: Task, call: Situation) -> Expected | None:
    steps = [step for step in call.steps if step.tool in plan.tool_names]
    if any(step.result_end or not step.has_run or not step.result_json for step in steps):
        return None  # it cannot be told all that happened
    match plan.next_move([run.Done(one.tool, one.args, one.result, "") for one in steps], task.local_now):
        case run.Finished():
            return Expected(str(plan))
        case run.Call() as move if move.tool == call.tool and not _may_take_another_order(plan):
            args = with_preferences(move, Scope(task.requester_id, type_name_of(plan)))[0]
            is_other = differences(call, move.args) and differences(call, args)
            return Expected(str(plan), move.tool, args) if is_other else None
    return None


def _may_take_another_order(plan: Plan) -> bool:
    """Whether it has a loop or several parts, which an agent may rightly go through in another order."""
    steps = [step for definition in plan.definitions.values() for step in definition.steps]
    return len(plan.parts) > 1 or any(step.for_each is not None for step in steps)


def _attachments(proposal: Proposal) -> dict[str, bytes]:
    names = {sha256: name for name, sha256 in list(proposal.files.items())[:MAX_FILES]}
    beginning = Substr("content", 1, MAX_FILE_BYTES, output_field=BinaryField())
    return {names[pk]: bytes(content) for pk, content in Blob.objects.filter(pk__in=names).values_list("pk", beginning)}


def _beginning(column: str, length: int) -> Substr:
    return Substr(column, 1, length, output_field=TextField())
