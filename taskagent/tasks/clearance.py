"""May this run now? The one answer, for our loop, an outside claim, the card and the audit log.

A verdict or an approval is about the moment at which it was given. So the whole question is asked again before a call
starts and before a vote counts: of the rules, the overrides, the voters, the destination and the data as they are then.
`may_run` only answers. `enforce` also makes the action, the journal and the audit log say what it found.
"""

from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum, auto

from django.utils import timezone
from django.utils.translation import gettext as _

from approvals import gate, previews, voting
from approvals.analysis import Kind as FactKind
from approvals.errors import Conflict
from approvals.models import Action, Effect
from approvals.models.action import HARMLESS
from approvals.proposal import Proposal
from approvals.rulebook import Verdict
from approvals.values import storable
from taskagent.tasks.deadlines import expire
from taskagent.tasks.journal import Kind, audit_step, describe, journalled_args, record
from taskagent.tasks.lifecycle import close
from taskagent.tasks.models import Allowance, Step, Task
from taskagent.tasks.phrases import for_reader, say
from taskagent.tasks.propose import as_last_listed, destination_now, look_again, propose_again
from taskagent.tasks.settle import give_up
from taskagent.tasks.stock_phrases import recognised
from taskagent.tasks.vault import conceal_call
from taskagent.tasks.verdict import as_ruled, verdict_on
from taskagent.tools import destinations
from taskagent.tools.ask_person import ASK_PERSON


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
        """For whoever tried to approve or to claim it."""
        words = {
            Answer.CHANGED: _("This call must be looked at again. %(why)s"),
            Answer.DENIED: _("A rule now denies this call. %(why)s"),
            Answer.IMPOSSIBLE: _("This call can no longer be made. %(why)s"),
            Answer.EXPIRED: _("This has expired."),
        }
        return Conflict(words[self.answer] % {"why": for_reader(self.why)})


def may_run(task: Task, step: Step, look: Proposal) -> Clearance:
    """`look` is the step's call as its tool sees it now. A pause or a window only puts a call off: see `start`."""
    action, now = step.action, as_ruled(task, look)
    verdict = verdict_on(task, now, repeats=action.repeats, skill_id=step.skill_id, is_asked=action.is_asked)
    if action.tool == ASK_PERSON.name:
        return Clearance(Answer.UNDECIDED, now, verdict)
    if step.caller_id and action.expires_at and action.expires_at <= timezone.now():
        return Clearance(Answer.EXPIRED, now, verdict)
    if now.problem:
        return Clearance(Answer.IMPOSSIBLE, now, verdict, now.problem)
    if verdict.effect == Effect.DENY:
        return Clearance(Answer.DENIED, now, verdict, _denial(verdict))
    if change := (_change_since_shown if action.is_asked else _change_since_allowed)(action, now, verdict):
        return Clearance(Answer.CHANGED, now, verdict, change)
    if action.status == Action.Status.UNKNOWN and not now.is_repeatable:
        return Clearance(Answer.CHANGED, now, verdict, say("It is no longer known to be safe to repeat."))
    return Clearance(Answer.UNDECIDED if action.status == Action.Status.PENDING else Answer.YES, now, verdict)


def look_at_waiting(step: Step) -> Clearance:
    """For a card or a vote. A tool can take seconds to look, so it is asked only if a setting has changed."""
    if step.task.is_outside:
        return may_run(step.task, step, look_again(step))
    found = may_run(step.task, step, replace(propose_again(step.action), destination=destination_now(step)))
    if found.answer == Answer.UNDECIDED and found.proposal.is_overruled == step.action.revision.is_overruled:
        return found
    return may_run(step.task, step, as_last_listed(step) or look_again(step))


def look_before_start(step: Step) -> Proposal:
    """For the worker. A server that has not come up yet lists no tools, and a call to it should be tried again."""
    look = look_again(step)
    return (as_last_listed(step) or look) if look.problem else look


def can_be_mended(step: Step, found: Clearance) -> bool:
    """Whether a call that may not run as it stands can still be edited, into one that the rules do not deny."""
    return found.answer == Answer.DENIED and not _change_of_destination(step.action, found.proposal)


