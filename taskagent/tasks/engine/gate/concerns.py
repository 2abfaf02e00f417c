"""Gathers what a call is judged by. The cost grows with neither its task nor the history of its tool."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from django.utils import timezone

from approvals.concerns import leaks
from approvals.concerns.concern import Concern
from approvals.concerns.goal import differences
from approvals.concerns.judge import concerns_in
from approvals.concerns.situation import Expected, Situation
from approvals.models.action import HARMLESS
from approvals.proposal import Proposal
from approvals.sources.source import Origin, Source
from memory.entries.scope import Scope
from memory.library import choosing, lookup
from memory.library.plan import Plan, with_preferences
from memory.skills import run
from taskagent.lanes import waiting
from taskagent.plain_text import decode
from taskagent.tasks.engine.gate.earlier_calls import STEPS, instructions_to, latest_steps, past_calls
from taskagent.tasks.engine.skills.pinning import request_of, type_name_of
from taskagent.tasks.models import Task
from taskagent.tools.builtin.ask_person import ASK_PERSON
from taskagent.tools.documents.reading import DocumentError, format_of, read_document
from taskagent.tools.models import Blob
from taskagent.tools.spreadsheets.limits import COMPOUND, ZIP, SpreadsheetError
from taskagent.tools.spreadsheets.reading import read_rows

MAX_NAMED_STEPS = 3  # older ones, from which its targets came
MAX_FILES = 3
MAX_ROWS = 200  # of each attached sheet
MAX_OFFERED = 20_000  # characters


def concerns_about(
    task: Task, proposal: Proposal, sources: Sequence[Source], *, reads_files: bool = True
) -> list[Concern]:
    """The reasons to doubt a call, the gravest first. A read is judged by its sources alone, with no query.

    Reading its attachments can be slow, so a second look at a call leaves that out.
    """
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
        offered=f"{proposal.call.description} {proposal.schema}"[:MAX_OFFERED],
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
    has_files = reads_files and proposal.files and leaks.strangers(call)
    return concerns_in(call, _attachments(proposal) if has_files else {})


def _with_history(call: Situation, task: Task, proposal: Proposal) -> Situation:
    own = proposal.based_on.action_id if proposal.based_on else None
    past = past_calls(call.tool, call.fingerprint, own)
    named = [one.step for one in call.targets if one.step and one.task is None][:MAX_NAMED_STEPS]
    is_again = any(one.task == task.pk and one.fingerprint == call.fingerprint for one in past)
    is_meant = is_again and task.allowances.filter(step__action__tool=call.tool).exists()
    has_memories = any(source.origin == Origin.MEMORY for source in call.sources)
    return replace(
        call,
        instructions=instructions_to(task) if task.pk else [],
        steps=latest_steps(task, named, own) if task.pk else [],
        has_all_steps=task.step_count <= STEPS,
        has_context=bool(task.attachments or task.follows_id or task.parent_id or has_memories),
        past=past,
        is_repeatable=proposal.is_repeatable or is_meant,
    )


def _expected(task: Task, call: Situation) -> Expected | None:
    """What a trusted skill that fits the goal would do in place of this call. None if any would make it too."""
    if task.skill_id or task.is_member or task.redoes_id or task.follows_id or call.instructions:
        return None  # a skill has given up on it, or it knows more than its goal
    if not lookup.readings(task.goal, choosing.FIRING):
        return None  # as it mostly is, and the request takes further queries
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
            filled = with_preferences(move, Scope(task.requester_id, type_name_of(plan)), task.goal)[0]
            if isinstance(filled, run.Call) and differences(call, move.args) and differences(call, filled.args):
                return Expected(str(plan), filled.args)
    return None


def _may_take_another_order(plan: Plan) -> bool:
    """Whether it has a loop or several parts, which an agent may rightly go through in another order."""
    steps = [step for definition in plan.definitions.values() for step in definition.steps]
    return len(plan.parts) > 1 or any(step.for_each is not None for step in steps)


def _attachments(proposal: Proposal) -> dict[str, str]:
    names = {sha256: name for name, sha256 in list(proposal.files.items())[:MAX_FILES]}
    contents = dict(Blob.objects.filter(pk__in=names).values_list("pk", "content"))
    with waiting():
        return {names[pk]: _text_of(names[pk], bytes(content)) for pk, content in contents.items()}


def _text_of(name: str, content: bytes) -> str:
    """What a document, a workbook or a text file says. Any other file says nothing."""
    with suppress(DocumentError, SpreadsheetError):
        if format := format_of(name, content):
            return read_document(content, format).text
        if content.startswith((ZIP, COMPOUND)):
            rows = (row.values for sheet in read_rows(content) for row in sheet.rows[:MAX_ROWS])
            return "\n".join(" ".join(map(str, values)) for values in rows)
    decoded = decode(content)
    return decoded[0] if decoded else ""
