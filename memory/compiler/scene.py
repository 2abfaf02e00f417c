"""All that was known at one point of a run, and so may explain what came next."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from memory.compiler.lexicon import Lexicon
from memory.compiler.mentions import Mention
from memory.compiler.runs import Run, Step
from memory.compiler.shapes import leaves
from memory.compiler.terms import NoValue, Term, Values, name

MAX_VALUES = 500  # of the results, that are looked for in a text
TODAY, NOW, ITEM, INDEX = name("today"), name("now"), name("item"), name("index")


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
        """None if it has none."""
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
