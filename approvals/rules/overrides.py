"""Admins' overrides of what tools say of themselves."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction

from approvals import audit
from approvals.analysis import Call, Facts, Kind, analyse
from approvals.masking import concealed, passes_on_credential, with_credential
from approvals.models import Override
from approvals.proposal import Proposal, without_hints


def examine(call: Call, own: Facts | None = None, overrides: Iterable[Override] | None = None) -> tuple[Call, Facts]:
    """The call as far as it is trusted, and its facts. `own` is what a built-in tool found out for itself."""
    matching = _matching(call.tool, Override.objects.all() if overrides is None else overrides)
    call = without_hints(call) if matching else call
    facts = own or analyse(call)
    classes = [one.treatment for one in matching if one.treatment != Override.Treatment.DISTRUST]
    if classes:
        facts = replace(facts, kinds=frozenset({Kind(classes[-1])}), unrecognised=frozenset())
    if own is None and passes_on_credential(call.args, concealed(dict(call.args), may_run=True)[0]):
        facts = with_credential(facts)
    return call, facts


def with_overrides(proposal: Proposal, overrides: Iterable[Override]) -> Proposal:
    """The proposal, with the facts that these overrides give it."""
    matching = _matching(proposal.call.tool, overrides)
    if not matching:
        return proposal
    facts = examine(proposal.judged_call, None if proposal.is_analysed else proposal.facts, matching)[1]
    return replace(proposal, facts=replace(facts, recorded=proposal.facts.recorded), is_overruled=True)


@transaction.atomic
def set_override(tool: str, treatment: str, by: AbstractBaseUser) -> None:
    Override(tool=tool, treatment=treatment).clean_fields()
    Override.objects.update_or_create(tool=tool, defaults={"treatment": treatment})
    audit.append(by, "override.set", tool, treatment=treatment)


@transaction.atomic
def remove_override(tool: str, by: AbstractBaseUser) -> None:
    if Override.objects.filter(tool=tool).delete()[0]:
        audit.append(by, "override.removed", tool)


def _matching(tool: str, overrides: Iterable[Override]) -> list[Override]:
    """The overrides for a tool. The one that wins comes last: the longest pattern, and then the graver treatment."""
    matching = (one for one in overrides if fnmatchcase(tool, one.tool))
    return sorted(matching, key=lambda one: (len(one.tool), Override.Treatment.values.index(one.treatment)))
