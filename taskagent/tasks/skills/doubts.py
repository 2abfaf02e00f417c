"""Why a write has to ask because of a skill, whatever rules and allowances say."""

from approvals.proposal import Proposal
from taskagent.tasks.journal import describe
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say


def doubt_about_skill(task: Task, version_id: int | None, proposal: Proposal) -> str:
    """Why this write must ask, or "". `version_id` is the step's `skill_id`: that of the skill that made it, if any."""
    if task.skill_id is None:
        return ""
    return task.probation if task.driver == Task.Driver.SKILL else _repeats_skill(task, proposal)


def _repeats_skill(task: Task, proposal: Proposal) -> str:
    """For the model that took over from a skill."""
    if not (made := task.history().exclude(skill=None).filter(action__tool=proposal.call.tool).effects()):
        return ""
    if same := next((action for action in made if action.revision.fingerprint == proposal.fingerprint), None):
        return say(
            "The skill has already made this very call, so it would take effect twice: {call}.", call=describe(same)
        )
    return say("The skill has already made {call}. Check that this does not repeat it.", call=describe(made[-1]))
