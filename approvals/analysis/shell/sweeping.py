"""Tells destroying the whole of something from deleting a part of it."""

from approvals.analysis.facts import CHANGES, NOTHING, SWEEPING, Facts, Flag, Kind
from approvals.analysis.shell.arguments import Arguments
from approvals.analysis.shell.effects import target_words
from approvals.analysis.shell.trail import Trail
from approvals.analysis.tables import pattern


def sweeping_facts(found: Arguments, facts: Facts, trail: Trail) -> Facts:
    if "read" in found.effects or not facts.kinds & CHANGES:
        return NOTHING
    declared = Flag.SWEEPING in found.effects or pattern("sweeping", "commands").fullmatch(found.name)
    destroys = Kind.DELETE in facts.kinds or found.program.kind is Kind.WRITE  # not `find / -exec chmod`
    return SWEEPING if declared or (destroys and _targets_a_whole(found, trail)) else NOTHING


def _targets_a_whole(found: Arguments, trail: Trail) -> bool:
    if not found.program.sweeps or "narrow" in found.effects:
        return False
    words = [*target_words(found), *found.given(found.program.needs)]
    names = (name for word in words for name in (word.text, *trail.paths(word)))
    return any(map(pattern("sweeping", found.program.sweeps).fullmatch, names))
