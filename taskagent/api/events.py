"""A task's journal: paged, searched and exported."""

from datetime import datetime
from typing import Annotated, Any

from django.http import HttpResponse, StreamingHttpResponse
from ninja import Field, Query, Router, Schema

from taskagent.api.auth import Request
from taskagent.api.long_polls import Wait, hold
from taskagent.api.paging import NO_NUL, Id, Limit, Page, page
from taskagent.api.tasks import visible_task
from taskagent.downloads import download
from taskagent.tasks import journal_search
from taskagent.tasks.journal_search import MAX_LENGTH, Group, Search
from taskagent.tasks.models import Event
from taskagent.tasks.verbs import outside

router = Router(tags=["tasks"])
Text = Annotated[str, Field(max_length=MAX_LENGTH, pattern=NO_NUL)]


class SearchIn(Schema):
    q: Text = Field("", description='Words and "quoted phrases". Each must be in the summary or a value of the data.')
    show: Group | None = None
    tool: Text = ""

    def search(self) -> Search:
        return Search(self.q, self.show or "", self.tool)


class NoteIn(Schema):
    text: str


class EventOut(Schema):
    seq: int
    kind: str
    summary: str
    data: dict[str, Any]
    created_at: datetime


@router.get("/tasks/{int:task_id}/events", response=Page[EventOut])
def list_events(
    request: Request,
    response: HttpResponse,
    task_id: int,
    wanted: Query[SearchIn],
    after: Id = 0,
    limit: Limit = 50,
    wait: Wait = 0,
) -> dict[str, Any]:
    """With `wait`, holds while there is no such event and the task has not ended."""
    task = visible_task(request, task_id)
    found = page(wanted.search().events(task).filter(seq__gt=after), limit, "seq")
    if wait and not found["items"] and not task.has_ended:
        hold(request, response, wait, ("task", task_id), task.last_seq)
    return found


@router.get("/tasks/{int:task_id}/events.jsonl")
def export_events(request: Request, task_id: int, wanted: Query[SearchIn]) -> StreamingHttpResponse:
    """Every matching event, oldest first, as JSON Lines."""
    task = visible_task(request, task_id)
    lines = journal_search.export(task, list(wanted.search().events(task).values_list("seq", flat=True)))
    return download(request, lines, journal_search.file_name(task), journal_search.CONTENT_TYPE)


@router.post("/tasks/{int:task_id}/notes", response=EventOut)
def add_note(request: Request, task_id: int, body: NoteIn) -> Event:
    """Puts a line on the timeline of a task that was opened with `outside`."""
    return outside.add_note(visible_task(request, task_id), request.auth.account, body.text)
