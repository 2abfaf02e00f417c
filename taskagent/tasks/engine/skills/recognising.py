"""Which skill an outside agent's call comes from: the one that it names, or one that gives this very call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.models import Action
from approvals.proposal import Proposal
from approvals.values import decoded
from memory.entries.scope import Scope
from memory.library import choosing, trust
from memory.library.plan import Plan, with_preferences
from memory.models import SkillVersion
from memory.skills import run
from taskagent.tasks.engine.skills.pinning import request_of, type_name_of
from taskagent.tasks.engine.skills.trust import plan_behind
from taskagent.tasks.models import Step, Task
from taskagent.tasks.models.step import StepQuerySet
from taskagent.tasks.working_memory.variables import result_of
from taskagent.tools.errors import ToolError

MAX_STEPS = 2000  # that a skill is told of


class Source(NamedTuple):
    """The fields of a step that say which skill made it."""

    skill_id: int | None = None
    label: str = ""  # the id of the skill's step, unless only the agent says that the call is the skill's


def source_of(task: Task, proposal: Proposal, named: str) -> Source:
    """The skill behind a call. Of several, one that makes a write ask comes first.

    `named` is what the agent says: the `skill` of an answer of /skills/next.
    """
    found = [*_recognised(task, proposal), *_named(task, named)]
    doubted = (one for one in found if trust.untrusted(*plan_behind(task, one.skill_id)))
    return next(doubted, found[0]) if found[1:] else next(iter(found), Source())


def was_finished_by(task: Task, version: SkillVersion) -> bool:
    """Whether the agent followed this skill to its end, and made no call of its own with the skill's tools."""
    request = _request(task)
    return any(
        isinstance(plan.next_move(done, request.now), run.Finished)
        for plan, _benefit in choosing.ranked(request)
        if version in plan.versions.values() and not _steps_with_tools_of(task, plan).filter(label="").exists()
        for done in _histories(task, plan)
    )


def _named(task: Task, named: str) -> list[Source]:
    if not (names := {name.strip() for name in named.split(",")} - {""}):
        return []
    served = choosing.served(request_of(task), names)
    versions = list(SkillVersion.objects.filter(current_of__name__in=served).order_by("pk"))
    if unknown := names - {one.definition.name for one in versions if one.definition.triggers}:
        raise ValidationError(_("There is no skill named %(name)s that takes a goal.") % {"name": min(unknown)})
    return [Source(one.pk) for one in versions]


def _recognised(task: Task, proposal: Proposal) -> Iterator[Source]:
    if not task.has_goal:
        return
    request = _request(task)
    plans = [plan for plan, _benefit in choosing.ranked(request) if proposal.call.tool in plan.tool_names]
    for plan in plans:
        for done in _histories(task, plan):
            move = plan.next_move(done, request.now)
            if isinstance(move, run.Call) and _is_same(task, plan, move, proposal):
                yield Source(plan.versions[move.part].pk, move.step_id)
                break
    if plans:  # a call that is made again is no less the skill's
        same = task.steps.exclude(skill=None).filter(action__revisions__fingerprint=proposal.fingerprint)
        yield from (Source(version_id) for version_id in same.values_list("skill", flat=True)[:1])


def _request(task: Task) -> choosing.Request:
    """The task's goal as /skills/next may have been given it: with no constraints, and no task type."""
    return replace(request_of(task), constraints=(), allows_learned=True)


def _histories(task: Task, plan: Plan) -> Iterator[Sequence[run.Done]]:
    """What the agent may have told the skill: the calls of its tools that ran, with or without those that failed."""
    done = [_done(step) for step in _steps_with_tools_of(task, plan).with_actions()[:MAX_STEPS]]
    yield done
    if any(one.error for one in done):
        yield [one for one in done if not one.error]


def _steps_with_tools_of(task: Task, plan: Plan) -> StepQuerySet:
    return task.steps.filter(action__tool__in=plan.tool_names, action__started_at__isnull=False)


def _done(step: Step) -> run.Done:
    action = step.action
    try:
        result = decoded(result_of(step))
    except ToolError:
        result = None
    error = action.error if action.status == Action.Status.FAILED else ""
    return run.Done(action.tool, action.revision.args, result, error)


def _is_same(task: Task, plan: Plan, move: run.Call, proposal: Proposal) -> bool:
    """Whether the skill's move is this call. The call may have further arguments, such as a function's defaults."""

    def has(args: Mapping[str, Any]) -> bool:
        return all(proposal.judged_call.args.get(name) == value for name, value in args.items())

    if move.tool != proposal.call.tool:
        return False
    if has(move.args):
        return True
    filled, _used = with_preferences(move, Scope(task.requester_id, type_name_of(plan)), task.goal)
    return isinstance(filled, run.Call) and has(filled.args)
