"""A task's lock and its journal. Every change to a task happens under the lock, and leaves an event."""

import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import Exists, JSONField, QuerySet, Subquery
from django.utils import timezone
from django.utils.text import Truncator

from approvals import audit
from approvals.arguments import changes
from approvals.fields import JSONText
from approvals.key_arguments import as_call
from approvals.masking import masked
from approvals.models import Action, ConfigChange
from approvals.phrases import wording_of
from approvals.values import abridged, canonical, fingerprint, storable
from memory.models import Memory
from taskagent import live
from taskagent.accounts.models import Account
from taskagent.celery import enqueue
from taskagent.log_context import working_on
from taskagent.tasks.engine.milestones import log_milestone
from taskagent.tasks.engine.seen import index_words
from taskagent.tasks.engine.skills.trust import end_trust_on
from taskagent.tasks.engine.task_jobs import LEARN, NOTIFY
from taskagent.tasks.engine.vault import secrets_of_call
from taskagent.tasks.models import Event, LockedTask, Step, Task
from taskagent.tasks.models.task import TaskQuerySet
from taskagent.tools.config import Config

Kind = Event.Kind
ASKING_KINDS = {Kind.ASKED, Kind.DRIFTED, Kind.ESCALATED, Kind.EDITED, Kind.TAKEN_BACK}
INBOX_KINDS = ASKING_KINDS | {Kind.APPROVED, Kind.REJECTED, Kind.ANSWERED, Kind.EXPIRED, Kind.WITHDRAWN}
NOTIFYING_KINDS = ASKING_KINDS | {Kind.ENDED}
MAX_JOURNALLED_ARGS = 20_000
MAX_JOURNALLED_TURN = 60_000
MAX_EDITS = 20  # of a long call, that its event and its audit entry tell of
DESCRIBED = 120  # characters of a call's arguments, in a summary
MAX_AUDITED = 20_000  # characters of arguments; the fingerprint stands for longer ones
NOTICE_DELAY = timedelta(seconds=10)  # so that one notice covers a task's calls, and none is sent for a quick answer
TEACHING_KINDS = {
    Kind.EDITED,
    Kind.APPROVED,
    Kind.TAKEN_BACK,
    Kind.CORRECTED,
    Kind.UNDONE,
    Kind.REINSTATED,
    Kind.REJECTED,
    Kind.REOPENED,
    Kind.FAILED,
    Kind.ENDED,
    Kind.REVIEWED,
}
COLUMNS = [field.attname for field in Task._meta.concrete_fields]
JSON_COLUMNS = [field.attname for field in Task._meta.concrete_fields if isinstance(field, JSONText | JSONField)]
TASKS: TaskQuerySet = Task.objects.select_related("agent", "type", "requester").annotate(  # type: ignore[no-redef]
    config_version=Subquery(ConfigChange.version()),
    has_windows=Exists(Memory.objects.filter(status=Memory.Status.ACTIVE, window__isnull=False)),
)
_unwritten: ContextVar[dict[int, list[Event]]] = ContextVar("unwritten")


@contextmanager
def changing(task_id: int, tasks: QuerySet[Task] = TASKS) -> Iterator[LockedTask]:
    """One transaction with the task locked. Changes to the task are saved, and announced after the commit."""
    with working_on(task=task_id), transaction.atomic():
        task = _lock(task_id, tasks)
        before = {column: getattr(task, column) for column in COLUMNS}
        before |= {column: deepcopy(before[column]) for column in JSON_COLUMNS}  # these can be changed in place
        task.pinned_config = Config.at(task.config_version)
        yield LockedTask(task)
        task.pinned_config = None
        changed = {column: getattr(task, column) for column in COLUMNS if getattr(task, column) != before[column]}
        if changed:
            Task.objects.filter(pk=task_id).update(**changed | {"counting": Task.Counting.DUE})
            _announce(task, changed)


@contextmanager
def changing_step(seen: Step) -> Iterator[tuple[LockedTask, Step]]:
    """As `changing`, with the step as it is now. A revision never changes, so its bulk is read before the lock."""
    revision = seen.action.revision
    _ = revision.outline
    with changing(seen.task_id) as task:
        yield task, task.step(seen.pk, known=revision)


@contextmanager
def recording_together(task: LockedTask) -> Iterator[None]:
    """Stores the events recorded inside with one query at the end, so nothing inside may read them back."""
    events: list[Event] = []
    token = _unwritten.set({task.pk: events})
    try:
        yield
    finally:
        _unwritten.reset(token)
    Event.objects.bulk_create(events)


