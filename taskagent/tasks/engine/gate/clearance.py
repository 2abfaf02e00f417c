"""May this run now? The one answer, for our loop, an outside claim, the card and the audit log.

A verdict or an approval is about the moment at which it was given. So the whole question is asked again before a call
starts and before a vote counts: of the rules, the overrides, the voters, the destination and the data as they are then.
`may_run` only answers. `enforce` also makes the action, the journal and the audit log say what it found.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum, auto
from typing import Any

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import decisions, gate, proposal
from approvals.analysis import Facts
from approvals.analysis import Kind as FactKind
from approvals.analysis.facts import WIDTH_FACTS
from approvals.errors import Conflict
from approvals.models import Action, Effect
from approvals.models.action import HARMLESS
from approvals.phrases import for_reader, say
from approvals.proposal import Proposal
from approvals.rules.rulebook import Verdict
from approvals.values import storable
from taskagent.accounts.models import Account
from taskagent.tasks.engine.deadlines import expire
from taskagent.tasks.engine.gate.propose import as_last_listed, destination_now, look_again, propose_again
from taskagent.tasks.engine.gate.scrutiny import news_about
from taskagent.tasks.engine.gate.verdict import as_ruled, verdict_on
from taskagent.tasks.engine.journal import Kind, audit_step, describe, journalled_args, journalled_concerns, record
from taskagent.tasks.engine.settle import give_up
from taskagent.tasks.engine.undo.state import why_inverse_is_spent
from taskagent.tasks.engine.undo.tool import MOVED
from taskagent.tasks.models import Allowance, LockedTask, Step, Task
from taskagent.tools import destinations
from taskagent.tools.builtin.ask_person import ASK_PERSON


class Answer(StrEnum):
    YES = auto()
    UNDECIDED = auto()  # it waits for people, and its card is still true
    CHANGED = auto()  # people must look at it as it is now
    DENIED = auto()
    IMPOSSIBLE = auto()
    EXPIRED = auto()


@dataclass(frozen=True)
class Clearance:
    answer: Answer
    proposal: Proposal
    verdict: Verdict
    why: str = ""

    def refusal(self) -> Conflict:
        """The error for whoever tried to approve or to claim the call."""
        words = {
            Answer.CHANGED: _("This call must be looked at again. %(why)s"),
            Answer.DENIED: _("A rule now denies this call. %(why)s"),
            Answer.IMPOSSIBLE: _("This call can no longer be made. %(why)s"),
            Answer.EXPIRED: _("This has expired."),
        }
        return Conflict(words[self.answer] % {"why": for_reader(self.why)})


def may_run(task: Task, step: Step, look: Proposal, voter: Account | None = None) -> Clearance:
    """Whether the step may run now. `look` is its call as the tool sees it now, and `voter` is about to approve it.

    A pause or a time window only puts a call off, so they are left to `execute`.
    """
    action, now = step.action, as_ruled(task, look)
    verdict = verdict_on(
        task, now, repeats=action.repeats, skill_id=step.skill_id, undoes=action.undoes, is_asked=action.is_asked
    )
    if action.tool == ASK_PERSON.name:
        return Clearance(Answer.UNDECIDED, now, verdict)
    if step.caller_id and action.expires_at and action.expires_at <= timezone.now():
        return Clearance(Answer.EXPIRED, now, verdict)
    if now.problem:
        return Clearance(Answer.IMPOSSIBLE, now, verdict, now.problem)
    if action.undoes and _leads_elsewhere(action.undoes, now):
        return Clearance(Answer.IMPOSSIBLE, now, verdict, MOVED)
    if action.undoes and (why := why_inverse_is_spent(action.undoes)):
        return Clearance(Answer.IMPOSSIBLE, now, verdict, why)
    if verdict.effect == Effect.DENY:
        return Clearance(Answer.DENIED, now, verdict, _denial(verdict))
    if change := (_change_since_shown if action.is_asked else _change_since_allowed)(action, now, verdict):
        return Clearance(Answer.CHANGED, now, verdict, change)
    if action.is_asked and now.concerns and (news := news_about(step, now, _deciders(action, voter))):
        return Clearance(Answer.CHANGED, now, verdict, news)
    if action.status == Action.Status.UNKNOWN and not now.is_repeatable:
        return Clearance(Answer.CHANGED, now, verdict, say("It is no longer known to be safe to repeat."))
    return Clearance(Answer.UNDECIDED if action.status == Action.Status.PENDING else Answer.YES, now, verdict)


def look_at_waiting(step: Step, voter: Account | None = None) -> Clearance:
    """`may_run` for a card or a vote. A tool can take seconds to look, so it is asked only if a setting has changed."""
    if step.task.is_outside:
        return may_run(step.task, step, look_again(step), voter)
    found = may_run(step.task, step, replace(propose_again(step.action), destination=destination_now(step)), voter)
    if found.answer == Answer.UNDECIDED and found.proposal.is_overruled == step.action.revision.is_overruled:
        return found
    return may_run(step.task, step, as_last_listed(step) or look_again(step), voter)


def look_before_start(step: Step) -> Proposal:
    """The call as its tool sees it now, for the worker.

    A server that has not come up yet lists no tools. Its last listing is used then, so that the call is tried again
    instead of failing.
    """
    look = look_again(step)
    return (as_last_listed(step) or look) if look.problem else look


def can_be_mended(step: Step, found: Clearance) -> bool:
    """Whether a call that may not run as it stands can still be edited, into one that the rules do not deny."""
    return found.answer == Answer.DENIED and not _change_of_destination(step.action, found.proposal)


def enforce(task: LockedTask, step: Step, look: Proposal) -> Clearance:
    """Stores what `may_run` finds. It may write to the audit log, so its transaction must lock nothing after it."""
    found, was_asked = may_run(task, step, look), step.action.is_asked
    if not was_asked and (found.verdict.allowance or not step.action.revision.rule_name):
        step.passed_by.set([found.verdict.allowance] if found.verdict.allowance and found.answer == Answer.YES else [])
    if found.answer == Answer.YES and not was_asked:
        _note_new_grounds(task, step, found)
    if found.answer in (Answer.YES, Answer.UNDECIDED):
        return found
    Allowance.objects.filter(step=step).delete()  # it was given for the call as it was shown
    if step.action.status == Action.Status.UNKNOWN:
        give_up(task, step)
    elif found.answer == Answer.EXPIRED:
        expire(task, step)
    else:
        kind = {Answer.CHANGED: _ask, Answer.DENIED: _deny, Answer.IMPOSSIBLE: _fail}[found.answer](task, step, found)
        if was_asked:
            audit_step(None, kind, step, why=found.why)
    return found


def _deciders(action: Action, voter: Account | None) -> list[int]:
    """On whose word the call would run: the voter's, or theirs who have approved it."""
    if action.status == Action.Status.PENDING:
        return [voter.pk] if voter else []
    return list(action.revision.decisions.values_list("by", flat=True))


