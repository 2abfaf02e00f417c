"""A skill in the making: steps whose arguments each have their rival explanations."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from memory.compiler.guesses import Guess, best
from memory.compiler.mentions import Mention
from memory.compiler.runs import Run
from memory.compiler.shapes import Path
from memory.compiler.terms import Term

ROWS: Path = ()  # among a step's holes, the list that it loops over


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
