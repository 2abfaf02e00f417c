"""Starting, reading, steering and reviewing tasks, and their files."""

import posixpath
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from ninja import Field, File, Query, Router, Schema, UploadedFile

from approvals.masking import masked
from taskagent.accounts.locales import require_zone
from taskagent.accounts.models import Account
from taskagent.accounts.permissions import require_operator
from taskagent.api.auth import Request
from taskagent.api.hook_version import require_current_hook
from taskagent.api.paging import NO_NUL, Cursor, Page
from taskagent.downloads import download_whole
from taskagent.tasks.engine import vault
from taskagent.tasks.models import Agent, Task, Usage
from taskagent.tasks.verbs import outside, steer
from taskagent.tasks.verbs.brief import redeem, upload
from taskagent.tasks.verbs.caps import noting_refusal
from taskagent.tasks.verbs.review import review
from taskagent.tasks.verbs.sessions import open_session
from taskagent.tasks.verbs.steer import cancel
from taskagent.tasks.verbs.submit import reply, submit, submit_again
from taskagent.tasks.working_memory.notes import contents_of
from taskagent.teams import budgets
from taskagent.teams.models import Claim, Team
from taskagent.tools.folder import read_blob

router = Router(tags=["tasks"])


class TaskIn(Schema):
    goal: str
    constraints: list[str] = []
    task_type: str | None = None
    team: str | None = Field(None, pattern=NO_NUL)
    agent: str | None = Field(None, pattern=NO_NUL)
    attachments: list[str] = Field([], max_length=100, description="Tickets from POST /uploads.")
    max_steps: int | None = Field(None, ge=1, le=100_000)
    zone: str | None = Field(
        None, max_length=64, description="Where “today” is meant, such as Asia/Shanghai. By default, the requester's."
    )
    now: datetime | None = Field(
        None,
        description="With `outside`: when the goal was given, which says what “today” means in it. By default, now.",
    )
    outside: bool = Field(False, description="The caller does the work itself, and presents its calls as actions.")
    key: str | None = Field(
        None, min_length=1, max_length=200, description="With `outside`: a session id, which finds its open task again."
    )

    model_config = {"extra": "forbid"}


class ReplyIn(Schema):
    message: str
    attachments: list[str] = Field([], max_length=100)


class InstructionIn(Schema):
    instruction: str


class ReviewIn(Schema):
    accepted: bool
    comment: str | None = None
    replace: bool = Field(True, description="If false, overturning another person's verdict is a 409.")


class EndingIn(Schema):
    ok: bool | None = Field(description="Null if you do not know how it went. A person can then accept or refuse it.")
    result: str = ""


class UsageOut(Schema):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cached_tokens: int = Field(description="Those of `input_tokens` that the provider read from its cache.")
    unpriced_tokens: int = Field(description="Those of a model that had no price. `cost` leaves them out.")
    estimated_tokens: int = Field(description="Those that were estimated, because the model's server reported none.")
    cost: float = Field(description="In dollars. It is the whole cost only if `unpriced_tokens` is 0.")
    worked_seconds: float
    steps: int = Field(validation_alias="step_count")


class RoleUsage(UsageOut):
    role: str
    tier: str


class UsageInFull(UsageOut):
    by_role: list[RoleUsage] = Field(description="Empty unless a team carries out the task.")


class EvidenceOut(Schema):
    supports: bool
    member: str
    value: Any
    statement: str
    source: str
    task: int
    events: list[int]


class ClaimOut(Schema):
    subject: str
    statement: str
    value: Any
    status: Claim.Status
    why: str
    evidence: list[EvidenceOut]


class FileOut(Schema):
    name: str
    size: int