def record(
    task: LockedTask, kind: str, summary: str, *, step: Step | None = None, actor: Account | None = None, **data: Any
) -> Event:
    """Appends an event to the task's journal, with its secrets masked. `data` is for programs."""
    task.last_seq += 1
    task.has_rejections |= kind in (Kind.REJECTED, Kind.DENIED)
    _schedule_jobs(task, kind)
    echoes = secrets_of_call(task, step.action.revision) if step else ()
    if step:
        data = {"action": step.action_id, "tool": step.action.tool, **data}
        if kind in INBOX_KINDS or (kind in (Kind.DENIED, Kind.FAILED) and step.action.decided_at):
            live.push("inbox", action=step.action_id)
            live.wake_long_polls("action", step.action_id)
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
    index_words(task, event, step)
    log_milestone(event)
    return event


def journalled_args(action: Action, among: int = 1) -> dict[str, Any]:
    """The arguments for an event's data. If they are long, only their length: the action has them whole.

    `among` is the number of calls that are stored together, which share some room.
    """
    length, room = action.revision.outline.length, min(MAX_JOURNALLED_ARGS, MAX_JOURNALLED_TURN // among)
    return {"args": action.revision.args} if length <= room else {"args_length": length}


def journalled_concerns(action: Action) -> dict[str, Any]:
    """For the event in which a call asks, if concerns were looked for. Its agent reads this, so it has only kinds."""
    return {} if action.revision.concerns is None else {"concerns": list(action.revision.concern_kinds)}


def journalled_edit(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """An edit's `before` and `after`, for an event's data. Of a long call, only what was changed, and that in short."""
    sides = {"before": dict(before), "after": dict(after)}
    if all(len(canonical(args)) <= MAX_JOURNALLED_ARGS for args in sides.values()):
        return sides
    names = list(changes(before, after))[:MAX_EDITS]
    return {side: {name[:200]: _in_short(args[name]) for name in names if name in args} for side, args in sides.items()}


def audit_step(by: Account | None, kind: str, step: Step, **details: Any) -> None:
    """Enters what became of an action in the audit log. It comes last in its transaction."""
    action, revision = step.action, step.action.revision
    call = {"task": step.task_id, "action": action.pk, "revision": revision.number, "fingerprint": revision.fingerprint}
    details |= {
        "destination": revision.destination and {key: revision.destination[key] for key in ("name", "address")},
        "targets": abridged(revision.facts["targets"][:50], MAX_AUDITED),
        "args": revision.args if revision.outline.length <= MAX_AUDITED else "(too long)",
    }
    given = {name: value for name, value in details.items() if value not in (None, "", {})}
    audit.append(by, f"action.{kind}", describe(action), **call, rule=revision.rule_name, status=action.status, **given)


def one_line(text: str, length: int = 300) -> str:
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return line if len(line) <= length else Truncator(line).chars(length)[:length]


def describe(action: Action) -> str:
    """A call in one short line, such as `pay(payee="ann")`, with its secrets masked."""
    return as_call(action, DESCRIBED)


def _lock(task_id: int, tasks: QuerySet[Task]) -> Task:
    """Locks the task, and reads what is joined to it as it is now.

    If a query waits for a lock, PostgreSQL gives its other tables as they were before the wait. So a task that someone
    else holds is waited for with one query, and read with another.
    """
    with suppress(Task.DoesNotExist):
        return tasks.select_for_update(no_key=True, of=["self"], skip_locked=True).get(pk=task_id)
    tasks.select_for_update(no_key=True, of=["self"]).values("pk").get(pk=task_id)
    return tasks.get(pk=task_id)


def _schedule_jobs(task: LockedTask, kind: str) -> None:
    if kind in TEACHING_KINDS and not task.is_undo:
        LEARN.set_due(task)
    if kind in ASKING_KINDS or (kind == Kind.ENDED and task.driver != Task.Driver.SINGLE and not task.is_member):
        NOTIFY.ensure_due(task, timezone.now() + NOTICE_DELAY)


def _in_short(value: Any) -> Any:
    """A long value's beginning, as text. Its checksum tells it from another that begins in the same way."""
    if (length := len(canonical(value))) <= 1000:
        return value
    beginning = canonical(masked(abridged(value, 500)))[:500]
    return f"{beginning}… ({length:,} characters in all, with the checksum {fingerprint('', value)})"


def _journal_line(text: str, echoes: tuple[str, ...]) -> str:
    return one_line(masked(storable(text[:2000]), echoes))


def _announce(task: Task, changed: dict[str, Any]) -> None:
    if "wake_at" in changed and _is_due(task.wake_at) and not task.lease_until:
        job = "work" if task.open_from is None else "run_approved"
        transaction.on_commit(partial(enqueue, job, task.pk, task.requester_id))
    if "last_seq" in changed:
        live.wake_long_polls("task", task.pk)
    if changed.keys() & {"last_seq", "status"}:
        live.push("task", task=task.pk, seq=task.last_seq, status=task.status)
        if task.is_member:
            live.push("member", task=task.parent_id)


def _is_due(moment: datetime | None) -> bool:
    return moment is not None and moment <= timezone.now()
