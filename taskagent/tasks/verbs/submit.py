"""Starting a task: from a brief, as a repeat of an earlier one, or as a reply to one."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from approvals.errors import Conflict
from approvals.masking import placeholders_in
from approvals.phrases import say
from memory.library import choosing
from memory.library.choosing import find_skill
from memory.library.plan import Plan
from taskagent.accounts.locales import require_zone
from taskagent.accounts.models import Account, Token
from taskagent.accounts.permissions import require_operator
from taskagent.tasks.engine.drivers import driver_of
from taskagent.tasks.engine.journal import Kind, changing, record
from taskagent.tasks.engine.lifecycle import require_agents_work, resume
from taskagent.tasks.engine.recall import inferred_type, recall_for_goal
from taskagent.tasks.engine.skills.pinning import leave_to_model, pin, request_of
from taskagent.tasks.engine.vault import Vault
from taskagent.tasks.models import Brief, LockedTask, Note, Schedule, Task
from taskagent.tasks.verbs.brief import fields_of, fill_in
from taskagent.tasks.verbs.caps import admit_task
from taskagent.tasks.working_memory import notes
from taskagent.tools import llm
from taskagent.tools.config import Config
from taskagent.tools.folder import Folder


def submit(
    by: Account,
    goal: str,
    *,
    requester: Account | None = None,
    token: Token | None = None,
    max_steps: int | None = None,
    driver: str = "",
    parent: Task | None = None,
    follows: Task | None = None,
    copies: Task | None = None,
    schedule: Schedule | None = None,
    key: str = "",
    is_observed: bool = False,
    is_type_inferred: bool = False,
    zone: str | None = None,
    asked_at: datetime | None = None,
    **brief: Any,
) -> Task:
    """Starts a task. `brief` is as for `fill_in`.

    Unless `driver` or a team is given, a skill drives if one fits, and otherwise the model. The goal's "today" is the
    day of `asked_at` in `zone`, by default now in the requester's zone. If the brief `copies` that of an earlier task,
    the credentials in it come along.
    """
    capped = None if driver in Task.OUTSIDE_DRIVERS else token
    if capped:
        admit_task(capped)  # before any work, and again under the lock
    new = Task(submitter=by, requester=requester or by, token=token, parent=parent, follows=follows, schedule=schedule)
    new.key, new.is_observed, new.is_type_inferred = key, is_observed, is_type_inferred
    new.asked_at, new.zone = asked_at, new.requester.known_zone if zone is None else zone
    require_zone(zone or "")
    fill_in(new, goal, **brief)
    if new.team:
        if driver:
            raise ValidationError(_("A team’s task is run by taskagent. Leave out the team, or the outside agent."))
        new.team.require_ready(new.agent)
        driver = Task.Driver.TEAM
    new.driver = driver or Task.Driver.MODEL
    for name, limit in (new.agent.limits() | ({"max_steps": max_steps} if max_steps else {})).items():
        setattr(new, name, limit)
    vault = _conceal_brief(new, copies)
    # A skill would not read attachments or an earlier task.
    is_for_skills = not (driver or follows or new.attachments)
    # Chosen before the transaction, since a process's first choice has every skill to read.
    plan = choosing.choose(request_of(new)) if is_for_skills else None
    with transaction.atomic(savepoint=False):
        if capped:
            admit_task(capped)
        task = enter(new, plan, is_for_skills=is_for_skills)
        vault.keep()
    return task


def submit_again(brief: Brief, by: Account, **options: Any) -> Task:
    """Starts a task from a task, a template or a schedule. For a member, it starts the whole team again."""
    if isinstance(brief, Task) and brief.is_member and brief.parent:
        brief = brief.parent
    if isinstance(brief, Task):
        require_agents_work(brief)
        options |= {"follows": brief.follows, "copies": brief, **_carried_over(brief, options.get("requester") or by)}
    return submit(by, **fields_of(brief), **options)


def reply(
    task: Task,
    by: Account,
    message: str,
    *,
    attachments: Mapping[str, str] | None = None,
    requester: Account | None = None,
    token: Token | None = None,
) -> Task:
    """Continues a finished task in a linked one, which has its constraints, its notes and its files."""
    if task.submitter_id != by.pk:
        require_operator(by)
    require_agents_work(task)
    if not task.has_ended or task.is_outside:
        raise Conflict(_("Only a finished task that taskagent ran itself can be replied to."))
    if task.is_member:
        raise Conflict(_("A member answers to its team. Reply to the team’s task instead."))
    if not llm.has_model(Config.current()):
        raise ValidationError(_("A reply needs a model, and none is set. An admin can add one under Connections."))
    brief: dict[str, Any] = fields_of(task) | {"goal": message, "attachments": attachments, "team": None}
    return submit(by, **brief, requester=requester, token=token, follows=task, **_carried_over(task, requester or by))


def can_be_worked_on(goal: str, constraints: Sequence[str], attachments: Mapping[str, str]) -> bool:
    """Whether there is a model, or else a skill that takes this goal."""
    if llm.has_model(Config.current()):
        return True
    return not attachments and find_skill(goal.strip(), [text for text in constraints if text.strip()]) is not None


@transaction.atomic
def enter(new: Task, plan: Plan | None, *, is_for_skills: bool = False) -> Task:
    """Stores a task that has been checked, and wakes a worker for it."""
    by, follows = new.undo_by or new.submitter, new.follows
    new.save()
    Note.objects.create(task=new)
    Folder(new.pk).place(new.attachments)
    if follows:
        Folder(new.pk).place(dict(follows.files.values_list("name", "blob")))
        notes.hand_on(follows, new)
    with changing(new.pk) as task:
        details = {"goal": task.goal, "constraints": task.constraints, "attachments": list(task.attachments)}
        asker = say("A schedule of {owner}", owner=by) if new.schedule else by
        record(task, Kind.SUBMITTED, say("{by} asked: {goal}", by=asker, goal=new.goal), actor=by, **details)
        if plan:
            pin(task, plan)
        elif is_for_skills:
            leave_to_model(task)
        driver_of(task).on_start(task)
        resume(task)
        if task.driver not in (Task.Driver.SINGLE, Task.Driver.TEAM) and not task.is_undo:
            _recall(task)
    return task


def _carried_over(earlier: Task, requester: Account) -> dict[str, Any]:
    """What `submit` takes, beside the brief, for a task that repeats or answers another."""
    return {"zone": requester.known_zone or earlier.zone, "is_type_inferred": earlier.is_type_inferred}


def _conceal_brief(new: Task, copies: Task | None) -> Vault:
    vault, brief = Vault(new), [new.goal, new.constraints]
    if new.driver == Task.Driver.SINGLE:  # we wrote its goal
        return vault
    if copies and (used := placeholders_in(brief)):
        vault.add({one: secret for one, secret in Vault(copies).secrets.items() if one in used})
    if not new.is_outside:
        vault.require_known(brief)
    new.goal, new.constraints = vault.conceal(brief)
    new.has_secrets = bool(vault.new)
    return vault


def _recall(task: LockedTask) -> None:
    is_untyped = task.type is None and not task.is_member
    if is_untyped and (likest := inferred_type(task.goal, task.submitter, task.requester)):
        task.type, task.is_type_inferred = likest, True
    recall_for_goal(task)