class TaskOut(Schema):
    id: int
    url: str
    goal: str
    constraints: list[str]
    task_type: str = Field(validation_alias="type_name")
    requester: str = Field(validation_alias="requester.name")
    driver: Task.Driver
    key: str
    observed: bool = Field(validation_alias="is_observed")
    status: Task.Status
    result: str | None
    inconclusive: bool = Field(validation_alias="is_inconclusive", description="Its agent never said how it went.")
    accepted: bool | None
    files: list[FileOut]
    follows: int | None = Field(validation_alias="follows_id")
    team: str | None
    parent: int | None = Field(validation_alias="parent_id")
    children: list[int]
    claims: list[ClaimOut]
    usage: UsageOut
    last_seq: int = Field(description="The `seq` of its latest event.")
    created_at: datetime
    ended_at: datetime | None

    @staticmethod
    def resolve_url(task: Task) -> str:
        return settings.PUBLIC_URL + reverse("task", args=[task.pk])

    @staticmethod
    def resolve_result(task: Task) -> str | None:
        return task.result if task.has_ended else None

    @staticmethod
    def resolve_children(task: Task) -> list[int]:
        return sorted(child.pk for child in task.children.all())

    @staticmethod
    def resolve_team(task: Task) -> str | None:
        return task.team.name if task.team else None

    @staticmethod
    def resolve_usage(task: Task) -> object:
        return task


class TaskInFull(TaskOut):
    usage: UsageInFull

    @staticmethod
    def resolve_usage(task: Task) -> object:
        roles = budgets.by_role(task) if task.driver == Task.Driver.TEAM else {}
        by_role = [{"role": role, "tier": tier, **asdict(used)} for (role, tier), used in roles.items()]
        return asdict(sum(roles.values(), Usage()) if roles else task.usage) | {"by_role": by_role}


class UploadOut(Schema):
    ticket: str


def visible_task(request: Request, task_id: int) -> Task:
    return get_object_or_404(Task.objects.visible_to(request.auth.account), pk=task_id)


@router.post("/tasks", response=TaskOut)
def create_task(request: Request, body: TaskIn) -> Task:
    require_current_hook(request)
    if body.key and not body.outside:
        raise ValidationError("key: only a task with “outside”: true can have one.")
    if body.now and not body.outside:
        raise ValidationError("now: only a task with “outside”: true can have one.")
    by, driver = request.auth.account, Task.Driver.OUTSIDE if body.outside else ""
    start = partial(open_session, by, body.key) if body.key else partial(submit, by, driver=driver)
    with noting_refusal(request.auth):
        return start(
            body.goal,
            requester=request.auth.requester,
            token=request.auth,
            constraints=body.constraints,
            agent=_agent_named(body.agent) if body.agent else None,
            team=_team_named(body.team) if body.team else None,
            attachments=redeem(body.attachments),
            task_type=body.task_type or "",
            max_steps=body.max_steps,
            zone=body.zone or None,
            asked_at=body.now and _moment(body.now, body.zone, request.auth.requester),
            is_observed=body.outside and request.auth.observe_only,
        )


@router.get("/tasks", response=Page[TaskOut])
def list_tasks(
    request: Request,
    cursor: Query[Cursor],
    status: Task.Status | None = None,
    key: Annotated[str, Field(max_length=200, pattern=NO_NUL)] = "",
) -> dict[str, Any]:
    """With `key`, only the caller's own open task of that key."""
    tasks = Task.objects.visible_to(request.auth.account).select_related("type", "requester", "team")
    if key:
        tasks = tasks.filter(submitter=request.auth.account, key=key, ended_at=None)
    tasks = tasks.prefetch_related("files", "children", "claims")
    return cursor.newest_first(tasks.filter(status=status) if status else tasks)


@router.get("/tasks/{int:task_id}", response=TaskInFull)
def get_task(request: Request, task_id: int, reveal: bool = False) -> Task:
    """With `reveal`, an operator gets the result with its credentials in place of their placeholders."""
    task = visible_task(request, task_id)
    if reveal:
        require_operator(request.auth.account)
        task.result = vault.reveal(task, task.result)
    return task


