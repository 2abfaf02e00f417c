"""The name that a person types to approve a call of critical risk."""

from collections.abc import Mapping
from typing import Any

from approvals import gate
from approvals.masking import masked
from approvals.models import Action, Risk
from approvals.proposal import Proposal
from taskagent.pages.unseen import spelled_out
from taskagent.tasks.models import Step
from taskagent.tasks.verdict import as_ruled, context_of

MAX_TYPED = 80


def name_to_type(action: Action) -> str:
    """Nothing, below critical risk."""
    return _name(action.tool, action.revision.facts) if action.revision.risk == Risk.CRITICAL else ""


def name_to_type_after(step: Step, edit: Proposal) -> str:
    """An edit is also its author's vote, and may turn a mild call into a critical one."""
    edit = as_ruled(step.task, edit)
    is_critical = gate.classify(edit, context_of(step.task)).policy.risk == Risk.CRITICAL
    return _name(step.action.tool, edit.facts.as_json()) if is_critical else ""


def _name(tool: str, facts: Mapping[str, Any]) -> str:
    """Every target, so that a harmless one cannot stand for the rest. If they are too many to type, their number."""
    targets = " ".join(facts["targets"]).strip()
    if len(targets) > MAX_TYPED or masked(targets) != targets:
        targets = f"{len(facts['targets'])} targets" if facts["targets"][1:] else ""
    return " ".join(spelled_out(targets or tool).split())
