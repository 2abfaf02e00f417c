"""A skill in the making: steps whose arguments each have rival explanations, and what those may draw on."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from literals.json_values import Path, leaves
from memory.compiler.lexicon import Lexicon
from memory.compiler.mentions import Mention
from memory.compiler.runs import Run, Step
from memory.compiler.terms import Guess, NoValue, Term, Values, best, name

ROWS: Path = ()  # among a step's holes, the list that it loops over
MAX_VALUES = 500  # of the results, that are looked for in a text
TODAY, NOW, ITEM, INDEX = name("today"), name("now"), name("item"), name("index")


@dataclass
class Line:
    id: str
    tool: str
    is_read: bool
    holes: dict[Path, list[Guess]]
    preferred: tuple[str, ...] = ()
    tolerate: str = ""
    repairs: str = ""  # the step after whose failure this one runs
    when: list[Term] = field(default_factory=list)
    guards: list[Term] = field(default_factory=list)

    def terms(self) -> Iterator[Term]:
        yield from (guess.term for guesses in self.holes.values() for guess in best(guesses))
        yield from (*self.when, *self.guards)

    @property
    def names(self) -> set[str]:
        return {name for term in self.terms() for name in term.names}


@dataclass
class Program:
    seed: Run
    request: str
    mentions: list[Mention]
    lines: list[Line]
    answer: list[Guess] = field(default_factory=list)

    @property
    def writes(self) -> list[Line]:
        return [line for line in self.lines if not line.is_read]

    def needed(self) -> set[str]:
        """The steps and parameters that its writes and its answer rest on."""
        names = {line.id for line in self.writes} | {name for guess in best(self.answer) for name in guess.term.names}
        for line in reversed(self.lines):
            names |= line.names if line.id in names else set()
        return names

    def copy(self) -> "Program":
        return replace(self, lines=[replace(line, holes=dict(line.holes), guards=[]) for line in self.lines])


@dataclass(frozen=True)
class Source:
    """An earlier step's result."""

    id: str
    step: Step
    needs: frozenset[str]  # the parameters and steps behind its arguments
    is_per_item: bool = False  # of a loop: `step` is then its first call

    @property
    def term(self) -> Term:
        return name(self.id)["result"][INDEX] if self.is_per_item else name(self.id)["result"]


@dataclass
class Scene:
    """All that was known at one point of a run, and so may explain what came next."""

    request: str
    mentions: list[Mention]
    values: Values
    lexicon: Lexicon
    sources: list[Source] = field(default_factory=list)

    def stated(self, *types: str) -> list[tuple[Term, Any]]:
        """The goal's mentions of these types, or of any, with their values."""
        types += ("duration",) * ("number" in types)
        chosen = (one for one in self.mentions if not types or one.parameter.type in types)
        return [(one.term, self.values.of(one.term)) for one in chosen]

    def found(self) -> list[tuple[str, Any]]:
        """The values in the results so far, the latest first, each with its field."""
        results = [self.values.named.get("item"), *(source.step.result for source in reversed(self.sources))]
        return list(islice(leaves(results), MAX_VALUES))

    def value(self, term: Term) -> Any:
        """The term's value, or None if it has none."""
        try:
            return self.values.of(term)
        except NoValue:
            return None

    def says(self, words: str) -> bool:
        """Whether the goal has these words, outside what it quotes."""
        unquoted = self.request
        for mention in reversed(self.mentions):
            if mention.parameter.type in ("quoted", "object"):
                unquoted = unquoted[: mention.start] + unquoted[mention.end :]
        return bool(re.search(words, unquoted, re.IGNORECASE))


def start_of(run: Run, parameters: Mapping[str, Any]) -> Values:
    return Values({"now": run.now, "today": run.now.date().isoformat(), **parameters})
