"""An action's changes of status. Each runs in its caller's transaction, and raises Conflict if it comes too late."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.base_user import AbstractBaseUser
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.translation import gettext as _

from approvals.analysis import Call
from approvals.errors import Conflict
from approvals.models import Action, Effect, Policy, Revision
from approvals.phrases import say
from approvals.proposal import Proposal
from approvals.rules.rulebook import Rulebook, Verdict
from approvals.values import storable

Status = Action.Status
STATUS_AFTER: dict[str, str] = {Effect.ALLOW: Status.APPROVED, Effect.ASK: Status.PENDING, Effect.DENY: Status.REJECTED}


def classify(rulebook: Rulebook, proposal: Proposal, context: Mapping[str, str]) -> Verdict:
    if proposal.problem:
        return Verdict(Effect.DENY, proposal.problem)
    if (terms := (rulebook, *context.items())) not in proposal.findings:
        call, facts = proposal.trusted_call, proposal.facts.as_json()
        proposal.findings[terms] = rulebook.classify(call, facts, context, proposal.scrutiny)
    verdict: Verdict = proposal.findings[terms]
    return verdict


def present(
    proposal: Proposal,
    verdict: Verdict,
    context: Mapping[str, str],
    reason: str = "",
    repeats: Action | None = None,
    *,
    is_observed: bool = False,
    starts: bool = False,
    undoes: Action | None = None,
) -> Action:
    """Stores a call as an action. An observed call passes, and its revision says what the rules would have done."""
    state = _judged(proposal, verdict, Effect.ALLOW if is_observed else verdict.effect)
    if starts and state["status"] == Status.APPROVED:
        state |= {"status": Status.RUNNING, "started_at": timezone.now(), "attempts": 1, "expires_at": None}
    state["wordings"] = repeats.wordings if repeats else None
    return _create(proposal, verdict, context, 1, reason=reason, repeats=repeats, undoes=undoes, **state)


def queue(
    proposal: Proposal, note: Verdict, context: Mapping[str, str], reason: str, undoes: Action | None = None
) -> Action:
    """Stores a call that cannot be inspected yet. Nobody can decide it, and it has no deadline. `note` says why."""
    return _create(proposal, note, context, Revision.UNJUDGED, reason=reason, undoes=undoes, status=Status.QUEUED)


def admit(action: Action, proposal: Proposal, verdict: Verdict) -> None:
    """Gives a queued call its verdict. Its wait for people counts from now."""
    state = _judged(proposal, verdict, verdict.effect)
    if not proposal.problem:  # or its arguments may have been cut short
        action.keep_wordings(verdict.why, *proposal.stored.phrases)
        state |= {"annotations": proposal.stored.annotations, "wordings": action.wordings}
        _add_revision(action, 1, proposal, verdict)
    _move(action, [Status.QUEUED], created_at=timezone.now(), **state)


def revise(action: Action, proposal: Proposal, verdict: Verdict, author: AbstractBaseUser) -> None:
    """Stores a person's edit as a new revision. Votes on earlier revisions lapse, but a hold that was shown stays."""
    if verdict.effect == Effect.DENY:
        words = _("The rule “%(rule)s” denies the edited call. %(why)s")
        raise ValidationError(words % {"rule": verdict.rule_name, "why": verdict.why})
    hold = max(action.revision.hold_seconds, verdict.policy.hold_seconds)
    _add_revision(action, action.revision.number + 1, proposal, verdict, author_id=author.pk, hold_seconds=hold)
    if action.revision.escalate_to_id != action.revisions.get(number=action.revision.number - 1).escalate_to_id:
        _move(action, [Status.PENDING], Status.PENDING, **_deadlines(verdict.policy))


def ask_again(action: Action, proposal: Proposal, verdict: Verdict, drift: str) -> None:
    """Puts the same call before people again, since its effect or its terms have changed. `drift` says how."""
    _add_revision(action, action.revision.number + 1, proposal, replace(verdict, effect=Effect.ASK), drift=drift)
    _move(action, Action.UNSTARTED, Status.PENDING, decided_at=None, **_deadlines(verdict.policy))


