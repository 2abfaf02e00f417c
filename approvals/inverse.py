"""The call that reverses a call of someone else's tool, and who would run it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Inverse:
    """How a tool's calls are undone, as an admin or an outside agent declared it."""

    tool: str
    args: Mapping[str, Any]  # templates, as in a skill, over the first call's `args` and `result`
    leaves: str = ""  # what it does not reverse, in its author's words
    # An outside agent's own declaration also describes the inverse tool, since we have no listing of that.
    is_agents: bool = False
    description: str = ""
    schema: Mapping[str, Any] | None = None
    undo: "Inverse | None" = None  # of the inverse call in turn

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self | None:
        return cls(**{**stored, "undo": cls.from_json(stored["undo"])}) if stored else None


@dataclass(frozen=True)
class UndoOffer:
    """The word of whoever runs a call, an MCP server or an outside agent, that it can be given the inverse call too."""

    runner: str = ""  # an outside agent's name for the part of itself that will come for the undo
    declared: Inverse | None = None  # by that agent
    lacks: str = ""  # the tool that an admin's declaration names, if it has none of that name

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self | None:
        return cls(**{**stored, "declared": Inverse.from_json(stored["declared"])}) if stored else None
