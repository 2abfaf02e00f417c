"""How a task went for the skills that drove it. It is worked out afresh each time, so it can be repeated."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Q, QuerySet

from approvals.models import Action
from memory.library import health, trust
from memory.models import Memory, SkillUse
from taskagent import live
from taskagent.tasks.engine.journal import Kind
from taskagent.tasks.engine.skills.recognising import was_finished_by
from taskagent.tasks.engine.skills.trust import OBJECTIONS, skills_that_ran
from taskagent.tasks.models import Event, LockedTask, Task

Outcome = SkillUse.Outcome
Judgement = tuple[str, str]  # an outcome, and why


def judge_skills(task: LockedTask) -> None:
    _judge_uses(task)
    if task.status == Task.Status.SUCCEEDED and not (task.is_skill_aided or task.redoes_id):
        _count_towards_trust(task)


def _count_towards_trust(task: Task) -> None:
    """For each learned skill that finished it at its current version, with writes that people approved unedited."""
    for skill, plan, skills in sorted(skills_that_ran(task), key=lambda found: found[0].pk):
        if skill.is_trusted or not trust.is_current(skill, plan, skills):
            continue
        versions = [one.pk for one in plan.versions.values() if skill in trust.answerable(plan, skills, one.pk)]
        approvals = _unedited_approvals(task, versions)
        if approvals and (was_finished_by(task, plan.version) if task.is_outside else _has_finished(task)):
            trust.count_run(skill, [skills[name] for name in plan.reach(skill.name)], task.pk, min(approvals))
            live.push("memory")


def _unedited_approvals(task: Task, versions: Collection[int]) -> list[datetime]:
    """When each write of these versions was approved. None counts unless all were, and nobody objected to the run."""
    steps = task.steps.filter(skill__in=versions)
    is_refused = Task.objects.filter(pk__in=[task.pk, task.parent_id], accepted=False).exists()
    # Only a step with a label is known to be the skill's. For another, there is just an outside agent's word.
    if is_refused or steps.filter(Q(label="") | Q(events__kind__in=OBJECTIONS)).exists():
        return []
    writes = [step.action for step in steps.with_actions() if not step.action.revision.facts["read_only"]]
    approvals = [action.decided_at for action in writes if action.decided_at and action.started_at]
    return approvals if len(approvals) == len(writes) else []


def _judge_uses(task: Task) -> None:
    uses = SkillUse.objects.filter(task_id=task.pk).exclude(outcome=Outcome.FAULT).order_by("skill")
    if task.skill_id is None or not uses:
        return
    plan = task.skill_plan()
    for use in uses:
        own = [plan.versions[name].pk for name in plan.reach(use.version.definition.name)]
        outcome, why = _judgement(task, own)
        if task.is_skill_aided and outcome in (Outcome.REJECTED, Outcome.EDITED, Outcome.REFUSED):
            outcome = Outcome.STOPPED  # as likely the model's choice as the skill's steps
        has_saved = _has_finished(task) and task.accepted is not False and outcome != Outcome.REFUSED
        spent = health.Usage(task.model_calls, task.input_tokens + task.output_tokens)
        health.judge_use(use, outcome, why, spent if has_saved else None)
    live.push("memory")


def _judgement(task: Task, versions: Collection[int]) -> Judgement:
    events = task.events.filter(step__skill__in=versions)
    standing = events.filter(step__action__status=Action.Status.REJECTED, step__action__is_reopened=False)
    if rejection := standing.filter(kind__in=[Kind.REJECTED, Kind.DENIED]).last():
        return Outcome.REJECTED, rejection.summary
    if undoing := events.filter(kind=Kind.UNDONE).exclude(step__action__undone="").last():
        return Outcome.REFUSED, undoing.summary
    review = task.events.filter(kind=Kind.REVIEWED).last() if task.accepted is not None else None
    if review and _has_finished(task) and not task.accepted:
        return Outcome.REFUSED, review.summary
    return _correction(events) or _ending(task, review)


def _correction(events: QuerySet[Event]) -> Judgement | None:
    edits = list(events.filter(kind__in=[Kind.EDITED, Kind.CORRECTED]))
    if mended := next((edit for edit in edits if not _is_to_taste(edit)), None):
        return Outcome.EDITED, mended.summary
    return (Outcome.ADJUSTED, edits[0].summary) if edits else None


def _is_to_taste(edit: Event) -> bool:
    """Whether an edit was a matter of taste: its preferences only add to the call, or will repeat the change."""
    before, after = edit.data["before"], edit.data["after"]
    cited = {"evidence__task_id": edit.task_id, "evidence__event_seq": edit.seq, "evidence__supports": True}
    covered = {
        change.path[0]
        for memory in Memory.objects.filter(kind=Memory.Kind.PREFERENCE, **cited)
        if (change := memory.change)
        and (memory.status == Memory.Status.ACTIVE or change.verb == "add" or change.found_in(before) in (None, ""))
    }
    return bool(covered) and all(name in covered for name in before | after if before.get(name) != after.get(name))


def _ending(task: Task, review: Event | None) -> Judgement:
    if not _has_finished(task):
        return Outcome.RUNNING if task.driver == Task.Driver.SKILL and not task.has_ended else Outcome.STOPPED, ""
    if review is None:
        return Outcome.FINISHED, ""
    return Outcome.ACCEPTED if review.actor_id else Outcome.CHECKED, ""


def _has_finished(task: Task) -> bool:
    return task.driver == Task.Driver.SKILL and task.status == Task.Status.SUCCEEDED
