"""Allowances: a person's approval of one call, extended to the same call for the rest of its task."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from approvals import decisions
from approvals.arguments import changes
from approvals.concerns.concern import ConcernKind
from approvals.models import Action, Risk
from approvals.phrases import say
from approvals.proposal import Proposal, preview_drift
from approvals.rules.rulebook import Verdict
from approvals.rules.suggestions import FIXED_FACTS
from approvals.scrutiny import Scrutiny
from taskagent.accounts.models import Account
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.models import Allowance, LockedTask, Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON


def can_be_allowed(action: Action) -> bool:
    revision = action.revision
    is_routine = revision.quorum == 1 and revision.risk in (Risk.LOW, Risk.MEDIUM) and not revision.hold_seconds
    return is_routine and not (_has_concern(action) or action.undoes_id) and action.tool != ASK_PERSON.name


def may_vary(action: Action) -> list[str]:
    """The arguments that an allowance may let vary.

    For a command or a statement there are none, since its facts do not tell `fmt` from `apply`, or one row from all.
    """
    facts = action.revision.facts
    return [] if facts["programs"] or facts["tables"] or facts["flags"] else list(action.revision.args)


def allow(task: LockedTask, step: Step, by: Account, varying: Sequence[str]) -> None:
    action = step.action
    if action.undoes_id:
        raise ValidationError(_("An undo always asks, so none can be allowed ahead."))
    if _has_concern(action):
        raise ValidationError(_("A call with a concern cannot be allowed for the rest of the task."))
    if action.revision.hold_seconds:
        raise ValidationError(_("Its rule holds each call after approval, so none can be allowed ahead."))
    if not can_be_allowed(action) or action.status != Action.Status.APPROVED:
        raise ValidationError(_("Only a call of low or medium risk that you alone can approve can be allowed ahead."))
    if unknown := sorted(set(varying).difference(may_vary(action))):
        raise ValidationError(_("The call has no argument named %(name)s that may vary.") % {"name": unknown[0]})
    Allowance.objects.update_or_create(step=step, defaults={"task": task, "by": by, "varying": list(varying)})
    values = {"by": by, "tool": action.tool, "names": ", ".join(varying)}
    if varying:
        summary = say("{by} allowed this call of {tool} for the rest of the task, with any {names}.", **values)
    else:
        summary = say("{by} allowed this call of {tool} for the rest of the task.", by=by, tool=action.tool)
    record(task, Kind.ALLOWED, summary, step=step, actor=by, varying=list(varying))


def end_allowances(task: Task, tool: str) -> None:
    """Ends the task's allowances for a tool. After a rejection, every call of it asks again."""
    task.allowances.filter(step__action__tool=tool).delete()


def allowance_for(task: Task, proposal: Proposal, verdict: Verdict) -> Allowance | None:
    allowances = task.allowances.filter(step__action__tool=proposal.call.tool, by__is_active=True)
    found = next((one for one in allowances.select_related("step__action") if _covers(one, proposal, verdict)), None)
    return found if found and not _is_doubted(proposal, found) else None


def _has_concern(action: Action) -> bool:
    """A call that asks as a possible retry is always a repeat, and allowing it says that repeats are meant."""
    return bool(set(action.revision.concern_kinds) - ({ConcernKind.REPEAT} if action.repeats_id else set()))


def _is_doubted(proposal: Proposal, allowance: Allowance) -> bool:
    """Whether it has a concern, or a target from prose other than those that were approved."""
    if not (scrutiny := proposal.scrutiny):
        return True
    approved = {one.value for one in Scrutiny.of(allowance.step.action.revision).sources if one.is_target}
    return bool(scrutiny.concerns) or any(one.value not in approved for one in scrutiny.prose_targets)


def _covers(allowance: Allowance, proposal: Proposal, verdict: Verdict) -> bool:
    approved, groups = allowance.step.action.revision.exact, decisions.deciding_groups(allowance.step.action)
    has_counted_rows = bool(approved.preview and approved.preview.get("kind") == "sql")
    return (
        (approved.rule, approved.terms()) == (verdict.rule, verdict.policy.terms())
        and allowance.step.action.cwd == proposal.call.cwd
        and approved.destination == (proposal.destination and proposal.destination.as_json())
        and _fixed(approved.facts) == _fixed(proposal.facts.as_json())
        and not proposal.undoability.is_less_than(approved.undoability)
        and set(changes(approved.args, proposal.call.args)) <= set(allowance.varying)
        and set(changes(approved.judged_args, proposal.judged_call.args)) <= set(allowance.varying)
        and all(proposal.files.get(name, sha256) == sha256 for name, sha256 in approved.files.items())
        and not (has_counted_rows and preview_drift(approved.preview, proposal.preview))
        and (not groups or allowance.by.groups.filter(pk__in=groups).exists())
    )


def _fixed(facts: Mapping[str, Any]) -> list[Any]:
    return [facts[name] for name in FIXED_FACTS]
