"""Constants that may only have been constant because the runs were all made in one month, or on one weekday."""

from collections.abc import Iterator
from typing import Any

from memory.compiler.guesses import Guess
from memory.compiler.scene import TODAY, Scene
from memory.compiler.shapes import occurrences, same, words_of
from memory.compiler.terms import Term, call, joined
from memory.skills.rows import is_moment

MONTHS = (TODAY, call("month_start", TODAY, -1), call("month_start", TODAY, 1))
NAMES = [*(call("format_date", month, "%B") for month in MONTHS), call("format_date", TODAY, "%A")]
SPELLINGS = [
    *(call("format_date", month, "%Y-%m") for month in MONTHS),
    *NAMES,
    *(call("cased", one, "lower") for one in NAMES),
    call("format_date", TODAY, "%Y"),
]


def calendar_rivals(guesses: list[Guess], value: Any, argument: str, scene: Scene) -> Iterator[Guess]:
    """Each as likely as the guess that it is made from, so that the skill stops when the calendar moves on."""
    for guess in guesses:
        if type(value) is int and guess.term.kind == "constant":
            yield from (Guess(term, guess.rank) for term in _numbers(argument) if same(scene.value(term), value))
        elif isinstance(value, str) and not is_moment(value) and guess.term.kind in ("constant", "text"):
            parts = list(guess.term.parts or [guess.term])
            dated = [new for one in parts for new in (_dated(scene.value(one), scene) if _is_literal(one) else [one])]
            if joined(dated) != joined(parts):
                yield Guess(joined(dated), guess.rank)


def _is_literal(term: Term) -> bool:
    return term.kind == "constant" and term.label.startswith('"')


def _numbers(argument: str) -> Iterator[Term]:
    yield call("times", call("format_date", TODAY, "%Y"))
    if "month" in words_of(argument):
        yield from (call("times", call("format_date", month, "%m")) for month in MONTHS)


def _dated(literal: str, scene: Scene) -> list[Term | str]:
    for term in SPELLINGS:
        spelt = scene.value(term)
        if spelt and spelt in literal and not occurrences(spelt, scene.request):
            for start, end in occurrences(spelt, literal):
                if literal[start:end] == spelt:
                    return [*_dated(literal[:start], scene), term, *_dated(literal[end:], scene)]
    return [literal]
