"""The gate for agents that run their own tools: present a call, claim it, report what came of it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from enum import StrEnum
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError, transaction
from django.db.models import F, Q
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate
from approvals.analysis import Call
from approvals.arguments import changes
from approvals.errors import Conflict, NotYet
from approvals.inverse import UndoOffer
from approvals.models import Action, Effect
from approvals.phrases import say
from approvals.proposal import Proposal
from approvals.rules.overrides import with_overrides
from approvals.values import require_few_values, require_storable, storable
from memory.models import Memory
from taskagent.accounts.models import Account, Token
from taskagent.tasks.engine import outcomes
from taskagent.tasks.engine.execute import start
from taskagent.tasks.engine.gate.clearance import Answer, enforce
from taskagent.tasks.engine.gate.present import present
from taskagent.tasks.engine.gate.propose import look_again, propose_outside
from taskagent.tasks.engine.gate.verdict import context_of, judge_ahead
from taskagent.tasks.engine.journal import TASKS, Kind, changing, changing_step, one_line, record
from taskagent.tasks.engine.lifecycle import end, end_inconclusively, hear_from_agent, resume, withdraw
from taskagent.tasks.engine.recall import give, wait_for_window
from taskagent.tasks.engine.seen import with_sightings
from taskagent.tasks.engine.settle import settle, settle_late
from taskagent.tasks.engine.skills.recognising import Source, source_of
from taskagent.tasks.engine.undo.inverse_record import with_record
from taskagent.tasks.engine.vault import Vault, conceal, conceal_outcome, keep, scanned
from taskagent.tasks.models import Agent, Event, LockedTask, Step, Task
from taskagent.tasks.verbs import caps
from taskagent.tasks.verbs.presence import note_asking
from taskagent.tasks.verbs.sessions import open_session
from taskagent.tasks.verbs.submit import submit
from taskagent.tools.config import Config

MAX_NOTE = 20_000
# The shipped rules that allow from the start. Editing one, perhaps to narrow it, does not make it an admin's choice.
DEFAULT_PASSES = {"reads", "own-files", "plans"}
RETRY_WINDOW = timedelta(minutes=10)


def present_call(
    by: Account,
    key: str,
    call: Call,
    *,
    task_id: int | None = None,
    session: str = "",
    requester: Account | None = None,
    token: Token | None = None,
    reason: str = "",
    schema: Mapping[str, Any] | None = None,
    skill: str = "",
    resumes: bool = False,
    may_be_retry: bool = False,
    is_observed: bool = False,
    undo: UndoOffer | None = None,
) -> Step:
    """Presents an outside agent's call.

    The same key and call again give the same step. With `resumes`, any key does until the call is claimed.
    A new call that would wait for a person is refused while `token` is at its cap.
    """
    for name, value in {"key": key, "reason": reason, "schema": schema, "session": session, **vars(call)}.items():
        require_few_values(value, name)
        require_storable(value, name)
    require_storable(skill, "skill")
    if task_id is not None and session:
        raise ValidationError(_("Give a task or a session, not both."))
    proposal = propose_outside(call) if is_observed else propose_outside(call, schema, undo)  # a schema can refuse it
    if earlier := Step.objects.ids_keyed(by.pk, key):
        same = _same(earlier, proposal, task_id)
        note_asking(same, by)
        return same
    proposal = scanned(proposal)
    if token and token.refused_at and not is_observed:
        _refuse_early(token, proposal, task_id, session, resumes=resumes)
    opening: dict[str, Any] = {"requester": requester, "token": token, "is_observed": is_observed}
    details: dict[str, Any] = {"reason": reason, "key": key, "skill": skill, "is_observed": is_observed}
    details |= {"may_be_retry": may_be_retry, "token": token}
    details["sources"] = _look_ahead(_task_for(by, task_id, session, requester), proposal, skill)
    try:
        if task_id is not None and not resumes:
            return _present(task_id, by, proposal, **details)
        with transaction.atomic():
            holder = open_session(by, session, **opening).pk if session else task_id
            if resumes and (step := _unclaimed(by, proposal, holder, is_observed=is_observed)):
                step.aliases.create(caller=by, key=key)
                note_asking(step, by)
                return step
            if holder is None:
                holder = submit(by, one_line(f"Call {call.tool}"), driver=Task.Driver.SINGLE, **opening).pk
            return _present(holder, by, proposal, **details)
    except IntegrityError:  # a copy of this request got there first
        return _same(Step.objects.ids_keyed(by.pk, key), proposal, task_id)


def claim(step: Step, by: Account, claimant: str = "", *, is_observed: bool = False) -> Step:
    """Starts an approved call for its caller. Only one claim succeeds, but its `claimant` may repeat it meanwhile."""
    _require_caller(step, by)
    require_storable(claimant, "claimant")
    if step.is_observed and not is_observed:
        _withdraw_observed(step)
    if step.action.status == Action.Status.APPROVED:
        note_asking(step, by)
        if step.token and step.token.revoked_at:
            raise Conflict(_("The token that presented this call was revoked, so the call is being withdrawn."))
        _require_claimable(step.task, step)  # callers ask again and again during a pause, which needs no lock
    seen, look = step.action.revision, look_again(step)
    if not step.is_observed:
        judge_ahead(_task_for(by, step.task_id), [look])
    with changing_step(step) as (task, step):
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
        hear_from_agent(task)
    if refusal:
        raise refusal
    return step


def report(step: Step, by: Account, answer: outcomes.Outcome) -> Step:
    _require_caller(step, by)
    answer = with_sightings(step.task, step, conceal_outcome(answer, Vault(step.task).known, step.action.revision))
    answer = with_record(step, answer)
    with changing_step(step) as (task, step):
        action, task.heard_at = step.action, timezone.now()
        if action.status == Action.Status.RUNNING:
            settle(task, step, answer)
            resume(task)
        elif not action.started_at:
            raise Conflict(_("The action is %(status)s, and was never claimed.") % {"status": action.status})
        elif not isinstance(answer, outcomes.Answered):
            pass  # it adds nothing to what is known
        elif step.questions.exists() or action.status in (Action.Status.UNKNOWN, Action.Status.CANCELLED):
            settle_late(task, step, answer)
        elif (action.result, action.error) != (answer.result, answer.error):
            raise Conflict(_("Another outcome was already reported."))
    return step


def finish_task(task: Task, by: Account, *, ok: bool | None, result: str) -> Task:
    """Ends the task. `ok` is None if the caller does not know how it went."""
    _require_own_open_task(task, by)
    vault = Vault(task)
    result = vault.conceal(storable(result))
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        keep(task, vault.new)
        if ok is None:
            end_inconclusively(task, result or say("Its agent did not say how it went."), actor=by)
        else:
            end(task, Task.Status.SUCCEEDED if ok else Task.Status.FAILED, result, actor=by)
    return task


def add_note(task: Task, by: Account, text: str) -> Event:
    require_storable(text, "text")
    if not text.strip() or len(text) > MAX_NOTE:
        raise ValidationError(_("A note needs text, of at most %(limit)d characters.") % {"limit": MAX_NOTE})
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        text = conceal(task, text)
        event = record(task, Kind.NOTED, say("{by} noted: {text}", by=by, text=text), actor=by, text=text)
        hear_from_agent(task)
    return event


def note_recalled(task: Task, by: Account, memories: list[Memory]) -> None:
    """Records the memories that the agent was given, so that the task's review counts for or against them."""
    with changing(task.pk) as task:
        _require_own_open_task(task, by)
        give(task, memories)
        hear_from_agent(task)