@router.post("/tasks/{int:task_id}/review", response=TaskOut)
def review_task(request: Request, task_id: int, body: ReviewIn) -> Task:
    task = visible_task(request, task_id)
    return review(task, request.auth.account, accepted=body.accepted, comment=body.comment or "", replace=body.replace)


@router.post("/tasks/{int:task_id}/reply", response=TaskOut)
def reply_to_task(request: Request, task_id: int, body: ReplyIn) -> Task:
    """Continues a finished task, and answers with the new one."""
    task, token = visible_task(request, task_id), request.auth
    with noting_refusal(token):
        files = redeem(body.attachments)
        return reply(task, token.account, body.message, attachments=files, requester=token.requester, token=token)


@router.post("/tasks/{int:task_id}/again", response=TaskOut)
def run_task_again(request: Request, task_id: int) -> Task:
    with noting_refusal(token := request.auth):
        return submit_again(visible_task(request, task_id), token.account, requester=token.requester, token=token)


@router.post("/tasks/{int:task_id}/instruct", response=TaskOut)
def instruct_task(request: Request, task_id: int, body: InstructionIn) -> Task:
    return steer.instruct(visible_task(request, task_id), request.auth.account, body.instruction)


@router.post("/tasks/{int:task_id}/pause", response=TaskOut)
def pause_task(request: Request, task_id: int) -> Task:
    return steer.pause(visible_task(request, task_id), request.auth.account)


@router.post("/tasks/{int:task_id}/resume", response=TaskOut)
def resume_task(request: Request, task_id: int) -> Task:
    return steer.unpause(visible_task(request, task_id), request.auth.account)


@router.post("/tasks/{int:task_id}/retry", response=TaskOut)
def retry_task(request: Request, task_id: int) -> Task:
    """A failed task goes on from its last step."""
    return steer.retry(visible_task(request, task_id), request.auth.account)


@router.get("/tasks/{int:task_id}/note")
def get_note(request: Request, task_id: int) -> Any:
    """The plan, the note and the digest."""
    return masked(contents_of(visible_task(request, task_id)))


@router.post("/tasks/{int:task_id}/cancel", response=TaskOut)
def cancel_task(request: Request, task_id: int) -> Task:
    return cancel(visible_task(request, task_id), request.auth.account)


@router.post("/tasks/{int:task_id}/finish", response=TaskOut)
def finish_task(request: Request, task_id: int, body: EndingIn) -> Task:
    """Ends a task that was opened with `outside`."""
    return outside.finish_task(visible_task(request, task_id), request.auth.account, ok=body.ok, result=body.result)


@router.post("/uploads", response=UploadOut, tags=["files"])
def upload_file(request: Request, file: File[UploadedFile]) -> dict[str, str]:
    """Stores a file, within the account's quota. Pass the ticket in a task's `attachments`."""
    return {"ticket": upload(file, request.auth.account)}


@router.get("/tasks/{int:task_id}/files/{path:name}", tags=["files"])
def download_file(request: Request, task_id: int, name: str) -> HttpResponse:
    file = get_object_or_404(visible_task(request, task_id).files, name=name.replace("\0", "?"))
    return download_whole(read_blob(file.blob_id), posixpath.basename(name), "application/octet-stream")


def _team_named(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    raise ValidationError(f"There is no team named {name[:100]}. GET /teams lists them.")


def _moment(now: datetime, zone: str | None, requester: Account) -> datetime:
    """Unless both it and the task name a zone, the task's "today" is the day as it is written."""
    if not 1970 <= now.year < 3000:
        raise ValidationError("now: the year must be between 1970 and 2999.")
    require_zone(zone or "")
    return now if zone and now.tzinfo else now.replace(tzinfo=ZoneInfo(zone or requester.known_zone or "UTC"))


def _agent_named(name: str) -> Agent:
    agents = {agent.name: agent for agent in Agent.objects.all()}
    if name not in agents:
        raise ValidationError(f"There is no agent named {name}. The agents are: {', '.join(agents)}.")
    return agents[name]
