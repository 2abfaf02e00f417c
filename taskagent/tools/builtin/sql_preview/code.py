"""A piece of SQL, which can be cut into its clauses.

The preview's queries are put together from the statement's own text. sqlglot would rewrite it: SQLite's
`CAST(x AS NUMERIC)` comes back as `REAL`, and MySQL's `||` as `OR` whatever the server's mode.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from approvals.analysis.facts import TooLargeError
from approvals.analysis.sql import Statement, split_statements
from approvals.phrases import say
from taskagent.tools.errors import ToolError

CLOSERS = {"(": ")", "[": "]", "case": "end"}


class Unknowable(ToolError):
    """Reading cannot tell. The message says why."""


@dataclass(frozen=True)
class Code(Statement):
    pieces: tuple[str, ...] = ()

    @classmethod
    def of(cls, text: str, dialect: str) -> "Code":
        try:
            return cls(tuple(piece for statement in split_statements(text, dialect) for piece in statement.pieces))
        except TooLargeError:
            raise Unknowable(say("The statement or the table's definition is too long to analyse.")) from None

    def __getitem__(self, places: slice) -> "Code":
        return Code(self.pieces[places])

    def __len__(self) -> int:
        return len(self.pieces)

    def __str__(self) -> str:
        return self.text

    def word(self, place: int = 0) -> str:
        return self.tokens[place] if -len(self) <= place < len(self) else ""

    def starts(self, *words: str) -> bool:
        return self.tokens[: len(words)] == words

    def without(self, *words: str) -> "Code":
        """What follows any of these words at its start."""
        return self[1:].without(*words) if self.word() in words else self

    @cached_property
    def names(self) -> frozenset[str]:
        """Whatever may name a table or a column, in lower case."""
        return frozenset(unquoted(token) for token in self.tokens if token[0] != "'")

    @property
    def has_query(self) -> bool:
        """SQLite also reads a table for `x IN name`."""
        is_in_table = any(token == "in" and self.word(place + 1) != "(" for place, token in enumerate(self.tokens))
        return is_in_table or not {"select", "table"}.isdisjoint(self.tokens)

    def outermost(self) -> Iterator[tuple[int, str]]:
        """The tokens that are in no bracket or CASE, with their places. A bracket stands for all that it holds."""
        awaited: list[str] = []
        for place, token in enumerate(self.tokens):
            if token.isalpha() and place and self.tokens[place - 1] == ".":
                continue
            if not awaited:
                yield place, token
            if token in CLOSERS:
                awaited.append(CLOSERS[token])
            elif awaited and token == awaited[-1]:
                awaited.pop()

    def places(self, phrase: str) -> list[int]:
        words = tuple(phrase.split())
        found = (place for place, _ in self.outermost() if self.tokens[place : place + len(words)] == words)
        return [place for place in found if self.tokens[max(place - 1, 0) : place + 1] != ("distinct", "from")]

    def split(self, *separators: str) -> list["Code"]:
        ends = [*(place for place, token in self.outermost() if token in separators), len(self)]
        return [self[start + 1 : end] for start, end in zip([-1, *ends], ends, strict=False)] if self else []

    def cut(self, phrase: str) -> tuple["Code", "Code"]:
        """What comes before the phrase, and what comes after it."""
        places = self.places(phrase)
        return (self[: places[0]], self[places[0] + len(phrase.split()) :]) if places else (self, Code())

    def bracket(self) -> tuple["Code", "Code"]:
        """What is in the bracket with which it starts, and what follows that."""
        if self.word() != "(":
            return Code(), self
        end = next((place for place, _ in self.outermost() if place), len(self))
        return self[1 : end - 1], self[end:]


def unquoted(piece: str) -> str:
    name = piece.lstrip(" ")
    return name[1:-1].replace(name[0] * 2, name[0]) if len(name) > 1 and name[0] in "\"'`[" else name