def take_back(action: Action, by: AbstractBaseUser) -> None:
    """Puts the call before people again as it stands, with no votes. Whoever it was escalated to may still decide."""
    last = action.revision
    deadlines = _deadlines(last) if action.status == Status.APPROVED else {}
    if action.is_escalated:
        deadlines |= {"is_escalated": True, "escalates_at": None}
    _move(action, [Status.PENDING, Status.APPROVED], Status.PENDING, decided_at=None, comment="", **deadlines)
    same = {field.attname: getattr(last, field.attname) for field in Revision._meta.concrete_fields}
    origin = {"author_id": None, "drift": "", "taken_back_by_id": by.pk, "created_at": timezone.now()}
    action.revision = Revision.objects.create(
        **same | origin | {"id": None, "number": last.number + 1, "effect": Effect.ASK}
    )
    action.revision.action, action.revision.outline = action, last.outline


def allow_again(action: Action, proposal: Proposal, verdict: Verdict) -> None:
    _add_revision(action, action.revision.number + 1, proposal, verdict)


def conclude(action: Action, *, approved: bool, comment: str) -> None:
    status = Status.APPROVED if approved else Status.REJECTED
    times = {"decided_at": timezone.now(), "escalates_at": None, "expires_at": _start_by(action.revision)}
    _move(action, [Status.PENDING], status, comment=comment, **times)


def expire(action: Action) -> None:
    comment = say("Nobody decided in time.") if action.status == Status.PENDING else say("It was not claimed in time.")
    decided_at = action.decided_at or timezone.now()
    _move(action, Action.UNSTARTED, Status.EXPIRED, comment=comment, decided_at=decided_at, escalates_at=None)


def escalate(action: Action) -> None:
    _move(action, [Status.PENDING], Status.PENDING, is_escalated=True, escalates_at=None)


def fail_unstarted(action: Action, problem: str) -> None:
    """Fails a call that can no longer be made."""
    _move(action, Action.UNSTARTED, Status.FAILED, error=problem, finished_at=timezone.now(), **_wait_ended(action))


def deny(action: Action, proposal: Proposal, verdict: Verdict, why: str) -> None:
    """Rejects a waiting call that a rule now denies. A new revision names that rule."""
    _move(action, Action.UNSTARTED, Status.REJECTED, comment=why, **_wait_ended(action))
    _add_revision(action, action.revision.number + 1, proposal, verdict)


def start(action: Action, *, answer_by: datetime | None) -> None:
    """Records the intent to run. Only an idempotent call may start again from unknown."""
    sources = [Status.APPROVED, Status.UNKNOWN] if action.is_repeatable else [Status.APPROVED]
    _move(
        action, sources, Status.RUNNING, started_at=timezone.now(), attempts=action.attempts + 1, expires_at=answer_by
    )


def finish(action: Action, *, result: Any = None, error: str = "") -> None:
    """`result` must be storable."""
    outcome = {"result": result, "error": error, "finished_at": timezone.now()}
    sources = [Status.RUNNING, Status.UNKNOWN]
    if action.status == Status.CANCELLED and action.started_at:  # it was called off, and ran after all
        sources, outcome["comment"] = [Status.CANCELLED], ""
    _move(action, sources, Status.FAILED if error else Status.SUCCEEDED, **outcome)


def cancel_claimed(action: Action, cause: str) -> None:
    """Cancels a call that started, and was then given up with nothing changed."""
    _move(action, [Status.RUNNING], Status.CANCELLED, comment=cause)


def answer(action: Action, result: Mapping[str, Any]) -> None:
    """Completes a question, with the answer as its result."""
    _move(action, [Status.APPROVED], Status.SUCCEEDED, result=result, finished_at=timezone.now())


def retry(action: Action) -> None:
    _move(action, [Status.RUNNING], Status.APPROVED)


def roll_back(action: Action) -> None:
    """Makes a call unstarted again, since nothing of its run remains. Its caller then asks about it or denies it."""
    _move(action, [Status.RUNNING, Status.UNKNOWN], Status.APPROVED, started_at=None, error="")


