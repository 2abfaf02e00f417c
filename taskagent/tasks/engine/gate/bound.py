"""How many rows a SQL write that has started may change, and what becomes of one that went past that."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from django.db import Error

from approvals import gate
from approvals.models import Effect, Revision
from approvals.phrases import say, sentences
from approvals.proposal import Preview, Proposal
from approvals.rules.rulebook import Rulebook, Verdict
from approvals.scrutiny import Scrutiny
from approvals.width import Counts, counts_in, outgrown, raised_to, with_counts
from taskagent.tasks.engine.gate.allowances import allowance_for
from taskagent.tasks.engine.gate.propose import counted_at_least, counts_alike, look_again, propose_again, with_preview
from taskagent.tasks.engine.gate.verdict import as_ruled, context_of, verdict_on
from taskagent.tasks.engine.journal import Kind, audit_step, describe, journalled_args, journalled_concerns, record
from taskagent.tasks.engine.undo.state import restores
from taskagent.tasks.models import Allowance, LockedTask, Step, Task


@dataclass(frozen=True)
class Bound:
    """Judges a write's true counts. Its tool asks from inside its transaction, so no query is made then."""

    proposal: Proposal
    rulebook: Rulebook
    context: dict[str, str]
    approved: Revision | None  # what a person saw: this call, or the one behind its allowance. None if a rule let it by

    @classmethod
    def of(cls, task: Task, step: Step) -> Self | None:
        """None unless it is a write with a count."""
        revision = step.action.revision
        if not counts_in(revision.preview):
            return None
        kept = Scrutiny.of(revision)
        proposal = replace(propose_again(step.action), sources=kept.sources, concerns=kept.concerns)
        bound = cls(replace(proposal, is_overruled=revision.is_overruled), task.config.rulebook, context_of(task), None)
        if step.action.is_asked:
            return replace(bound, approved=revision)
        if revision.rule_name:
            return bound
        allowance = allowance_for(task, proposal, bound.verdict(proposal.preview))
        return replace(bound, approved=allowance.step.action.revision if allowance else revision)

    def permits(self, found: Counts) -> bool:
        """A rule's word holds for any count that the rule allows. A person's holds for a tenth more than they saw."""
        preview = self.proposal.preview or {}
        if self.approved is None:
            return self.verdict(with_counts(preview, found)).effect == Effect.ALLOW
        verdict = self.verdict(raised_to(preview, found))
        is_stricter = verdict.effect == Effect.ASK and verdict.policy.demands_more_than(self.approved)
        return not (outgrown(self.approved.preview, found) or is_stricter or verdict.effect == Effect.DENY)

    def verdict(self, preview: Preview | None) -> Verdict:
        return gate.classify(self.rulebook, with_preview(self.proposal, preview), self.context)


def look_after_rollback(step: Step, found: Counts) -> Proposal:
    """The call as it is now, with the database's figures wherever its preview counts fewer. No lock is held.

    An approval of it covers those figures, so a write that the preview always counts too low can still run.
    """
    look = stored = propose_again(step.action)
    with suppress(Error):  # our own database may be away, and the rollback must still be told
        look = replace(look_again(step), breach=None)  # it goes back to people, and its card says if it must fail
    if restores(step.action):
        return look
    return counted_at_least(look if counts_alike(look, step.action.revision) else stored, found)


def return_to_gate(task: LockedTask, step: Step, look: Proposal, why: str) -> None:
    """Puts a write that was rolled back before people, unless a rule denies so many rows. It ends in the audit log."""
    action, was_asked = step.action, step.action.is_asked
    now = as_ruled(task, look)
    verdict = verdict_on(task, now, repeats=action.repeats, skill_id=step.skill_id, undoes=action.undoes, is_asked=True)
    Allowance.objects.filter(step=step).delete()  # it was given for the call as it was shown
    gate.roll_back(action)
    grounds: dict[str, Any] = {"rule": verdict.rule_name, "why": verdict.why, "change": why}
    if verdict.effect == Effect.DENY:
        denial = sentences(why, say("{rule}: {why}", rule=verdict.rule_name, why=verdict.why))
        gate.deny(action, now, verdict, denial)
        summary = say("{call} is now denied. {why}", call=describe(action), why=denial)
        record(task, Kind.DENIED, summary, step=step, **grounds)
    else:
        gate.ask_again(action, now, verdict, why)
        if was_asked:
            kind, summary = Kind.DRIFTED, say("{tool} waits for a person again. {change}", tool=action.tool, change=why)
        else:
            kind, summary = Kind.ASKED, say("{call} waits for a person. {why}", call=describe(action), why=why)
        about = journalled_args(action) | journalled_concerns(action)
        record(task, kind, summary, step=step, revision=action.revision.number, **about, **grounds)
    audit_step(None, Kind.DRIFTED if restores(action) else "overran", step, why=why)
