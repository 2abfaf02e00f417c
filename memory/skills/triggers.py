"""Triggers match the whole of a goal, so "do not send the report" never fires "send the report"."""

import re
import unicodedata
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from memory.skills.parameters import Parameter

MAX_GOAL = 2000
MAX_TEXT_SLOTS = 4  # each multiplies the ways to split a goal
SLOT = re.compile(r"\{ ?(\w+) ?\}")
TOKEN = re.compile(r"( ?)(\{ ?\w+ ?\}|[A-Za-z0-9]+|\S)")


class Trigger:
    def __init__(self, pattern: str, parameters: Mapping[str, Parameter]) -> None:
        """Raises ValueError for a pattern that cannot work."""
        pattern = _tidy(pattern)
        self.slots: list[str] = SLOT.findall(pattern)
        self._parameters = parameters
        self._validate(pattern)
        tokens = pairwise([("", ""), *TOKEN.findall(pattern)])
        parts = (_gap(previous, space, token) + self._expression(token) for (_, previous), (space, token) in tokens)
        self._regex = re.compile("".join(parts), re.IGNORECASE)

    def match(self, goal: str) -> dict[str, Any] | None:
        """The parameters that the goal gives, or None if it is another goal."""
        found = self._regex.fullmatch(_tidy(goal)) if len(goal) <= MAX_GOAL else None
        if found is None:
            return None
        try:
            return {name: self._parameters[name].read(span) for name, span in found.groupdict().items()}
        except ValueError:
            return None

    def _expression(self, token: str) -> str:
        slot = SLOT.fullmatch(token)
        return f"(?P<{slot[1]}>{self._parameters[slot[1]].pattern})" if slot else re.escape(token)

    def _validate(self, pattern: str) -> None:
        for name in self.slots:
            if name not in self._parameters:
                raise ValueError(f"{{{name}}} is not among the parameters.")
            if self.slots.count(name) > 1:
                raise ValueError(f"{{{name}}} can appear only once.")
        if not re.search(r"\w", SLOT.sub("", pattern)):
            raise ValueError("a trigger needs some words of its own.")
        if "}{" in pattern:
            raise ValueError("two slots need something between them.")
        open_ended = [self._parameters[name] for name in self.slots if not self._parameters[name].choices]
        if sum(parameter.type == "text" for parameter in open_ended) > MAX_TEXT_SLOTS:
            raise ValueError(f"a trigger can have at most {MAX_TEXT_SLOTS} slots of the type text.")


def left_to_slots(given: Mapping[str, Any]) -> int:
    """How much of a goal a trigger did not spell out. Of two readings, the one that leaves less is meant."""
    return sum(len(str(value)) for value in given.values())


def _tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).split()).rstrip(" .!?,;:。")


def _gap(previous: str, space: str, token: str) -> str:
    """Words that the trigger keeps apart stay apart. Around punctuation and Chinese, a space is optional."""
    both_words = all(re.match(r"[A-Za-z0-9{]", one) for one in (previous, token))
    return " " if space and both_words else " ?"
