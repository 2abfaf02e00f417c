"""How much of a call can be undone."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Extent(StrEnum):
    WHOLLY = "wholly"
    PARTLY = "partly"
    NOT = "not"


@dataclass(frozen=True)
class Undoability:
    """Before a call, what its card promises. After it, what its record allows."""

    extent: Extent
    gaps: tuple[str, ...] = ()  # what would stay, and why: sentences from `say`, with no cell's value or moving figure


WHOLLY = Undoability(Extent.WHOLLY)


def except_for(gaps: Iterable[str]) -> Undoability:
    """Wholly if there are no gaps, and otherwise partly."""
    distinct = tuple(dict.fromkeys(gaps))
    return Undoability(Extent.PARTLY, distinct) if distinct else WHOLLY


def not_at_all(*why: str) -> Undoability:
    return Undoability(Extent.NOT, why)
