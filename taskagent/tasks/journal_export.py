"""A task's journal as JSON Lines."""

from collections.abc import Iterator

from taskagent.spreadsheets.json_lines import json_line
from taskagent.tasks.journal_search import Search
from taskagent.tasks.models import Event, Task

CONTENT_TYPE = "application/jsonl"
BATCH = 200


def export(task: Task, search: Search) -> Iterator[bytes]:
    """Up to the task's last event as given, so that it ends however busy the task is. No cursor stays open."""
    events, after = search.events(task).filter(seq__lte=task.last_seq).select_related("actor"), 0
    while batch := list(events.filter(seq__gt=after)[:BATCH]):
        yield from map(_line, batch)
        after = batch[-1].seq


def file_name(task: Task) -> str:
    return f"task-{task.pk}.jsonl"


def _line(event: Event) -> bytes:
    fields = {
        "task": event.task_id,
        "seq": event.seq,
        "created_at": event.created_at.isoformat(),
        "kind": event.kind,
        "actor": event.actor and event.actor.name,
        "summary": event.summary,
        "data": event.data,
    }
    return json_line(fields)
