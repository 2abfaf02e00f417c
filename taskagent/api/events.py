"""A task's journal: paged, searched and exported."""

from datetime import datetime
from typing import Annotated, Any

from django.http import StreamingHttpResponse
from ninja import Field, Query, Router, Schema

from taskagent.api.auth import Request
from taskagent.api.paging import Id, Limit, Page, page
from taskagent.api.tasks import visible_task
from taskagent.downloads import download
from taskagent.tasks import journal_export, outside
from taskagent.tasks.journal_search import MAX_LENGTH, Group, Search
from taskagent.tasks.models import Event

router = Router(tags=["tasks"])
Text = Annotated[str, Field(max_length=MAX_LENGTH, pattern=r"^[^\x00]*$")]


class SearchIn(Schema):
    q: Text = Field("", description='Words and "quoted phrases". Each must be in the summary or the data.')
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
    task_id: int,
    wanted: Query[SearchIn],
    after: Id = 0,
    limit: Limit = 50,
) -> dict[str, Any]:
    return page(wanted.search().events(visible_task(request, task_id)).filter(seq__gt=after), limit, "seq")


@router.get("/tasks/{int:task_id}/events.jsonl")
def export_events(request: Request, task_id: int, wanted: Query[SearchIn]) -> StreamingHttpResponse:
    """Every matching event, oldest first, as JSON Lines."""
    task = visible_task(request, task_id)
    lines = journal_export.export(task, wanted.search())
    return download(request, lines, journal_export.file_name(task), journal_export.CONTENT_TYPE)


@router.post("/tasks/{int:task_id}/notes", response=EventOut)
def add_note(request: Request, task_id: int, body: NoteIn) -> Event:
    """Puts a line on the timeline of a task that was opened with `outside`."""
    return outside.add_note(visible_task(request, task_id), request.auth.account, body.text)