def _task_for(by: Account, task_id: int | None, session: str = "", requester: Account | None = None) -> Task:
    """The task that a call is about to join, or else an unsaved one like that which it will open."""
    own = TASKS.filter(submitter=by, ended_at=None)
    joined = own.filter(pk=task_id) if task_id is not None else own.filter(key=session).exclude(key="")
    if task := joined.first() if session or task_id is not None else None:
        task.pinned_config = Config.at(task.config_version)
        return task
    return Task(submitter=by, requester=requester or by, agent=Agent.default(), driver=Task.Driver.SINGLE)


def _look_ahead(task: Task, proposal: Proposal, skill: str) -> dict[tuple[int, int], Source]:
    """Does the slow work before the lock. Returns the call's source, by the task and the event that it holds for."""
    judge_ahead(task, [proposal])
    if task.pk and task.is_outside:
        with suppress(ValidationError):  # it is raised again if the call is presented, and not taken up
            return {(task.pk, task.last_seq): source_of(task, proposal, skill)}
    return {}


def _present(
    task_id: int,
    by: Account,
    proposal: Proposal,
    *,
    token: Token | None,
    skill: str,
    sources: Mapping[tuple[int, int], Source],
    may_be_retry: bool,
    is_observed: bool,
    **details: Any,
) -> Step:
    with changing(task_id, TASKS.visible_to(by)) as task:
        _require_own_open_task(task, by)
        task.submitter = by  # as it has just proved to be
        task.token = token  # a session belongs to the token that last used it
        task.is_observed |= is_observed
        details |= (sources.get((task.pk, task.last_seq)) or source_of(task, proposal, skill))._asdict()
        details["reason"] = conceal(task, details["reason"])
        repeats = None if is_observed else _repeated_step(task, by, proposal, may_be_retry=may_be_retry)
        step = present(task, proposal, caller=by, repeats=repeats, is_observed=is_observed, **details)
        if token and step.action.status == Action.Status.PENDING:
            caps.admit_call(token)
        hear_from_agent(task)
    return step


