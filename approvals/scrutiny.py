"""A call's sources and concerns together, as rules see them."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

from approvals.concerns.concern import Concern
from approvals.models import Revision
from approvals.sources.source import Origin, Source


@dataclass(frozen=True)
class Scrutiny:
    sources: Sequence[Source] = ()
    concerns: Sequence[Concern] = ()

    @classmethod
    def of(cls, revision: Revision) -> Self:
        """What is stored on the revision. It is empty if they were not worked out."""
        sources, concerns = revision.sources or (), revision.concerns or ()
        return cls([Source.from_json(one) for one in sources], [Concern.from_json(one) for one in concerns])

    @property
    def prose_targets(self) -> list[Source]:
        """The targets that were seen only in the prose of a result, or may have been."""
        return [one for one in self.sources if one.is_target and (one.origin == Origin.TEXT or one.may_be_prose)]

    def variables(self, arguments: Iterable[str]) -> dict[str, Any]:
        """For a condition, given the names of the call's arguments."""
        by_argument: dict[str, list[Source]] = {name: [] for name in arguments}
        for source in self.sources:
            by_argument.get(argument_of(source, by_argument), []).append(source)
        origins = {
            "targets": _origins(one for one in self.sources if one.is_target),
            "args": {name: _origins(found) for name, found in by_argument.items()},
        }
        return {"sources": origins, "concerns": sorted({one.kind.value for one in self.concerns})}


def argument_of(source: Source, names: Container[str]) -> str:
    """Which of the call's arguments holds the value. A name can have dots of its own."""
    starts = accumulate(source.path.split("."), lambda start, part: f"{start}.{part}")
    return max((start for start in starts if start in names), key=len, default="")


def _origins(sources: Iterable[Source]) -> list[str]:
    found = {one.origin for one in sources}
    return [origin.value for origin in Origin if origin in found]
