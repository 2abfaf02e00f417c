"""Triggers match the whole of a goal, so "do not send the report" never fires "send the report"."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from memory.skills.parameters import PATTERNS, SEPARATOR, Parameter
from memory.skills.sentences import folded, joined, sentences
from memory.skills.slots import SLOT, as_regex

MAX_GOAL = 2000
MAX_TEXT_SLOTS = 4  # each multiplies the ways to split a goal
ASIDE_SLOTS = {name: PATTERNS[name] for name in ("email", "date", "number", "code", "name", "label")} | {
    "labels": rf"{PATTERNS['label']}(?:(?:{SEPARATOR}){PATTERNS['label']}){{0,20}}"
}


class Trigger:
    def __init__(self, pattern: str, parameters: Mapping[str, Parameter]) -> None:
        """Raises ValueError for a pattern that cannot work."""
        self.pattern = folded(joined(sentences(pattern)))
        self.slots: list[str] = SLOT.findall(self.pattern)
        self._parameters = parameters
        self._validate()

    def read(self, request: str) -> dict[str, Any] | None:
        """The parameters that some joined sentences give, or None if they ask for something else."""
        found = self._regex.fullmatch(folded(request))
        if found is None:
            return None
        try:
            return {name: self._parameters[name].read(request[slice(*found.span(name))]) for name in self.slots}
        except ValueError:
            return None

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        regex = as_regex(self.pattern, lambda name: f"(?P<{name}>{self._parameters[name].pattern})")
        return re.compile(regex, re.IGNORECASE)

    def _validate(self) -> None:
        for name in self.slots:
            if name not in self._parameters:
                raise ValueError(f"{{{name}}} is not among the parameters.")
            if self.slots.count(name) > 1:
                raise ValueError(f"{{{name}}} can appear only once.")
        if not re.search(r"\w", SLOT.sub("", self.pattern)):
            raise ValueError("a trigger needs some words of its own.")
        if "}{" in self.pattern:
            raise ValueError("two slots need something between them.")
        open_ended = [self._parameters[name] for name in self.slots if not self._parameters[name].choices]
        if sum(parameter.type == "text" for parameter in open_ended) > MAX_TEXT_SLOTS:
            raise ValueError(f"a trigger can have at most {MAX_TEXT_SLOTS} slots of the type text.")


@lru_cache(maxsize=1024)
def aside_regex(aside: str) -> re.Pattern[str]:
    """An aside's slots are named after their types. Raises ValueError for another name."""
    if unknown := set(SLOT.findall(aside)).difference(ASIDE_SLOTS):
        raise ValueError(f"an aside has no slot {{{min(unknown)}}}. Its slots are: {', '.join(ASIDE_SLOTS)}.")
    return re.compile(as_regex(joined(sentences(aside)), lambda name: f"(?>{ASIDE_SLOTS[name]})"), re.IGNORECASE)


def cores(pieces: tuple[str, ...], asides: Sequence[str]) -> list[str]:
    """What is asked in these sentences, with any number of the asides at either end left out."""

    def count(order: Sequence[str]) -> int:
        others = (not any(aside_regex(one).fullmatch(folded(joined((piece,)))) for one in asides) for piece in order)
        return next((at for at, is_other in enumerate(others) if is_other), len(order))

    before, after = (count(pieces), count(pieces[::-1])) if asides else (0, 0)
    ends = range(len(pieces), len(pieces) - after - 1, -1)
    return [joined(pieces[start:end]) for start in range(before + 1) for end in ends if start < end]


def left_to_slots(given: Mapping[str, Any]) -> int:
    """How much of a goal a trigger did not spell out. Of two readings, the one that leaves less is meant."""
    return sum(len(str(value)) for value in given.values())
