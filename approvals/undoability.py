"""How much of a call can be undone."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.conf import settings

from approvals.analysis.facts import Extent, Facts, Kind
from approvals.phrases import say

__all__ = ["NOT_KEPT", "WHOLLY", "Extent", "Undoability", "except_for", "not_at_all", "promise_for"]

SENT = say("What it sends cannot be called back.")
NOT_KEPT = say("This installation keeps no records for an undo.")


@dataclass(frozen=True)
class Undoability:
    """Before a call, what its card promises. After it, what its record allows."""

    extent: Extent
    gaps: tuple[str, ...] = ()  # what would stay, and why: sentences from `say`, with no cell's value or moving figure

    def is_less_than(self, other: "Undoability") -> bool:
        """Whether an undo would leave something that the other does not tell of."""
        if self.extent == other.extent:
            return self.extent == Extent.PARTLY and not set(self.gaps) <= set(other.gaps)
        return list(Extent).index(self.extent) > list(Extent).index(other.extent)


WHOLLY = Undoability(Extent.WHOLLY)


def except_for(gaps: Iterable[str]) -> Undoability:
    """Wholly if there are no gaps, and otherwise partly."""
    distinct = tuple(dict.fromkeys(gaps))
    return Undoability(Extent.PARTLY, distinct) if distinct else WHOLLY


def not_at_all(*why: str) -> Undoability:
    return Undoability(Extent.NOT, why)


def promise_for(facts: Facts, claimed: Undoability | None) -> Undoability:
    """What a card may promise of a call with these facts, given what its tool says that it will record."""
    if facts.changes_nothing:
        return WHOLLY
    sent = [SENT] if Kind.SEND in facts.kinds else []
    if claimed is None or claimed.extent == Extent.NOT or facts.only_sends:
        return not_at_all(*dict.fromkeys([*(claimed.gaps if claimed and claimed.extent == Extent.NOT else ()), *sent]))
    if not settings.UNDO_DAYS:
        return not_at_all(NOT_KEPT)
    return except_for([*claimed.gaps, *sent]) if sent else claimed