def _change_since_shown(action: Action, now: Proposal, verdict: Verdict) -> str:
    shown = action.revision.exact
    if moved := _change_of_destination(action, now):
        return moved
    if shown.preview and (drift := proposal.preview_drift(shown.preview, storable(now.preview))):
        return drift
    if now.facts.kinds - {FactKind.READ, *shown.facts["kinds"]}:
        return say("It is now known to do more than its card said.")
    if now.undoability.is_less_than(shown.undoability):
        return say("Less of it could now be undone than its card said.")
    if now.inverse != shown.promised_inverse:
        return say("How it would be undone has changed.")
    if verdict.effect == Effect.ASK and verdict.policy.demands_more_than(shown):
        if not verdict.rule:
            return say("No rule covers it any more, so its terms are stricter.")
        return say("The rule “{rule}” now sets stricter terms for it.", rule=verdict.rule_name)
    if action.decided_at and decisions.missing_votes(action):
        return say("Someone who approved it may no longer do so.")
    if action.decided_at and timezone.now() >= action.decided_at + timedelta(hours=shown.expiry_hours):
        return say("It did not start within {hours} hours of its approval.", hours=shown.expiry_hours)
    return ""


def _change_since_allowed(action: Action, now: Proposal, verdict: Verdict) -> str:
    """Why a call that the rules allowed must now ask, if it must. A write asks when its destination has changed."""
    if verdict.effect == Effect.ASK:
        return say("It was allowed at first, but now needs a person’s approval.")
    return "" if now.facts.kinds <= HARMLESS else _change_of_destination(action, now)


