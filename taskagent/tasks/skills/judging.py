"""How a locked task went for the skills that drove it. It is worked out afresh each time, so it can be repeated."""

from collections.abc import Collection

from django.db.models import QuerySet

from approvals.models import Action
from memory import skill_uses
from memory.models import Memory, SkillUse
from taskagent import live
from taskagent.tasks.journal import Kind
from taskagent.tasks.models import Event, Task
from taskagent.tasks.skills.pinning import pinned

Outcome = SkillUse.Outcome
Judgement = tuple[str, str]  # an outcome, and why


def judge_skills(task: Task) -> None:
    uses = SkillUse.objects.filter(task_id=task.pk).exclude(outcome=Outcome.FAULT).order_by("skill")
    if task.skill_id is None or not uses:
        return
    plan = pinned(task)
    is_aided = any(data.get("is_aided") for data in task.events.filter(kind=Kind.SKILL).values_list("data", flat=True))
    for use in uses:
        own = [plan.versions[name].pk for name in plan.reach(use.version.definition.name)]
        outcome, why = _judgement(task, own)
        if is_aided and outcome in (Outcome.REJECTED, Outcome.EDITED, Outcome.REFUSED):
            outcome = Outcome.STOPPED  # as likely the model's choice as the skill's steps
        has_saved = _has_finished(task) and task.accepted is not False
        spent = skill_uses.Usage(task.model_calls, task.input_tokens + task.output_tokens)
        skill_uses.judge(use, outcome, why, spent if has_saved else None)
    live.push("memory")


def _judgement(task: Task, versions: Collection[int]) -> Judgement:
    events = task.events.filter(step__skill__in=versions)
    standing = events.filter(step__action__status=Action.Status.REJECTED, step__action__is_reopened=False)
    if rejection := standing.filter(kind__in=[Kind.REJECTED, Kind.DENIED]).last():
        return Outcome.REJECTED, rejection.summary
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
    """It taught preferences that only add to the call, or that will make the same change from now on."""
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