def _refuse_early(token: Token, proposal: Proposal, task_id: int | None, session: str, *, resumes: bool) -> None:
    """Refuses a call that is sure to be one too many, without any lock. An agent in a loop may send thousands."""
    own = TASKS.filter(submitter=token.account_id, ended_at=None, driver__in=Task.OUTSIDE_DRIVERS)
    task = own.exclude(key="").filter(key=session).first() if task_id is None else own.filter(pk=task_id).first()
    if (task.has_rejections or task.allowances.exists()) if task else task_id is not None:
        return  # the rules alone do not settle it
    asker = task or Task(agent=Agent.default(), requester=token.requester)
    rulebook = asker.config.rulebook
    if rulebook.tests_scrutiny(proposal.call.tool):
        return
    if gate.classify(rulebook, with_overrides(proposal, rulebook.overrides), context_of(asker)).effect != Effect.ASK:
        return
    is_resumed = resumes and _unclaimed(token.account, proposal, task.pk if task else None, is_observed=False)
    if not is_resumed and caps.is_at_cap(token):
        raise caps.too_many_calls()


def _unclaimed(by: Account, proposal: Proposal, task_id: int | None, *, is_observed: bool) -> Step | None:
    steps = Step.objects.filter(Q(task__driver=Task.Driver.SINGLE) if task_id is None else Q(task=task_id))
    waiting = steps.filter(caller=by, is_observed=is_observed, action__status__in=Action.UNSTARTED, action__undoes=None)
    alike = waiting.filter(action__revisions__number=1, action__revisions__fingerprint=proposal.fingerprint)
    # Ordered by the step's own id, SQLite walks past every step of the caller to reach them.
    found = alike.filter(action__cwd=proposal.call.cwd).with_actions().order_by("action__created_at", "pk")
    return next(
        (one for one in found if not changes(one.action.revisions.all()[0].exact.args, proposal.call.args)), None
    )


def _withdraw_observed(step: Step) -> None:
    """Withdraws a call that was only observed, once its token is gated. Nobody approved it."""
    with changing(step.task_id) as task:
        if unclaimed := task.steps.with_actions().filter(pk=step.pk, action__status=Action.Status.APPROVED).first():
            withdraw(
                task, unclaimed, say("It was only observed, and its token is now gated. Present it under a new key.")
            )
            resume(task)


def _require_claimable(task: Task, step: Step) -> None:
    if step.action.status == Action.Status.PENDING and (name := step.action.revision.taken_back_by):
        raise Conflict(_("%(name)s took the approval back, so it is pending again.") % {"name": name})
    if step.action.status != Action.Status.APPROVED:
        raise gate.too_late(step.action)
    if step.is_observed:
        return
    if pause := task.config.pause:
        raise NotYet(_("%(name)s has paused all agents. Claim it again later.") % {"name": pause.by})
    if task.paused_by:
        raise NotYet(_("%(name)s has paused this task. Claim it again later.") % {"name": task.paused_by})
    if task.is_undo and step.number != task.open_from:
        raise NotYet(_("An undo of a later call comes first. Claim it again after that."))
    if until := step.action.held_until:
        words = _("It is held, so that its approval can be taken back. Claim it again at %(time)s.")
        raise NotYet(words % {"time": until.isoformat()})


