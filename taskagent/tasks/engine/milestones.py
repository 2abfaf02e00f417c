"""Logs the main events of a task at INFO. It names who and which tool, and never what was said or passed."""

import logging
from functools import partial

from django.db import transaction

from taskagent.tasks.models import Event

Kind = Event.Kind
OF_A_TASK = {Kind.SUBMITTED, Kind.PAUSED, Kind.RESUMED, Kind.RETRIED, Kind.ENDED}
OF_A_WAIT = {Kind.ASKED, Kind.DRIFTED, Kind.ESCALATED}
OF_A_DECISION = {
    Kind.EDITED,
    Kind.APPROVED,
    Kind.TAKEN_BACK,
    Kind.REVOKED,
    Kind.REJECTED,
    Kind.ANSWERED,
    Kind.UNDONE,
    Kind.REINSTATED,
}
OF_AN_OUTCOME = {Kind.DENIED, Kind.EXPIRED, Kind.WITHDRAWN, Kind.SUCCEEDED, Kind.FAILED, Kind.UNKNOWN, Kind.LATE}
MILESTONES = OF_A_TASK | OF_A_WAIT | OF_A_DECISION | OF_AN_OUTCOME
logger = logging.getLogger("taskagent.journal")


def log_milestone(event: Event) -> None:
    if not logger.isEnabledFor(logging.INFO) or event.kind not in MILESTONES:
        return
    action = event.step.action if event.step else None
    fields = {
        "task": event.task_id,
        "seq": event.seq,
        "parent": event.task.parent_id,
        "action": action and action.pk,
        "tool": action and action.tool,
        "status": str((action or event.task).status),
        "actor": event.actor and event.actor.name,
    }
    name = f"{'action' if action else 'task'}.{event.kind}"
    transaction.on_commit(partial(logger.info, name, extra={"fields": fields}))
