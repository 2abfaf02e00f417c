"""Turns a task's journal into news. It reads from a cursor, so it can be retried and cannot fail the task."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

from django.utils import timezone, translation

from approvals import decisions
from approvals.models import Action
from memory.entries import teaching
from taskagent.accounts.models import Account
from taskagent.notices.content import ending_content, taught_content
from taskagent.notices.models import Channel, Notice, Subscription
from taskagent.notices.outbox import INTERVAL, URGENT_INTERVAL, News, channels_of, gather
from taskagent.tasks.engine.journal import ASKING_KINDS, NOTIFYING_KINDS, Kind, changing
from taskagent.tasks.engine.task_jobs import NOTIFY
from taskagent.tasks.models import Event, Task
from taskagent.tasks.verbs.decide import voter
from taskagent.tools.builtin.ask_person import ASK_PERSON

BATCH = 50
RETRY_AFTER = timedelta(minutes=1)
logger = logging.getLogger(__name__)


def notify(task_id: int) -> None:
    """Takes other due tasks along, since finding out who can be reached costs more than one task's news."""
    if not NOTIFY.due_at(task_id):  # it was taken along
        return
    operators = Account.objects.operators().select_related("subscription").prefetch_related("groups", "webhooks")
    channels = channels_of(operators)
    for pk in [task_id, *NOTIFY.due_tasks().exclude(pk=task_id).values_list("pk", flat=True)[:BATCH]]:
        _notify(pk, channels)


def _notify(task_id: int, channels: Mapping[Account, list[str]]) -> None:
    try:
        with changing(task_id) as task:
            events = list(NOTIFY.unread().filter(task=task, kind__in=NOTIFYING_KINDS).defer("data"))
            news = list(_for_approvers(task, [event for event in events if event.kind in ASKING_KINDS], channels))
            endings = [event for event in events if event.kind == Kind.ENDED]
            if endings and _is_for_requester(task, endings[-1]):
                news += _tell_requester(task, channels.get(_requester_of(task), []))
            gather(news)
            _tell_of_preferences(task, channels.get(task.requester, []))
            NOTIFY.advance({task_id: task.last_seq})
            NOTIFY.finish(task)
    except Exception:
        logger.exception("Making the notices of task %s failed, and will be tried again", task_id)
        NOTIFY.postpone(task_id, timezone.now() + RETRY_AFTER)


def _for_approvers(task: Task, events: Sequence[Event], channels: Mapping[Account, list[str]]) -> Iterator[News]:
    steps = task.steps.pending().filter(pk__in={event.step_id for event in events}).with_actions()
    waiting = list(steps.prefetch_related("action__revisions__decisions", "action__revisions__approvers"))
    news_to_all = {event.step_id for event in events if event.kind != Kind.ESCALATED}
    for person in filter(channels.get, channels):
        as_voter, subscription = voter(task, person), Subscription.of(person)
        for step in waiting:
            # If the only news is an escalation, only the group that it went to is told.
            action = step.action
            is_news = step.pk in news_to_all or action.revision.escalate_to_id in as_voter.group_ids
            if is_news and _awaits(action, as_voter) and _is_wanted(action, subscription):
                yield from (
                    News(person.pk, one, action=action.pk, is_urgent=_is_urgent(action)) for one in channels[person]
                )


def _awaits(action: Action, person: decisions.Voter) -> bool:
    has_voted = any(decision.by_id == person.account_id for decision in action.revision.decisions.all())
    return not has_voted and not decisions.why_ineligible(action, person, approving=True)


def _is_wanted(action: Action, subscription: Subscription) -> bool:
    return action.tool == ASK_PERSON.name or subscription.covers(action.revision.risk)


def _is_urgent(action: Action) -> bool:
    """Whether it is escalated, or could pass a deadline while its notice waits out the usual interval."""
    soon = timezone.now() + INTERVAL + URGENT_INTERVAL
    return action.is_escalated or any(moment and moment < soon for moment in (action.expires_at, action.escalates_at))


def _requester_of(task: Task) -> Account:
    """An undo's task has its original's requester, for the rules. It is someone else who waits for it to end."""
    return task.undo_by or task.requester


def _is_for_requester(task: Task, ending: Event) -> bool:
    requester = _requester_of(task)
    is_whole = task.driver != Task.Driver.SINGLE and task.parent_id is None
    is_news = task.has_ended and not task.is_observed and ending.actor_id != requester.pk
    return is_whole and is_news and Subscription.of(requester).endings


def _tell_requester(task: Task, channels: list[str]) -> list[News]:
    """A program needs each task's result, so a webhook is sent the ending by itself. Other channels gather it."""
    requester = _requester_of(task)
    if Channel.WEBHOOK in channels:
        with translation.override(requester.notice_language):
            requester.notices.create(channel=Channel.WEBHOOK, type=Notice.Type.ENDED, data=ending_content(task))
    return [News(requester.pk, channel, ended=task.pk) for channel in channels if channel != Channel.WEBHOOK]


def _tell_of_preferences(task: Task, channels: list[str]) -> None:
    """Tells the requester what others have asked for from now on. It is for a person to read, so no webhook gets it."""
    if not (for_people := [channel for channel in channels if channel != Channel.WEBHOOK]):
        return
    learned = [event.data for event in NOTIFY.unread().filter(task=task, kind=Kind.LEARNED)]
    asked = teaching.new_to(task.requester_id).filter(
        pk__in=[one["memory"] for one in learned], evidence__task_id=task.pk, evidence__quote__startswith=teaching.ASKED
    )
    if memories := list(asked.select_related("taught_by").distinct().order_by("id")):
        with translation.override(task.requester.notice_language):
            for channel in for_people:
                data = taught_content(task, memories)
                task.requester.notices.create(channel=channel, type=Notice.Type.TAUGHT, data=data)