def _change_of_destination(action: Action, now: Proposal) -> str:
    shown = action.revision
    if shown.destination is None:  # it has none, or was stored before revisions named theirs
        is_same = not now.destination or not destinations.edited_since(now.destination, shown.created_at)
    else:
        is_same = now.destination is not None and now.destination.as_json() == shown.destination
    return "" if is_same else say("Its connection has been changed, so it may now go somewhere else.")


def _leads_elsewhere(original: Action, undo: Proposal) -> bool:
    """An id names another thing on another server, so no approval can send an undo there."""
    went_to = original.revision.destination
    return bool(went_to and undo.destination and undo.destination.digest != went_to["digest"])


def _denial(verdict: Verdict) -> str:
    if not verdict.rule:
        return verdict.why
    return say("{rule}: {why}", rule=verdict.rule_name, why=verdict.why)


def _note_new_grounds(task: LockedTask, step: Step, found: Clearance) -> None:
    """Adds a revision if the call still passes, but by another rule or as another kind of call.

    The first preview stays, since a tool that overwrites a file checks that against what the agent saw. A SQL
    write is held to its preview's count, so it takes the new one.
    """
    before, now, verdict = step.action.revision, found.proposal, found.verdict
    facts, earlier = (
        _without_figures(now.facts.as_json()),
        _without_figures(Facts.from_json(before.exact.facts).as_json()),
    )
    grounds = verdict.rule_name, facts, now.is_overruled, now.destination and now.destination.as_json()
    is_same = grounds == (before.rule_name, earlier, before.is_overruled, before.destination)
    if not is_same or now.inverse != before.promised_inverse or now.undoability.is_less_than(before.undoability):
        if now.preview != before.exact.preview and not now.facts.width:
            now = as_ruled(task, replace(now, preview=before.exact.preview))
        gate.allow_again(step.action, now, verdict)
        summary = say("{call} is still allowed. {why}", call=describe(step.action), why=verdict.why)
        record(task, Kind.ALLOWED, summary, step=step, rule=verdict.rule_name, why=verdict.why)


def _without_figures(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The facts, saying only whether there is a count. One that moves makes no other kind of call."""
    return {name: None if name in WIDTH_FACTS else value for name, value in facts.items()}


def _ask(task: LockedTask, step: Step, found: Clearance) -> str:
    action, verdict, change = step.action, found.verdict, found.why
    if action.is_asked:
        kind, summary = Kind.DRIFTED, say("{tool} waits for a person again. {change}", tool=action.tool, change=change)
    else:
        kind, summary = Kind.ASKED, say("{call} waits for a person. {why}", call=describe(action), why=change)
    gate.ask_again(action, found.proposal, verdict, change)
    grounds = {**journalled_args(action), **journalled_concerns(action), "rule": verdict.rule_name, "why": verdict.why}
    record(task, kind, summary, step=step, revision=action.revision.number, change=change, **grounds)
    return kind


def _deny(task: LockedTask, step: Step, found: Clearance) -> str:
    gate.deny(step.action, found.proposal, found.verdict, found.why)
    summary = say("{call} is now denied. {why}", call=describe(step.action), why=found.why)
    record(task, Kind.DENIED, summary, step=step, rule=found.verdict.rule_name, why=found.why)
    return Kind.DENIED


def _fail(task: LockedTask, step: Step, found: Clearance) -> str:
    gate.fail_unstarted(step.action, found.why)
    summary = say("{tool} can no longer be made. {problem}", tool=step.action.tool, problem=found.why)
    record(task, Kind.FAILED, summary, step=step, error=found.why)
    return Kind.FAILED
