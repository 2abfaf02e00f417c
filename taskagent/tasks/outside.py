"""The gate for agents that run their own tools: present a call, claim it, report what came of it."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from approvals import gate
from approvals.analysis import Call
from approvals.arguments import changes
from approvals.errors import Conflict, NotYet
from approvals.models import Action, Pause
from approvals.proposal import Proposal
from approvals.values import require_storable, storable
from memory.models import Memory
from taskagent.accounts.models import Account
from taskagent.compiled import compiled
from taskagent.tasks import outcomes
from taskagent.tasks.clearance import Answer, enforce
from taskagent.tasks.journal import Kind, changing, one_line, record
from taskagent.tasks.lifecycle import end, keep_alive, resume, withdraw
from taskagent.tasks.models import Event, Step, Task
from taskagent.tasks.phrases import say
from taskagent.tasks.present import present
from taskagent.tasks.propose import look_again, propose_outside
from taskagent.tasks.remembering import give, held_until
from taskagent.tasks.repeats import repeated_step
from taskagent.tasks.sessions import open_session
from taskagent.tasks.settle import settle, settle_late
from taskagent.tasks.skills.recognising import source_of
from taskagent.tasks.start import start
from taskagent.tasks.submit import submit
from taskagent.tasks.vault import Vault, conceal, conceal_outcome, scanned

MAX_NOTE = 20_000


def present_call(
    by: Account,
    key: str,
    call: Call,
    *,
    task: Task | None = None,
    session: str = "",
    requester: Account | None = None,
    reason: str = "",
    schema: Mapping[str, Any] | None = None,
    skill: str = "",
    resumes: bool = False,
    may_be_retry: bool = False,
    is_observed: bool = False,
) -> Step:
    """Sending the same key and call again gives the same step. With `resumes`, any key does until it is claimed."""
    for name, value in {"key": key, "reason": reason, "schema": schema, "session": session, **vars(call)}.items():
        require_storable(value, name)
    require_storable(skill, "skill")
    if task and session:
        raise ValidationError(_("Give a task or a session, not both."))
    proposal = propose_outside(call, None if is_observed else schema)  # a schema could refuse the call, or change it
    if earlier := _keyed(by.pk, key):
        return _same(earlier[0], proposal, task)
    proposal = scanned(proposal)
    opening: dict[str, Any] = {"requester": requester, "is_observed": is_observed}
    details: dict[str, Any] = {"reason": reason, "key": key, "skill": skill, "is_observed": is_observed}
    details["may_be_retry"] = may_be_retry
    try:
        if task and not resumes:
            return _present(task, by, proposal, **details)
        with transaction.atomic():
            holder = open_session(by, session, **opening) if session else task
            if resumes and (step := _unclaimed(by, proposal, holder, is_observed=is_observed)):
                step.aliases.create(caller=by, key=key)
                return step
            holder = holder or submit(by, one_line(f"Call {call.tool}"), driver=Task.Driver.SINGLE, **opening)
            return _present(holder, by, proposal, **details)
    except IntegrityError:  # a copy of this request got there first
        return _same(_keyed(by.pk, key)[0], proposal, task)


def claim(step: Step, by: Account, claimant: str = "", *, is_observed: bool = False) -> Step:
    """Only one claim succeeds, but its `claimant` may repeat it while the action runs."""
    _require_caller(step, by)
    require_storable(claimant, "claimant")
    if step.is_observed and not is_observed:
        _withdraw_observed(step)
    seen, look = step.action.revision, look_again(step)
    with changing(step.task_id) as task:
        step = task.step(step.pk)
        if claimant and claimant == step.claimant and step.action.status == Action.Status.RUNNING:
            return step
        _require_claimable(task, step)
        look = look if step.action.revision == seen else look_again(step)
        refusal = None if step.is_observed else _refusal(task, step, look)
        if not refusal:
            start(task, step)
        if not refusal and claimant:
            step.claimant = claimant
            step.save(update_fields=["claimant"])
        resume(task)
    if refusal:
        raise refusal
    return step


def report(step: Step, by: Account, answer: outcomes.Outcome) -> Step:
    _require_caller(step, by)
    answer = conceal_outcome(answer, Vault(step.task).known, step.action.revision)
    with changing(step.task_id) as task:
        step = task.step(step.pk)
        action = step.action
        if action.status == Action.Status.RUNNING:
            settle(task, step, answer)
            resume(task)
        elif not action.started_at:
            raise Conflict(_("The action is %(status)s, and was never claimed.") % {"status": action.status})
        elif not isinstance(answer, outcomes.Answered):
            pass  # it adds nothing to what is known
        elif step.questions.exists() or action.status in (Action.Status.UNKNOWN, Action.Status.CANCELLED):
            settle_late(task, step, answer)
        elif (action.result, action.error) != (storable(answer.result), storable(answer.error)):
            raise Conflict(_("Another outcome was already reported."))
    return step


def finish_task(task: Task, by: Account, *, ok: bool, result: str) -> Task:
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        end(task, Task.Status.SUCCEEDED if ok else Task.Status.FAILED, conceal(task, storable(result)), actor=by)
    return task


def add_note(task: Task, by: Account, text: str) -> Event:
    require_storable(text, "text")
    if not text.strip() or len(text) > MAX_NOTE:
        raise ValidationError(_("A note needs text, of at most %(limit)d characters.") % {"limit": MAX_NOTE})
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        text = conceal(task, text)
        event = record(task, Kind.NOTED, say("{by} noted: {text}", by=by, text=text), actor=by, text=text)
        resume(task)
    return event


def note_recalled(task: Task, by: Account, memories: list[Memory]) -> None:
    """So that the task's review counts for or against what it was given."""
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        give(task, memories)
        resume(task)


