"""Allowances: an approval of one call, extended to the same call or kind of command for the rest of its task."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Count, QuerySet
from django.utils.translation import gettext as _

from approvals import decisions, gate
from approvals.analysis import Call
from approvals.analysis.project import CURRENT_FOLDER
from approvals.arguments import changes
from approvals.concerns.concern import ConcernKind
from approvals.masking import masked
from approvals.models import Action, Effect, Risk
from approvals.phrases import say
from approvals.proposal import Proposal, preview_drift
from approvals.rules.rulebook import Verdict
from approvals.rules.suggestions import FIXED_FACTS
from approvals.scrutiny import Scrutiny
from taskagent.accounts.models import Account
from taskagent.tasks.engine.journal import Kind, record
from taskagent.tasks.models import Allowance, LockedTask, Step, Task
from taskagent.tools.builtin.ask_person import ASK_PERSON

VARY_IN_A_KIND = ("command", "description", "timeout")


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


def kind_to_allow(action: Action) -> str:
    """The kind of command that an allowance for it may cover, or "". A command with a credential has none."""
    revision = action.revision
    if not revision.facts.get("programs") or revision.args != revision.exact.args:
        return ""
    kind = _command_kind(gate.call_of(action))
    return kind if masked(kind) == kind else ""


def allow(task: LockedTask, step: Step, by: Account, varying: Sequence[str], *, by_kind: bool = False) -> None:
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
    kind = kind_to_allow(action) if by_kind else ""
    if by_kind and not kind:
        raise ValidationError(_("Only one plain command with names that may vary can be allowed by its kind."))
    covered = {"varying": list(varying), "command_kind": kind}
    allowance = Allowance.objects.update_or_create(step=step, defaults={"task": task, "by": by, **covered})[0]
    values = {"by": by, "tool": action.tool, "names": ", ".join(varying)}
    if kind:
        summary = verdict_by(allowance).why
    elif varying:
        summary = say("{by} allowed this call of {tool} for the rest of the task, with any {names}.", **values)
    else:
        summary = say("{by} allowed this call of {tool} for the rest of the task.", by=by, tool=action.tool)
    record(task, Kind.ALLOWED, summary, step=step, actor=by, **covered)


def allowances_of(task: Task) -> QuerySet[Allowance]:
    """For a listing, oldest first."""
    counted = task.allowances.annotate(uses=Count("passed"))  # type: ignore[no-redef]
    return counted.select_related("by", "step__action").prefetch_related("step__action__revisions").order_by("pk")


def verdict_by(allowance: Allowance) -> Verdict:
    by, kind = allowance.by, allowance.command_kind
    if kind:
        why = say("{by} allowed commands of the kind “{kind}” for the rest of the task.", by=by, kind=kind)
    else:
        why = say("{by} allowed this call for the rest of the task.", by=by)
    return Verdict(Effect.ALLOW, why, allowance=allowance.pk)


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
    kind, folder = allowance.command_kind, gate.call_of(allowance.step.action).annotations.get(CURRENT_FOLDER)
    varying = set(VARY_IN_A_KIND if kind else allowance.varying)
    return (
        (approved.rule, approved.terms()) == (verdict.rule, verdict.policy.terms())
        and (allowance.step.action.cwd, folder) == (proposal.call.cwd, proposal.call.annotations.get(CURRENT_FOLDER))
        and approved.destination == (proposal.destination and proposal.destination.as_json())
        and _fixed(approved.facts, kind) == _fixed(proposal.facts.as_json(), kind)
        and not proposal.undoability.is_less_than(approved.undoability)
        and set(changes(approved.args, proposal.call.args)) <= varying
        and set(changes(approved.judged_args, proposal.judged_call.args)) <= varying
        and all(proposal.files.get(name, sha256) == sha256 for name, sha256 in approved.files.items())
        and not (has_counted_rows and preview_drift(approved.preview, proposal.preview))
        and (not kind or kind == _command_kind(proposal.call))
        and (not groups or allowance.by.groups.filter(pk__in=groups).exists())
    )


def _fixed(facts: Mapping[str, Any], command_kind: str) -> list[Any]:
    """The facts that must stay the same. A kind of command says for itself which targets may vary."""
    return [facts[name] for name in FIXED_FACTS if not (command_kind and name == "targets")]


def _command_kind(call: Call) -> str:
    from approvals.analysis.shell.command_kind import command_kind  # loads tree-sitter

    return command_kind(call)
