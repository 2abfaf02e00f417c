"""Asking the agent about a call while it waits. The question decides nothing, and the task stays where it is."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.phrases import for_reader
from approvals.values import require_storable
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.inquiries.skill_answer import explanation
from taskagent.tasks.engine.inquiries.state import close_inquiry, obstacle, open_inquiry, without_credentials
from taskagent.tasks.engine.journal import changing_step
from taskagent.tasks.engine.task_jobs import ANSWER
from taskagent.tasks.models import Inquiry, Step

MAX_QUESTION = 1000
MAX_INQUIRIES = 20  # about one call


def ask_agent(step: Step, by: Account, text: str) -> Inquiry:
    """A skill has answered when this returns, and a model answers soon after. A repeat of a waiting one is that one."""
    require_operator(by)
    _require_question(text)
    _require_answerable(step)
    text = without_credentials(step, text)
    answer = without_credentials(step, explanation(step)) if step.skill_id else ""
    with changing_step(step) as (task, step):
        _require_answerable(step)
        if same := step.inquiries.filter(asker=by, text=text, status=Inquiry.Status.WAITING).first():
            return same
        if step.inquiries.count() >= MAX_INQUIRIES:
            raise Conflict(_("A call can be asked about at most %(limit)d times.") % {"limit": MAX_INQUIRIES})
        inquiry = open_inquiry(task, step, by, text)
        if inquiry.is_for_skill:
            close_inquiry(task, inquiry, answer)
        else:
            ANSWER.ensure_due(task)
    return inquiry


def _require_question(text: str) -> None:
    require_storable(text, "text")
    if not text.strip():
        raise ValidationError(_("Write your question first."))
    if len(text) > MAX_QUESTION:
        raise ValidationError(_("A question can have at most %(limit)d characters.") % {"limit": MAX_QUESTION})


def _require_answerable(step: Step) -> None:
    if why := obstacle(step):
        raise Conflict(for_reader(why))
