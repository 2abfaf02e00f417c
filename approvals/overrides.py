"""Applies admins' overrides to what is known about a call."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from approvals.analysis import Call, Facts, Kind, analyse
from approvals.analysis.coding.project import LINKS
from approvals.models import Override


def examine(call: Call, own: Facts | None = None, overrides: Iterable[Override] | None = None) -> tuple[Call, Facts]:
    """The call as far as it is trusted, and its facts. `own` is what a built-in tool found out for itself."""
    every = Override.objects.all() if overrides is None else overrides
    matching = sorted((one for one in every if fnmatchcase(call.tool, one.tool)), key=lambda one: len(one.tool))
    if matching:  # a tool that has to be overruled is not believed to be idempotent either
        links = {name: value for name, value in call.annotations.items() if name == LINKS}  # they only add caution
        call = replace(call, annotations=links)
    facts = own or analyse(call)
    classes = [one.treatment for one in matching if one.treatment != Override.Treatment.DISTRUST]
    if not classes:
        return call, facts
    return call, replace(facts, kinds=frozenset({Kind(classes[-1])}), unrecognised=frozenset())