@compiled
def _keyed(caller: int, key: str) -> QuerySet[Step]:
    return Step.objects.keyed(caller, key).order_by()


def _present(
    task: Task, by: Account, proposal: Proposal, *, skill: str, may_be_retry: bool, is_observed: bool, **details: Any
) -> Step:
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        task.is_observed |= is_observed
        details |= source_of(task, proposal, skill)._asdict()
        details["reason"] = conceal(task, details["reason"])
        repeats = None if is_observed else repeated_step(task, by, proposal, may_be_retry=may_be_retry)
        step = present(task, proposal, caller=by, repeats=repeats, is_observed=is_observed, **details)
        if step.is_cleared and task.status == Task.Status.RUNNING:  # then nothing waited, and nothing does
            keep_alive(task)
        else:
            resume(task)
    return step


def _unclaimed(by: Account, proposal: Proposal, task: Task | None, *, is_observed: bool) -> Step | None:
    steps = task.steps.all() if task else Step.objects.filter(task__driver=Task.Driver.SINGLE)
    waiting = steps.filter(caller=by, is_open=True, is_observed=is_observed, action__status__in=Action.UNSTARTED)
    alike = waiting.filter(action__revisions__number=1, action__revisions__fingerprint=proposal.fingerprint)
    found = alike.filter(action__cwd=proposal.call.cwd).with_actions().order_by("pk")
    return next(
        (one for one in found if not changes(one.action.revisions.all()[0].exact.args, proposal.call.args)), None
    )


def _withdraw_observed(step: Step) -> None:
    """Nobody approved it, so it must not run once its token is gated."""
    with changing(step.task_id) as task:
        if unclaimed := task.steps.with_actions().filter(pk=step.pk, action__status=Action.Status.APPROVED).first():
            withdraw(
                task, unclaimed, say("It was only observed, and its token is now gated. Present it under a new key.")
            )
            resume(task)


def _require_claimable(task: Task, step: Step) -> None:
    if step.action.status != Action.Status.APPROVED:
        raise gate.too_late(step.action)
    if step.is_observed:
        return
    if pause := Pause.objects.first():
        raise NotYet(_("%(name)s has paused all agents. Claim it again later.") % {"name": pause.by})
    if task.paused_by:
        raise NotYet(_("%(name)s has paused this task. Claim it again later.") % {"name": task.paused_by})


def _refusal(task: Task, step: Step, look: Proposal) -> Conflict | None:
    """It is returned and not raised, so that what it did to the action is committed."""
    if until := held_until(task, step):
        words = _("%(why)s Claim it again at %(time)s.")
        return NotYet(words % {"why": step.events.latest("seq").data["why"], "time": until.isoformat()})
    found = enforce(task, step, look)
    return None if found.answer == Answer.YES else found.refusal()


def _same(step: Step, proposal: Proposal, task: Task | None) -> Step:
    presented = (step.action.revisions.all()[0].fingerprint, step.action.cwd)
    if presented != (proposal.fingerprint, proposal.call.cwd) or (task and task.pk != step.task_id):
        raise Conflict(_("This key was already used for another call."))
    return step


def _require_own_open_task(task: Task, by: Account) -> None:
    if task.submitter_id != by.pk:
        raise PermissionDenied(_("This task belongs to another caller."))
    if not task.is_outside:
        raise Conflict(_("taskagent runs this task itself. Open one with “outside”: true for your own calls."))
    if task.has_ended:
        raise Conflict(_("The task has already ended."))


def _require_caller(step: Step, by: Account) -> None:
    if step.caller_id is None:
        raise Conflict(_("taskagent runs this action itself."))
    if step.caller_id != by.pk:
        raise PermissionDenied(_("Only the caller that presented an action can run it."))
