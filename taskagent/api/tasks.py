from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router

from approvals.masking import masked
from taskagent.accounts.people import require_operator
from taskagent.api.auth import Request
from taskagent.api.paging import Cursor, Page
from taskagent.api.task_schemas import EndingIn, InstructionIn, ReplyIn, ReviewIn, TaskIn, TaskInFull, TaskOut
from taskagent.tasks import outside, steer, vault
from taskagent.tasks.cancel import cancel
from taskagent.tasks.models import Agent, Task
from taskagent.tasks.reply import reply
from taskagent.tasks.review import review
from taskagent.tasks.sessions import open_session
from taskagent.tasks.submit import submit, submit_again
from taskagent.tasks.uploads import redeem
from taskagent.tasks.working_memory.notes import note_of
from taskagent.teams.models import Team

router = Router(tags=["tasks"])


def visible_task(request: Request, task_id: int) -> Task:
    return get_object_or_404(Task.objects.visible_to(request.auth.account), pk=task_id)


@router.post("/tasks", response=TaskOut)
def create_task(request: Request, body: TaskIn) -> Task:
    if body.key and not body.outside:
        raise ValidationError("key: only a task with “outside”: true can have one.")
    by = request.auth.account
    start: Callable[..., Task] = partial(submit, by, driver=Task.Driver.OUTSIDE if body.outside else "")
    return (partial(open_session, by, body.key) if body.key else start)(
        body.goal,
        requester=request.auth.requester,
        constraints=body.constraints,
        agent=_agent_named(body.agent) if body.agent else None,
        team=_team_named(body.team) if body.team else None,
        attachments=redeem(body.attachments),
        task_type=body.task_type or "",
        max_steps=body.max_steps,
        zone=body.zone or None,
        is_observed=body.outside and request.auth.observe_only,
    )


@router.get("/tasks", response=Page[TaskOut])
def list_tasks(
    request: Request,
    cursor: Query[Cursor],
    status: Task.Status | None = None,
    key: Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")] = "",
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
    return review(task, request.auth.account, accepted=body.accepted, comment=body.comment or "")


@router.post("/tasks/{int:task_id}/reply", response=TaskOut)
def reply_to_task(request: Request, task_id: int, body: ReplyIn) -> Task:
    """Continues a finished task, and answers with the new one."""
    task, token = visible_task(request, task_id), request.auth
    return reply(task, token.account, body.message, attachments=redeem(body.attachments), requester=token.requester)


@router.post("/tasks/{int:task_id}/again", response=TaskOut)
def run_task_again(request: Request, task_id: int) -> Task:
    return submit_again(visible_task(request, task_id), request.auth.account, requester=request.auth.requester)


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
    return masked(note_of(visible_task(request, task_id)).contents())


@router.post("/tasks/{int:task_id}/cancel", response=TaskOut)
def cancel_task(request: Request, task_id: int) -> Task:
    return cancel(visible_task(request, task_id), request.auth.account)


@router.post("/tasks/{int:task_id}/finish", response=TaskOut)
def finish_task(request: Request, task_id: int, body: EndingIn) -> Task:
    """Ends a task that was opened with `outside`."""
    return outside.finish_task(visible_task(request, task_id), request.auth.account, ok=body.ok, result=body.result)


def _team_named(name: str) -> Team:
    if team := Team.objects.filter(name=name).first():
        return team
    raise ValidationError(f"There is no team named {name[:100]}. GET /teams lists them.")


def _agent_named(name: str) -> Agent:
    agents = {agent.name: agent for agent in Agent.objects.all()}
    if name not in agents:
        raise ValidationError(f"There is no agent named {name}. The agents are: {', '.join(agents)}.")
    return agents[name]