def _refusal(task: LockedTask, step: Step, look: Proposal) -> Conflict | None:
    """Why the claim fails, if it does. The error is returned, so that any change to the action is committed first."""
    if until := wait_for_window(task, step):
        words = _("%(why)s Claim it again at %(time)s.")
        return NotYet(words % {"why": step.events.latest("seq").data["why"], "time": until.isoformat()})
    found = enforce(task, step, look)
    return None if found.answer == Answer.YES else found.refusal()


def _same(earlier: Iterable[int], proposal: Proposal, task_id: int | None) -> Step:
    """The step that already has the key, if it is for this same call."""
    step = Step.objects.with_actions().get(pk=min(earlier))
    presented = (step.action.revisions.all()[0].fingerprint, step.action.cwd)
    if presented != (proposal.fingerprint, proposal.call.cwd) or task_id not in (None, step.task_id):
        raise Conflict(_("This key was already used for another call."))
    return step


def _require_own_open_task(task: Task, by: Account) -> None:
    if task.submitter_id != by.pk:
        raise PermissionDenied(_("This task belongs to another caller."))
    if task.is_undo:
        raise Conflict(_("This task only holds undos that a person asked for."))
    if not task.is_outside:
        raise Conflict(_("taskagent runs this task itself. Open one with “outside”: true for your own calls."))
    if task.has_ended:
        raise Conflict(_("The task has already ended."))


def _require_caller(step: Step, by: Account) -> None:
    if step.caller_id is None:
        raise Conflict(_("taskagent runs this action itself."))
    if step.caller_id != by.pk:
        raise PermissionDenied(_("Only the caller that presented an action can run it."))


def _repeated_step(task: Task, by: Account, proposal: Proposal, *, may_be_retry: bool) -> Step | None:
    """An earlier attempt by this caller at the same write, whose outcome is unknown. The new call must then ask.

    With `may_be_retry`, the caller cannot tell whether its agent heard the last answer. Then an attempt that runs, or
    has just been presented or succeeded, counts too, unless a person has allowed the call for the rest of the task.
    """
    if proposal.problem or proposal.facts.read_only:
        return None
    if unknown := _attempt(by, proposal, Q(action__status=Action.Status.UNKNOWN)):
        return unknown
    if not may_be_retry or not (recent := _attempt(by, proposal, _is_recent())):
        return None
    is_meant = task.allowances.filter(step__action__revisions__fingerprint=proposal.fingerprint).exists()
    return None if is_meant else recent


def _is_recent() -> Q:
    since = timezone.now() - RETRY_WINDOW
    return (
        Q(action__status__in=Action.UNSTARTED, action__created_at__gt=since)
        | Q(action__status=Action.Status.RUNNING)
        | Q(action__status=Action.Status.SUCCEEDED, action__finished_at__gt=since)
    )


def _attempt(by: Account, proposal: Proposal, state: Q) -> Step | None:
    """The latest such attempt in any task, if repeating it could do harm. A restarted agent has a new task."""
    alike = Step.objects.filter(caller=by, is_observed=False, action__revisions__fingerprint=proposal.fingerprint)
    found = alike.filter(state, action__cwd=proposal.call.cwd).select_related("action")
    step = found.order_by(F("action__started_at").desc(nulls_last=True), "-id").first()
    return step if step and not (step.action.is_repeatable or step.action.only_reads) else None


class ClearedBy(StrEnum):
    """Who or what let the step pass the gate."""

    PERSON = "person"
    ALLOWANCE = "allowance"
    RULE = "rule"
    DEFAULT = "default"
    OBSERVATION = "observation"


def cleared_by(step: Step) -> ClearedBy:
    """On whose word a cleared step runs."""
    revision = step.action.revision
    if step.is_observed:
        return ClearedBy.OBSERVATION
    if revision.effect != Effect.ALLOW or revision.author_id:
        return ClearedBy.PERSON
    if not revision.rule_name:
        return ClearedBy.ALLOWANCE
    return ClearedBy.DEFAULT if revision.rule and revision.rule.shipped_as in DEFAULT_PASSES else ClearedBy.RULE
