"""What tools refused, what got past that, and what turned out not to last."""

from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q

from approvals.arguments import changes
from approvals.masking import masked
from approvals.models import Action
from memory import lessons
from memory.models import Memory
from taskagent.tasks.journal import Kind
from taskagent.tasks.learning.sources import citing, shared_scope
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.propose import OWN_TOOL_NAMES

MAX_FAILURES = 50
MAX_FIX_STEPS = 10  # a success further off than this had other causes


@dataclass(frozen=True)
class Recovery:
    """A failure, and the later call of the same tool that worked."""

    lesson: Memory
    failed: Step
    worked: Step
    between: list[str]  # the tools that changed something in the meantime

    @property
    def fix(self) -> str:
        """Empty if the same call simply worked the next time. It names arguments, and never their values."""
        changed = list(changes(self.failed.action.revision.args, self.worked.action.revision.args))
        first = f"call {', '.join(self.between)} first, then " if self.between else ""
        again = f"call {self.lesson.tool} again{' with another value for ' + ', '.join(changed) if changed else ''}"
        return f"{first}{again}." if self.between or changed else ""


def from_failure(task: Task, event: Event) -> list[Memory | None]:
    """A mistyped call never reached its tool, and says nothing about the world."""
    error, tool = event.data.get("error"), event.data["tool"]
    if not error or tool in OWN_TOOL_NAMES:
        return []
    return [lessons.learn_from_failure(shared_scope(task), tool, error, masked(task.goal), citing(event))]


def from_ending(task: Task, event: Event) -> Iterator[Memory]:
    for recovery in recoveries(task):
        lesson, citation = recovery.lesson, citing(recovery.worked.events.filter(kind=Kind.SUCCEEDED).latest("seq"))
        if lessons.learn_fix(lesson, recovery.fix, citation) if recovery.fix else lessons.doubt(lesson, citation):
            yield lesson
    worked = task.steps.filter(action__status=Action.Status.SUCCEEDED).values("action__tool")
    others = shared_scope(task).own().filter(kind=Memory.Kind.LESSON, status=Memory.Status.ACTIVE, tool__in=worked)
    for lesson in others.exclude(evidence__task_id=task.pk).exclude(detail__has_key="fix")[:20]:
        lessons.doubt(lesson, citing(event))


def recoveries(task: Task) -> Iterator[Recovery]:
    """Of its own failures, and of the failed step that it redoes."""
    own = Q(task=task) | Q(step=task.redoes_id) if task.redoes_id else Q(task=task)
    for event in Event.objects.filter(own, kind=Kind.FAILED).select_related("step__action")[:MAX_FAILURES]:
        cited = Memory.objects.filter(evidence__task_id=event.task_id, evidence__event_seq=event.seq)
        lesson = cited.filter(detail__has_key="failure").exclude(status=Memory.Status.RETIRED).first()
        if lesson and event.step and (recovery := _recovery(task, lesson, event.step)):
            yield recovery


def _recovery(task: Task, lesson: Memory, failed: Step) -> Recovery | None:
    later = task.steps.filter(id__gt=failed.pk, purpose="", action__status=Action.Status.SUCCEEDED)
    between: list[str] = []
    for step in later.with_actions()[:MAX_FIX_STEPS]:
        if step.action.tool == failed.action.tool:
            return Recovery(lesson, failed, step, list(dict.fromkeys(between)))
        if not step.action.revision.facts["read_only"]:
            between.append(step.action.tool)
    return None
