"""From a goal to a trigger: which of its words vary, and which sentences make no difference."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

from literals.json_values import leaves
from memory.compiler.mentions import ALONE, Mention
from memory.compiler.program import Program
from memory.compiler.runs import Run
from memory.skills.triggers import (
    MAX_GOAL,
    OBJECT,
    PATTERNS,
    QUOTED,
    SLOT,
    Trigger,
    aside_regex,
    cores,
    folded,
    joined,
    sentences,
)

MAX_ASIDES = 10
CONDITIONAL = re.compile(
    r"\b(?:if|unless|whether|otherwise|in case|provided that|(?:as|so) long as|assuming)\b|如果|否则|除非"
    r"|(?<=[\w,] )(?:when|once) (?:it|they|there)\b|^(?:make sure|ensure)(?: \S+){1,5} (?:has|have|is|are|exists)\b",
    re.IGNORECASE,
)
_PARTICULARS = {kind: ALONE.format(PATTERNS[kind]) for kind in ("email", "date", "number", "code")} | {
    "name": rf"(?<=[a-z] ){PATTERNS['name']}",
    "labels": rf"(?<=\w ){PATTERNS['label']}(?:, {PATTERNS['label']})+$",
}
PARTICULAR = re.compile("|".join(f"(?P<{kind}>{pattern})" for kind, pattern in _PARTICULARS.items()), re.IGNORECASE)


def is_conditional(goal: str) -> bool:
    return bool(CONDITIONAL.search(re.sub(rf"(?<!\w)(?:{QUOTED})|{OBJECT}", "", goal)))


def ids_in_request(program: Program, needed: Collection[str]) -> set[str]:
    """The ids in the sentences of the request, whether or not a call used them."""
    ends = list(accumulate(map(len, sentences(program.request))))
    places = {mention.name: bisect_right(ends, mention.start) for mention in program.mentions}
    asking = {place for name, place in places.items() if name in needed}
    return {one.name for one in program.mentions if one.parameter.type == "code" and places[one.name] in asking}


@dataclass(frozen=True)
class Wording:
    pieces: tuple[str, ...]  # the trigger's sentences
    slots: tuple[Mention, ...]
    asides: tuple[str, ...] = ()

    @classmethod
    def of(cls, program: Program, names: Collection[str]) -> "Wording":
        """The program's request, with a slot for each of these mentions."""
        slots = tuple(mention for mention in program.mentions if mention.name in names)
        template = program.request
        for mention in reversed(slots):
            template = f"{template[: mention.start]}{{{mention.name}}}{template[mention.end :]}"
        return cls(sentences(template), slots)

    @cached_property
    def trigger(self) -> Trigger:
        """The compiled trigger. Raises ValueError if these words cannot be one."""
        return Trigger(joined(self.pieces), {mention.name: mention.parameter for mention in self.slots})

    @property
    def skeleton(self) -> str:
        """Its words, without the sentences that may yet turn out to be asides."""
        has_slots = bool(self.slots)
        own = (one for one in self.pieces if not has_slots or SLOT.search(one) or not PARTICULAR.search(joined((one,))))
        return " ".join(re.findall(r"\{\}|\w+", SLOT.sub("{}", folded("".join(own)).lower())))

    def parameters(self, run: Run) -> dict[str, Any] | None:
        """What the run's goal gives, if it is worded in this way."""
        for request in cores(sentences(run.goal), self.asides) if len(run.goal) <= MAX_GOAL else ():
            if (given := self.trigger.read(request)) is not None:
                try:
                    return {one.name: one.parameter.check(given[one.name], run.now.date()) for one in self.slots}
                except ValueError:
                    return None
        return None

    def core(self) -> "Wording":
        """Its sentences from the first with a slot to the last."""
        with_slots = [at for at, piece in enumerate(self.pieces) if SLOT.search(piece)] or [0, len(self.pieces)]
        return Wording(self.pieces[with_slots[0] : with_slots[-1] + 1], self.slots)

    def with_asides(self, runs: Iterable[Run]) -> "Wording":
        """Sets aside each sentence that runs which did the same have had with different particulars."""
        wordings: defaultdict[str, set[str]] = defaultdict(set)
        core = self.core()
        for run in runs:
            written = {str(value).lower() for step in run.writes for _, value in leaves(step.args)}
            for piece in core._around(sentences(run.goal)):  # noqa: SLF001
                if not any(found[0].lower() in written for found in PARTICULAR.finditer(piece)):
                    wordings[PARTICULAR.sub(lambda found: f"{{{found.lastgroup}}}", piece)].add(piece)
        asides = [shape for shape, seen in wordings.items() if len(seen) > 1 and _can_be_aside(shape)][:MAX_ASIDES]
        is_aside = [
            any(aside_regex(one).fullmatch(folded(joined((piece,)))) for one in asides) for piece in self.pieces
        ]
        kept = [at for at, piece in enumerate(self.pieces) if SLOT.search(piece) or not is_aside[at]]
        return Wording(self.pieces[kept[0] : kept[-1] + 1], self.slots, tuple(sorted(asides))) if kept else self

    def _around(self, pieces: tuple[str, ...]) -> list[str]:
        """The other sentences of a goal that has these."""
        for start in range(len(pieces)):
            for end, request in reversed(list(enumerate(accumulate(pieces[start:]), start + 1))):
                if self.trigger.read(joined((request,))) is not None:
                    return [folded(joined((piece,))) for piece in pieces[:start] + pieces[end:]]
        return []


def _can_be_aside(shape: str) -> bool:
    is_own = re.search(r"\w", SLOT.sub("", shape)) and "{" not in SLOT.sub("", shape)
    return bool(is_own) and len(shape) < 200 and not is_conditional(shape)
