"""Turns a task's journal into notices. It reads from a cursor, so it can be retried and cannot fail the task."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from functools import cache, partial
from typing import Any

from django.utils import timezone, translation

from approvals import voting
from approvals.models import Action
from taskagent.accounts.models import Account
from taskagent.notices import content
from taskagent.notices.models import Notice, Subscription
from taskagent.notices.outbox import queue
from taskagent.tasks.decide import voter
from taskagent.tasks.journal import ASKING_KINDS, NOTIFYING_KINDS, Kind, changing
from taskagent.tasks.models import Event, Task
from taskagent.tools.ask_person import ASK_PERSON

RETRY_AFTER = timedelta(minutes=1)
logger = logging.getLogger(__name__)


def notify(task_id: int) -> None:
    try:
        with changing(task_id) as task:
            events = list(task.events.filter(seq__gt=task.notified_seq, kind__in=NOTIFYING_KINDS).defer("data"))
            _tell_approvers(task, [event for event in events if event.kind in ASKING_KINDS])
            if endings := [event for event in events if event.kind == Kind.ENDED]:
                _tell_requester(task, endings[-1])
            task.notified_seq, task.notify_at = task.last_seq, None
    except Exception:
        logger.exception("Making the notices of task %s failed, and will be tried again", task_id)
        Task.objects.filter(pk=task_id).update(notify_at=timezone.now() + RETRY_AFTER)


def _tell_approvers(task: Task, events: Sequence[Event]) -> None:
    steps = task.steps.pending().filter(pk__in={event.step_id for event in events}).with_actions()
    if not (waiting := list(steps.prefetch_related("action__revisions__decisions", "action__revisions__approvers"))):
        return
    news_to_all = {event.step_id for event in events if event.kind != Kind.ESCALATED}
    worded = cache(partial(_worded, task))
    for person in Account.objects.operators().select_related("subscription").prefetch_related("groups", "webhooks"):
        as_voter, subscription = voter(task, person), Subscription.of(person)
        # Of an escalation alone, only the new group needs telling.
        news = [
            s.action for s in waiting if s.pk in news_to_all or s.action.revision.escalate_to_id in as_voter.group_ids
        ]
        if actions := [action for action in news if _awaits(action, as_voter) and _is_wanted(action, subscription)]:
            queue(person, Notice.Type.PENDING, worded(person.notice_language, *actions))


def _worded(task: Task, language: str, *actions: Action) -> dict[str, Any]:
    with translation.override(language):
        return content.of_pending(task, actions)


def _awaits(action: Action, person: voting.Voter) -> bool:
    has_voted = any(decision.by_id == person.account_id for decision in action.revision.decisions.all())
    return not has_voted and not voting.obstacle(action, person, approving=True)


def _is_wanted(action: Action, subscription: Subscription) -> bool:
    return action.tool == ASK_PERSON.name or subscription.covers(action.revision.risk)


def _tell_requester(task: Task, ending: Event) -> None:
    requester = task.requester
    is_whole = task.driver != Task.Driver.SINGLE and task.parent_id is None
    is_news = task.has_ended and not task.is_observed and ending.actor_id != requester.pk
    if is_whole and is_news and requester.is_operator and Subscription.of(requester).endings:
        with translation.override(requester.notice_language):
            queue(requester, Notice.Type.ENDED, content.of_ending(task))
