"""Admins' overrides of what tools say of themselves."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from django.contrib.auth.base_user import AbstractBaseUser
from django.db import transaction

from approvals import audit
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


@transaction.atomic
def set_override(tool: str, treatment: str, by: AbstractBaseUser) -> None:
    Override(tool=tool, treatment=treatment).clean_fields()
    Override.objects.update_or_create(tool=tool, defaults={"treatment": treatment})
    audit.append(by, "override.set", tool, treatment=treatment)


@transaction.atomic
def remove_override(tool: str, by: AbstractBaseUser) -> None:
    if Override.objects.filter(tool=tool).delete()[0]:
        audit.append(by, "override.removed", tool)
