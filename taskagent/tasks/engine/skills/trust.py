"""Which learned skills stand behind a task's steps, and how an objection ends the trust in them."""

from collections.abc import Iterator

from django.db import transaction
from django.utils.translation import gettext_noop

from approvals import audit
from approvals.phrases import from_wording
from memory.library import trust
from memory.library.plan import Plan
from memory.models import Skill, SkillVersion, Trust
from taskagent import live
from taskagent.tasks.models import Event, Step, Task

Kind = Event.Kind
CALL_REJECTED = gettext_noop("A call of it was rejected in task #{task}.")
CALL_EDITED = gettext_noop("A call of it was edited in task #{task}.")
CALL_UNDONE = gettext_noop("A call of it was undone in task #{task}.")
RESULT_REFUSED = gettext_noop("The result of task #{task} was refused.")
OBJECTIONS: dict[str, str] = {
    Kind.REJECTED: CALL_REJECTED,
    Kind.DENIED: CALL_REJECTED,
    Kind.EDITED: CALL_EDITED,
    Kind.CORRECTED: CALL_EDITED,
    Kind.UNDONE: CALL_UNDONE,
}


def plan_behind(task: Task, version_id: int | None) -> tuple[Plan, trust.Skills]:
    """The plan that a step of this version belongs to, and its skills as they are now.

    An outside task pins nothing: its step names the skill that took the goal, with what that one calls today.
    """
    plan = task.skill_plan() if task.skill_id else _plan_from(version_id)
    return plan, {name: version.skill for name, version in plan.versions.items()}


def untrusted_behind(step: Step) -> list[Skill]:
    """The skills that would make this step ask now."""
    if step.skill_id is None or step.action.revision.facts["read_only"]:
        return []
    return trust.untrusted(*plan_behind(step.task, step.skill_id), step.skill_id)


def end_trust_on(event: Event, task: Task, step: Step | None) -> None:
    """Ends the trust in the skills behind a rejected, edited or undone step, or behind a refused result.

    It does so in the event's own transaction, before any other task can write on that trust.
    """
    if step and step.skill_id and event.kind in OBJECTIONS:
        skills = trust.answerable(*plan_behind(task, step.skill_id), step.skill_id)
        why = OBJECTIONS[event.kind]
    elif event.kind == Kind.REVIEWED and not task.accepted:
        family = [task, *task.children.all()]
        skills, why = [skill for one in family for skill, *_ in skills_that_ran(one)], RESULT_REFUSED
    else:
        return
    for skill in sorted(set(skills), key=lambda skill: skill.pk):
        trust.end(trust.locked(skill), [why, {"task": str(task.pk)}])
    if skills:
        live.push("memory")
        transaction.on_commit(audit_endings, robust=True)  # the log's lock has to be a transaction's last


@transaction.atomic
def audit_endings() -> None:
    """Enters in the audit log each trust that has ended by itself."""
    ended = Trust.objects.filter(needs_audit=True).select_related("skill").order_by("skill_id")
    if found := list(ended.select_for_update(of=["self"])):
        Trust.objects.filter(pk__in=[one.pk for one in found]).update(needs_audit=False)
    for one in found:
        audit.append(None, "skill.trust_ended", one.skill.name, why=from_wording(one.restarted_because))


def skills_that_ran(task: Task) -> Iterator[tuple[Skill, Plan, trust.Skills]]:
    """The learned skills that made a step, themselves or through what they call. Each comes with its plan."""
    made = set(task.history().exclude(skill=None).order_by().values_list("skill", flat=True).distinct())
    for version_id in sorted(made)[: 1 if task.skill_id else None]:
        plan, skills = plan_behind(task, version_id)
        for skill in trust.answerable(plan, skills):
            if task.is_outside or any(plan.versions[name].pk in made for name in plan.reach(skill.name)):
                yield skill, plan, skills


def _plan_from(version_id: int | None) -> Plan:
    versions = SkillVersion.objects.select_related("skill__trust")
    latest = list(versions.filter(pk=version_id or 0))
    found = {one.definition.name: one for one in latest}
    parts: list[tuple[str, dict[str, object]]] = [(name, {}) for name in found]
    while wanted := {name for one in latest for name in one.definition.calls} - found.keys():
        latest = list(versions.filter(current_of__name__in=wanted))
        found |= {one.definition.name: one for one in latest}
    return Plan(parts, found)