def enforce(task: Task, step: Step, look: Proposal) -> Clearance:
    """For a locked task. It may enter the audit log, after which its transaction must lock nothing else."""
    found, was_asked = may_run(task, step, look), step.action.is_asked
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


def _change_since_shown(action: Action, now: Proposal, verdict: Verdict) -> str:
    shown = action.revision.exact
    if moved := _change_of_destination(action, now):
        return moved
    if shown.preview and (drift := previews.drift(shown.preview, storable(now.preview))):
        return recognised(drift)
    if now.facts.kinds - {FactKind.READ, *shown.facts["kinds"]}:
        return say("It is now known to do more than its card said.")
    if verdict.effect == Effect.ASK and verdict.policy.demands_more_than(shown):
        if not verdict.rule:
            return say("No rule covers it any more, so its terms are stricter.")
        return say("The rule “{rule}” now sets stricter terms for it.", rule=recognised(verdict.rule_name))
    if action.decided_at and voting.missing_votes(action):
        return say("Someone who approved it may no longer do so.")
    if action.decided_at and timezone.now() >= action.decided_at + timedelta(hours=shown.expiry_hours):
        return say("It did not start within {hours} hours of its approval.", hours=shown.expiry_hours)
    return ""


def _change_since_allowed(action: Action, now: Proposal, verdict: Verdict) -> str:
    """A write was worked out for the place that the agent had read, so no rule's pass moves with it to another."""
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


def _denial(verdict: Verdict) -> str:
    if not verdict.rule:
        return verdict.why
    return say("{rule}: {why}", rule=recognised(verdict.rule_name), why=recognised(verdict.why))


def _note_new_grounds(task: Task, step: Step, found: Clearance) -> None:
    """It still passes, but by another rule or as another kind of call. Its revision must say what it ran under.

    The first preview stays, since a tool that overwrites a file checks that against what the agent saw.
    """
    before, now, verdict = step.action.revision, found.proposal, found.verdict
    grounds = verdict.rule_name, now.facts.as_json(), now.is_overruled, now.destination and now.destination.as_json()
    if grounds != (before.rule_name, before.exact.facts, before.is_overruled, before.destination):
        gate.allow_afresh(step.action, conceal_call(task, replace(now, preview=before.exact.preview)), verdict)
        step.keep_wordings(verdict.why)
        summary = say("{call} is still allowed. {why}", call=describe(step.action), why=recognised(verdict.why))
        record(task, Kind.ALLOWED, summary, step=step, rule=verdict.rule_name, why=verdict.why)


def _ask(task: Task, step: Step, found: Clearance) -> str:
    action, verdict, change = step.action, found.verdict, found.why
    if action.is_asked:
        kind, summary = Kind.DRIFTED, say("{tool} waits for a person again. {change}", tool=action.tool, change=change)
    else:
        kind, summary = Kind.ASKED, say("{call} waits for a person. {why}", call=describe(action), why=change)
    gate.ask_afresh(action, found.proposal, verdict, change)
    step.keep_wordings(change, verdict.why)
    grounds = {**journalled_args(action), "rule": verdict.rule_name, "why": verdict.why}
    record(task, kind, summary, step=step, revision=action.revision.number, change=change, **grounds)
    return kind


def _deny(task: Task, step: Step, found: Clearance) -> str:
    gate.deny(step.action, found.proposal, found.verdict, found.why)
    step.keep_wordings(found.why, found.verdict.why)
    close(step)
    summary = say("{call} is now denied. {why}", call=describe(step.action), why=found.why)
    record(task, Kind.DENIED, summary, step=step, rule=found.verdict.rule_name, why=found.why)
    return Kind.DENIED


def _fail(task: Task, step: Step, found: Clearance) -> str:
    gate.refuse(step.action, found.why)
    close(step)
    summary = say("{tool} can no longer be made. {problem}", tool=step.action.tool, problem=found.why)
    record(task, Kind.FAILED, summary, step=step, error=found.why)
    return Kind.FAILED
