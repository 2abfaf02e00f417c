"""Every change to a task happens under its lock, and leaves an event."""

import json
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.text import Truncator

from approvals import audit
from approvals.masking import masked
from approvals.models import Action
from approvals.values import canonical, storable
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.celery import enqueue
from taskagent.compiled import compiled
from taskagent.monitoring.context import working_on
from taskagent.monitoring.milestones import log_milestone
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.phrases import wording_of
from taskagent.tasks.skills.trust import end_trust_on
from taskagent.tasks.vault import secrets_of_call

Kind = Event.Kind
ASKING_KINDS = {Kind.ASKED, Kind.DRIFTED, Kind.ESCALATED, Kind.EDITED}
INBOX_KINDS = ASKING_KINDS | {Kind.APPROVED, Kind.REJECTED, Kind.ANSWERED, Kind.EXPIRED, Kind.WITHDRAWN}
NOTIFYING_KINDS = ASKING_KINDS | {Kind.ENDED}
MAX_JOURNALLED_ARGS = 20_000
MAX_AUDITED = 20_000  # characters of arguments; the fingerprint stands for longer ones
NOTICE_DELAY = timedelta(seconds=10)  # so that one notice covers a task's calls, and none is sent for a quick answer
MEMBER_LEARNING_DELAY = timedelta(minutes=1)
TEACHING_KINDS = {Kind.EDITED, Kind.APPROVED, Kind.CORRECTED, Kind.REJECTED, Kind.FAILED, Kind.ENDED, Kind.REVIEWED}
COLUMNS = [field.attname for field in Task._meta.concrete_fields]
_unwritten: ContextVar[dict[int, list[Event]]] = ContextVar("unwritten")


@contextmanager
def changing(task_id: int) -> Iterator[Task]:
    """One transaction with the task locked. Changes to the task are saved, and announced after the commit."""
    with working_on(task=task_id), transaction.atomic():
        if not (task := next(iter(_locked(task_id)), None)):
            raise Task.DoesNotExist(f"There is no task {task_id}.")
        before = {column: getattr(task, column) for column in COLUMNS}
        yield task
        changed = {column: getattr(task, column) for column in COLUMNS if getattr(task, column) != before[column]}
        if changed:
            Task.objects.filter(pk=task_id).update(**changed, counting=Task.Counting.DUE)
            _announce(task, changed)


@contextmanager
def recording_together(task: Task) -> Iterator[None]:
    """The locked task's events are stored with one query at the end, so nothing inside may read them back."""
    events: list[Event] = []
    token = _unwritten.set({task.pk: events})
    try:
        yield
    finally:
        _unwritten.reset(token)
    Event.objects.bulk_create(events)


def record(
    task: Task, kind: str, summary: str, *, step: Step | None = None, actor: Account | None = None, **data: Any
) -> Event:
    task.last_seq += 1
    # Nobody is told that a member has ended, and learning from it should not take a worker from its teammates.
    is_member_ending = kind == Kind.ENDED and task.is_member
    if is_member_ending:
        task.learn_at = task.learn_at or timezone.now() + MEMBER_LEARNING_DELAY
    elif kind in TEACHING_KINDS:
        task.learn_at = timezone.now()
    if kind in NOTIFYING_KINDS and not is_member_ending:
        task.notify_at = task.notify_at or timezone.now() + NOTICE_DELAY
    echoes = secrets_of_call(task, step.action.revision) if step else ()
    if step:
        data = {"action": step.action_id, "tool": step.action.tool, **data}
        if kind in INBOX_KINDS or (kind in (Kind.DENIED, Kind.FAILED) and step.action.decided_at):
            live.push("inbox", action=step.action_id)
            live.push("action", group=live.task_group(task.pk))
    line = partial(_journal_line, echoes=echoes)
    event = Event(
        task=task,
        seq=task.last_seq,
        kind=kind,
        summary=line(summary),
        wording=wording_of(summary, line),
        data=masked(storable(data), echoes),
        step=step,
        actor=actor,
    )
    if (batch := _unwritten.get({}).get(task.pk)) is None:
        event.save()
    else:
        batch.append(event)
    end_trust_on(event, task, step)
    log_milestone(event)
    return event


def journalled_args(action: Action) -> dict[str, Any]:
    """Long arguments are on their action only."""
    length = len(canonical(action.revision.args))
    return {"args": action.revision.args} if length <= MAX_JOURNALLED_ARGS else {"args_length": length}


def audit_step(by: Account | None, kind: str, step: Step, **details: Any) -> None:
    """Enters what became of an action in the audit log. It comes last in its transaction."""
    action, revision = step.action, step.action.revision
    call = {"task": step.task_id, "action": action.pk, "revision": revision.number, "fingerprint": revision.fingerprint}
    details |= {
        "destination": revision.destination and {key: revision.destination[key] for key in ("name", "address")},
        "targets": masked(revision.facts["targets"][:50]),
        "args": masked(revision.args) if len(str(revision.args)) <= MAX_AUDITED else "(too long)",
    }
    given = {name: value for name, value in details.items() if value not in (None, "", {})}
    audit.append(by, f"action.{kind}", describe(action), **call, rule=revision.rule_name, status=action.status, **given)


def one_line(text: str, length: int = 300) -> str:
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return line if len(line) <= length else Truncator(line).chars(length)[:length]


def describe(action: Action) -> str:
    args = masked(_beginning(action.revision.args)).items()
    shown = (f"{name}={json.dumps(value, ensure_ascii=False)[:200]}" for name, value in args if value not in ("", []))
    return f"{action.tool}({one_line(', '.join(shown), 120)})"


@compiled
def _locked(task_id: int) -> QuerySet[Task]:
    tasks = Task.objects.select_for_update(no_key=True, of=["self"])
    return tasks.select_related("agent", "type", "requester").filter(pk=task_id)


def _beginning(value: Any) -> Any:
    """More than a summary has room for, and little enough to scan under a lock."""
    match value:
        case str():
            return value[:2000]
        case list():
            return [_beginning(item) for item in value[:50]]
        case dict():
            return {name: _beginning(item) for name, item in list(value.items())[:50]}
    return value


def _journal_line(text: str, echoes: tuple[str, ...]) -> str:
    return one_line(masked(storable(text[:2000]), echoes))


def _announce(task: Task, changed: dict[str, Any]) -> None:
    if "wake_at" in changed and _is_due(task.wake_at) and not task.lease_until:
        transaction.on_commit(partial(enqueue, "work", task.pk))
    elif changed.keys() & {"learn_at", "lease_until"} and _is_due(task.learn_at):  # not ahead of a call that waited
        transaction.on_commit(partial(enqueue, "learn", task.pk))
    if _is_due(changed.get("report_at")):
        transaction.on_commit(partial(enqueue, "report", task.pk))
    if changed.keys() & {"last_seq", "status"}:
        live.push("task", task=task.pk, seq=task.last_seq, status=task.status)
        if task.is_member:
            live.push("member", task=task.parent_id)


def _is_due(moment: datetime | None) -> bool:
    return moment is not None and moment <= timezone.now()
