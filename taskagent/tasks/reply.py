from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from taskagent.accounts.models import Account
from taskagent.accounts.people import require_operator
from taskagent.tasks.brief import fields_of
from taskagent.tasks.models import Task
from taskagent.tasks.submit import carried_over, submit
from taskagent.tools import llm


def reply(
    task: Task,
    by: Account,
    message: str,
    *,
    attachments: Mapping[str, str] | None = None,
    requester: Account | None = None,
) -> Task:
    """Continues a finished task in a linked one, which has its constraints, its notes and its files."""
    if task.submitter_id != by.pk:
        require_operator(by)
    if not task.has_ended or task.is_outside:
        raise Conflict(_("Only a finished task that taskagent ran itself can be replied to."))
    if task.is_member:
        raise Conflict(_("A member answers to its team. Reply to the team’s task instead."))
    if not llm.has_model():
        raise ValidationError(_("A reply needs a model, and none is set. An admin can add one under Connections."))
    brief: dict[str, Any] = fields_of(task) | {"goal": message, "attachments": attachments, "team": None}
    return submit(by, **brief, requester=requester, follows=task, **carried_over(task, requester or by))
