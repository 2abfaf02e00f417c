from datetime import datetime
from typing import Annotated, Any

from django.db.models import Q, prefetch_related_objects
from ninja import Field, Query, Router, Schema

from memory import curation
from memory.models import Memory
from memory.recall import recall
from memory.scope import Scope
from taskagent import live
from taskagent.accounts.people import require_admin
from taskagent.api.auth import Request
from taskagent.api.paging import Cursor, Page
from taskagent.embeddings.embedder import for_goals
from taskagent.tasks.brief import MAX_GOAL
from taskagent.tasks.learning.consolidate import consolidate_all

router = Router(tags=["memories"])
Text = Annotated[str, Field(max_length=MAX_GOAL, pattern=r"^[^\x00]*$")]


class MemoryIn(Schema):
    kind: Memory.Kind
    text: str


class EvidenceOut(Schema):
    task: int | None = Field(validation_alias="task_id")
    event: int | None = Field(validation_alias="event_seq")
    quote: str
    supports: bool


class MemoryOut(Schema):
    id: int
    kind: Memory.Kind
    status: Memory.Status
    text: str
    task_type: str
    evidence: list[EvidenceOut]
    created_at: datetime


class LearnedOut(Schema):
    summary: str


@router.post("/memories", response=MemoryOut)
def add_memory(request: Request, body: MemoryIn) -> Memory:
    require_admin(request.auth.account)
    memory = curation.add(body.kind, body.text, request.auth.account)
    live.push("memory")
    return memory


@router.get("/memories", response=Page[MemoryOut])
def list_memories(
    request: Request, cursor: Query[Cursor], kind: Memory.Kind | None = None, status: Memory.Status | None = None
) -> dict[str, Any]:
    account = request.auth.account
    memories = Memory.objects.filter(**{name: value for name, value in (("kind", kind), ("status", status)) if value})
    visible = memories if account.is_operator else memories.filter(Q(owner=request.auth.requester) | Q(owner=None))
    return cursor.newest_first(visible.prefetch_related("evidence"))


@router.get("/recall", response=Page[MemoryOut])
def recall_memories(
    request: Request, q: Text, task_type: Text = "", limit: Annotated[int, Field(ge=1, le=50)] = 8
) -> dict[str, Any]:
    """The memories that the caller's task with this goal would be given, best first."""
    memories = recall(q, Scope(request.auth.requester.pk, task_type), limit, for_goals())
    prefetch_related_objects(memories, "evidence")
    return {"items": memories}


@router.post("/learn", response=LearnedOut)
def learn(request: Request) -> dict[str, str]:
    """Does the pending learning and consolidation, and answers when it is done."""
    return {"summary": consolidate_all(request.auth.account)}
