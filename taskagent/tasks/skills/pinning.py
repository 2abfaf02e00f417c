"""Gives a locked task to skills. It keeps their versions to its end, whatever becomes of the skills meanwhile."""

from memory import choosing, skill_uses
from memory.models import Skill, SkillSettings
from memory.plan import Plan
from memory.skills.definition import Definition
from memory.skills.plain import describe
from taskagent.tasks.journal import Kind, record
from taskagent.tasks.models import Task, TaskType
from taskagent.tasks.phrases import say, sentences
from taskagent.tasks.reach import confined_to
from taskagent.tasks.stock_phrases import recognised
from taskagent.tasks.working_memory.recent import clip
from taskagent.tools import llm

PINNED = ("driver", "skill", "parameters", "skill_versions", "skill_parts", "is_skill_aided")
MAX_ADVICE = 1500


def request_of(task: Task) -> choosing.Request:
    allows_learned = task.type is None or task.type.is_compiled
    requester = confined_to(task.submitter, task.requester)
    return choosing.Request(task.goal, task.constraints, task.local_now, allows_learned, requester)


def pin(task: Task, plan: Plan, *, is_aided: bool = False) -> None:
    task.driver, task.skill, task.parameters = Task.Driver.SKILL, plan.version, plan.parameters
    task.skill_versions, task.skill_parts = [version.pk for version in plan.versions.values()], plan.parts
    task.is_skill_aided = is_aided
    task.type = task.type or TaskType.named(plan.version.definition.task_type)
    skill_uses.begin([plan.versions[name] for name in plan.names], task.pk)
    how = say("as the cheap model chose") if is_aided else say("with no model")
    if len(plan.names) == 1:
        summary = say("The skill {skill} takes this task, {how}.", skill=plan, how=how)
    else:
        summary = say("The skills {skills} take this task, {how}.", skills=plan, how=how)
    skills = list(Skill.objects.filter(name__in=plan.versions).select_related("trust"))
    may_ask = any(skill.is_on_probation for skill in skills)  # one that only reads has nothing to explain
    record(
        task,
        Kind.SKILL,
        sentences(summary, recognised(plan.probation) if may_ask else ""),
        skill=plan.names[0],
        version=plan.version.number,
        parameters=plan.parameters,
        versions={name: version.number for name, version in plan.versions.items()},
        is_aided=is_aided,
    )
    for skill in skills:
        if skill.name in plan.names and skill.is_long_unreviewed:
            words = say(
                "Nobody has reviewed {skill} since {day}. Please review this result.",
                skill=skill,
                day=f"{skill.reviewed_at:%Y-%m-%d}",
            )
            record(task, Kind.WARNING, words, skill=skill.name)


def leave_to_model(task: Task) -> None:
    """No skill fires, but one may still serve as a hint, or be found by the cheap model."""
    if not llm.has_model():
        return
    if hint := choosing.hint_for(request_of(task)):
        task.skill_advice = clip(_as_hint(hint), MAX_ADVICE)
        record(
            task,
            Kind.WARNING,
            say("The skill {skill} no longer runs. The model has it as a hint.", skill=hint.name),
            skill=hint.name,
        )
    else:
        task.awaits_aid = SkillSettings.current().uses_aid


def take_aid(task: Task, plan: Plan | None) -> None:
    task.awaits_aid = False
    if plan:
        pin(task, plan, is_aided=True)


def _as_hint(skill: Definition) -> str:
    """The outline comes first, so that a long skill loses only details."""
    words = describe(skill)
    steps = list(enumerate(words.steps, 1))
    lines = [
        f"This way used to work for such a goal, but is no longer trusted. Check it as you go. {skill.description}",
        *words.conditions,
        *(f"{number}. {step.headline} {step.why}" for number, step in steps),
        *(f"In step {number}: {' '.join(step.details)}" for number, step in steps if step.details),
    ]
    return "\n".join(lines)
