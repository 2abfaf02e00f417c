"""The explanations of one value that still fit the evidence."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

from memory.compiler.terms import Term

MAX_GUESSES = 300
MAX_RIVALS = 12
PICKS = ("first", "last", "least", "greatest")


class Rank(IntEnum):
    """Only the best rank that fits is used. Within it, all must agree."""

    STATED = 0  # the goal says so
    DERIVED = 1  # from a result or today's date
    FIXED = 2  # a plain constant, or a likeness that may be chance
    DOUBTFUL = 3  # looks like something worked out or written afresh: one task is not enough to go by


@dataclass(frozen=True)
class Guess:
    term: Term
    rank: Rank

    def then(self, step: Callable[[Term], Term], rank: Rank = Rank.STATED) -> "Guess":
        return Guess(step(self.term), max(self.rank, rank))


def ordered(guesses: Iterable[Guess]) -> list[Guess]:
    by_term: dict[Term, Guess] = {}
    for guess in sorted(guesses, key=lambda one: one.rank):
        by_term.setdefault(guess.term, guess)
    return list(by_term.values())[:MAX_GUESSES]


def best(guesses: Sequence[Guess]) -> list[Guess]:
    return [guess for guess in guesses if guess.rank == guesses[0].rank]


def combined(parts: Sequence[Sequence[Guess]], build: Callable[[list[Term]], Term]) -> list[Guess]:
    """Guesses for a whole from those for its parts, in which every rival of every part appears once."""
    rivals = [[replace(part[0], term=term) for term in contenders(part)] for part in parts]
    rank = max((part[0].rank for part in parts), default=Rank.FIXED)
    count = max(map(len, rivals), default=1)
    return [Guess(build([part[min(at, len(part) - 1)].term for part in rivals]), rank) for at in range(count)]


def contenders(guesses: Sequence[Guess]) -> list[Term]:
    """The fewest of the best guesses whose agreement means that they all agree."""
    terms = [guess.term for guess in best(guesses)]
    if any(term.calls("first") for term in terms):  # What agrees with the first row is not on a later page.
        terms = list(dict.fromkeys(term.rewritten(_any_page) for term in terms))
    terms = [
        term for term in terms if not term.calls(*PICKS) or term.rewritten(_as_only).rewritten(_any_page) not in terms
    ]
    families: dict[Term, dict[Term, frozenset[tuple[Term, ...]]]] = {}
    for term in terms:
        tests = frozenset(one.parts[1:] for one in term.calls("where"))
        families.setdefault(term.rewritten(_unfiltered), {})[term] = tests
    is_named = guesses[0].rank == Rank.STATED
    return [term for family in families.values() for term in _outermost(family, is_named)]


def _outermost(family: dict[Term, frozenset[tuple[Term, ...]]], is_named: bool) -> list[Term]:
    """What the loosest and the tightest filter both give, those between give too.

    Where the goal names the one row, the tightest alone will do: a looser one cannot find another.
    """
    filters = family.values()
    return [
        term
        for term, tests in family.items()
        if not any(other > tests for other in filters) or not (is_named or any(other < tests for other in filters))
    ]


def _as_only(term: Term) -> Term:
    """While there has only ever been one row, insisting on one covers every way of picking among several."""
    return Term("call", "only", term.parts[:1]) if term.kind == "call" and term.label in PICKS else term


def _any_page(term: Term) -> Term:
    return term.parts[0] if term.kind == "call" and term.label == "complete" else term


def _unfiltered(term: Term) -> Term:
    return term.parts[0] if term.kind == "call" and term.label == "where" else term