def mark_unknown(action: Action, cause: str) -> None:
    _move(action, [Status.RUNNING], Status.UNKNOWN, error=cause)


def withdraw(action: Action, cause: str) -> None:
    decided_at = action.decided_at or timezone.now()
    _move(action, Action.UNSTARTED, Status.CANCELLED, comment=cause, decided_at=decided_at, escalates_at=None)


def call_of(action: Action) -> Call:
    """The action's current call, with its credentials in place."""
    annotations = action.revision.unsealed.get("annotations", action.annotations)
    return Call(action.tool, action.revision.exact.args, action.description, annotations, action.cwd)


def _create(proposal: Proposal, verdict: Verdict, context: Mapping[str, str], number: int, **fields: Any) -> Action:
    call, annotations = proposal.call, proposal.stored.annotations
    action = Action(
        tool=call.tool,
        description=call.description,
        annotations=annotations,
        cwd=call.cwd,
        context=dict(context),
        **fields,
    )
    action.keep_wordings(verdict.why, *proposal.stored.phrases)
    action.save()
    _add_revision(action, number, proposal, verdict)
    return action


def _judged(proposal: Proposal, verdict: Verdict, effect: str) -> dict[str, Any]:
    """An action's fields after its first verdict."""
    deadlines = {Effect.ASK: _deadlines(verdict.policy), Effect.ALLOW: {"expires_at": _start_by(verdict.policy)}}
    return {
        "status": Status.FAILED if proposal.problem else STATUS_AFTER[effect],
        "error": proposal.problem,
        "comment": verdict.why if effect == Effect.DENY and not proposal.problem else "",
        **deadlines.get(Effect(effect), {}),
    }


def _deadlines(policy: Policy) -> dict[str, Any]:
    return {
        "expires_at": _start_by(policy),
        "escalates_at": timezone.now() + timedelta(hours=policy.escalation_hours) if policy.escalate_to_id else None,
        "is_escalated": False,
    }


def _start_by(policy: Policy) -> datetime:
    return timezone.now() + timedelta(hours=policy.expiry_hours)


def _wait_ended(action: Action) -> dict[str, Any]:
    return {"decided_at": timezone.now(), "escalates_at": None} if action.status == Status.PENDING else {}


def _add_revision(action: Action, number: int, proposal: Proposal, verdict: Verdict, **origin: Any) -> None:
    if number > 1 and action.keep_wordings(verdict.why, *origin.values(), *proposal.stored.phrases):
        action.save(update_fields=["wordings"])
    action.revision = Revision.objects.create(
        action=action,
        number=number,
        **proposal.stored.fields,
        schema=proposal.schema,
        files=proposal.files,
        sources=None if proposal.sources is None else [one.as_json() for one in proposal.sources],
        concerns=None if proposal.concerns is None else [one.as_json() for one in proposal.concerns],
        destination=proposal.destination and proposal.destination.as_json(),
        undo_offer=proposal.undo_offer and proposal.undo_offer.as_json(),
        inverse=proposal.inverse and proposal.inverse.as_json(),
        is_overruled=proposal.is_overruled,
        effect=verdict.effect,
        rule=verdict.rule,
        rule_name=verdict.rule_name,
        why=verdict.why,
        **verdict.policy.terms() | origin,
    )
    action.revision.outline = proposal.stored.outline


def _move(action: Action, sources: Collection[str], status: str, **fields: Any) -> None:
    if action.keep_wordings(*fields.values()):
        fields["wordings"] = action.wordings
    fields |= {name: storable(fields[name]) for name in ("comment", "error") if name in fields}
    if not Action.objects.filter(pk=action.pk, status__in=sources).update(status=status, **fields):
        raise too_late(action)
    for name, value in {"status": status, **fields}.items():
        setattr(action, name, value)


def too_late(action: Action) -> Conflict:
    return Conflict(_("That is not possible while the action is %(status)s.") % {"status": action.status})
