from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.conf import settings
from django.urls import reverse
from ninja import Field, Schema

from taskagent.tasks.models import Task
from taskagent.teams import usage
from taskagent.teams.models import Claim


class TaskIn(Schema):
    goal: str
    constraints: list[str] = []
    task_type: str | None = None
    team: str | None = Field(None, pattern=r"^[^\x00]*$")
    agent: str | None = Field(None, pattern=r"^[^\x00]*$")
    attachments: list[str] = Field([], max_length=100, description="Tickets from POST /uploads.")
    max_steps: int | None = Field(None, ge=1, le=100_000)
    zone: str | None = Field(
        None, max_length=64, description="Where “today” is meant, such as Asia/Shanghai. By default, the requester's."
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


class EndingIn(Schema):
    ok: bool
    result: str = ""


class Usage(Schema):
    model_calls: int
    input_tokens: int
    output_tokens: int
    cost: float
    worked_seconds: float
    steps: int = Field(validation_alias="step_count")


class RoleUsage(Usage):
    role: str
    tier: str


class UsageInFull(Usage):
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
    accepted: bool | None
    files: list[FileOut]
    follows: int | None = Field(validation_alias="follows_id")
    team: str | None
    parent: int | None = Field(validation_alias="parent_id")
    children: list[int]
    claims: list[ClaimOut]
    usage: Usage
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
        roles = usage.by_role(task) if task.driver == Task.Driver.TEAM else {}
        by_role = [{"role": role, "tier": tier, **asdict(used)} for (role, tier), used in roles.items()]
        return asdict(sum(roles.values(), usage.Usage()) if roles else usage.Usage.of(task)) | {"by_role": by_role}
