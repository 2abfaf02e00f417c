"""The three ways in which a call can come out."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Answered:
    """The tool said what happened."""

    result: Any = None
    error: str = ""


@dataclass(frozen=True)
class NotMade:
    """Nothing happened, and it may work later."""

    error: str
    retry_after: float | None = None


@dataclass(frozen=True)
class Lost:
    """The call was made, and nobody knows what came of it."""

    error: str


Outcome = Answered | NotMade | Lost
