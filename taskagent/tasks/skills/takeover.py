"""What becomes of a locked task when its skill cannot go on."""

from django.utils import timezone

from memory import skill_uses
from memory.models import SkillUse
from taskagent.tasks import questions
from taskagent.tasks.lifecycle import end, hand_over
from taskagent.tasks.models import Step, Task
from taskagent.tasks.moves import HandOver
from taskagent.tasks.phrases import say, with_masks
from taskagent.tasks.skills.pinning import MAX_ADVICE
from taskagent.tasks.vault import secrets_of_call
from taskagent.tasks.working_memory.recent import clip
from taskagent.tools import llm

ADVICE = (
    "A skill took the first steps, and stopped. Go on from there. Its calls that succeeded have taken effect: "
    "do not make them again. Why it stopped, which may quote a tool: "
)


def take_over(task: Task, move: HandOver) -> None:
    """The model goes on from here. With none, a person is asked."""
    step = task.history().with_actions().filter(pk=move.step_id).first() if move.step_id else None
    reason = with_masks(move.reason, secrets_of_call(task, step.action.revision) if step else ())
    _blame(task, move.fault_of, reason)
    if llm.has_model():
        task.skill_advice = clip(ADVICE + reason, MAX_ADVICE)
        hand_over(task, reason)
    elif step and _is_plain_no(task, step):
        end(
            task,
            Task.Status.CANCELLED,
            say("The call of {tool} was rejected. {comment}", tool=step.action.tool, comment=step.action.comment),
        )
    else:
        questions.ask_about_skill(task, clip(reason, MAX_ADVICE), step)


def _blame(task: Task, name: str, reason: str) -> None:
    task.learn_at = timezone.now()
    if name and (use := SkillUse.objects.filter(task_id=task.pk, skill__name=name).first()):
        skill_uses.judge(use, SkillUse.Outcome.FAULT, reason)


def _is_plain_no(task: Task, step: Step) -> bool:
    """A person has just said no, and nothing is left half done, so there is nothing more to ask."""
    is_refused = step.action.revision.decisions.filter(approved=False).exists()
    return is_refused and not task.history().effects()
