"""Why a write has to ask because of a skill, whatever rules and allowances say."""

from approvals.proposal import Proposal
from memory import trust
from taskagent.tasks.journal import describe
from taskagent.tasks.models import Task
from taskagent.tasks.phrases import say
from taskagent.tasks.skills.trust import plan_behind
from taskagent.tasks.stock_phrases import AIDED_WRITES_ASK, recognised


def doubt_about_skill(task: Task, version_id: int | None, proposal: Proposal) -> str:
    """Why this write must ask now, or "". `version_id` is the step's `skill_id`, if a skill made it."""
    if version_id is None and task.driver != Task.Driver.SKILL:
        return _repeats_skill(task, proposal) if task.skill_id else ""
    if task.is_skill_aided:
        return AIDED_WRITES_ASK
    return recognised(trust.probation(*plan_behind(task, version_id), version_id))


def _repeats_skill(task: Task, proposal: Proposal) -> str:
    """For the model that took over from a skill."""
    if not (made := task.history().exclude(skill=None).filter(action__tool=proposal.call.tool).effects()):
        return ""
    if same := next((action for action in made if action.revision.fingerprint == proposal.fingerprint), None):
        return say(
            "The skill has already made this very call, so it would take effect twice: {call}.", call=describe(same)
        )
    return say("The skill has already made {call}. Check that this does not repeat it.", call=describe(made[-1]))
