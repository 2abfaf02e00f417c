"""Explaining a text as fixed words with known values in them."""

import re
from collections.abc import Iterator
from typing import Any

from memory.compiler.constants import looks_made_up
from memory.compiler.from_goal import DAY_EDGES, clock_times, days, from_goal
from memory.compiler.from_results import from_item, from_results
from memory.compiler.guesses import Guess, Rank, best, combined, ordered
from memory.compiler.offsets import after_stated_time
from memory.compiler.scene import Scene
from memory.compiler.shapes import occurrences, words_of
from memory.compiler.terms import Term, call, joined
from memory.skills.dates import ISO
from memory.skills.functions import text
from memory.skills.rows import is_moment, is_number

CODE = {"query", "sql", "statement", "command", "cmd", "script", "code", "url", "path", "file", "filename", "filter"}

Piece = tuple[int, int, list[Guess]]


def in_text(value: str, argument: str, scene: Scene, is_read: bool) -> list[Guess]:
    pieces: list[Piece] = []
    for start, end, guesses in _pieces(value, scene):
        if guesses and all(end <= piece[0] or piece[1] <= start for piece in pieces):
            pieces.append((start, end, guesses))
    pieces.sort(key=lambda piece: piece[0])
    edges = [0, *(edge for piece in pieces for edge in piece[:2]), len(value)]
    literals = [value[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]

    def build(terms: list[Term]) -> Term:
        safe = (_made_safe(term, value[: piece[0]], argument, scene) for term, piece in zip(terms, pieces, strict=True))
        return joined([literals[0], *(part for pair in zip(safe, literals[1:], strict=True) for part in pair)])

    rest = "".join(literals)
    if is_moment(value):
        is_doubtful = not is_read and len(pieces) == 1 and value[11:16] not in DAY_EDGES
    else:
        is_doubtful = looks_made_up(rest, scene, is_read)
    rank = Rank.DOUBTFUL if is_doubtful else Rank.DERIVED
    if len(pieces) == 1:
        whole = [guess.then(lambda term: build([term]), rank) for guess in pieces[0][2]]
        is_unexplained_time = is_doubtful and is_moment(value) and pieces[0][:2] == (0, len("2031-02-28"))
        return [*whole, *(after_stated_time(value, pieces[0][2], scene) if is_unexplained_time else ())]
    return [Guess(one.term, max(one.rank, rank)) for one in combined([piece[2] for piece in pieces], build) if pieces]


def _pieces(value: str, scene: Scene) -> Iterator[Piece]:
    """In order of precedence."""
    stated = sorted({one for _, one in scene.stated("quoted", "text", "email", "code", "name", "label")})
    for one in sorted(stated, key=len, reverse=True):
        yield from ((start, end, from_goal(value[start:end], scene)) for start, end in occurrences(one, value))
    for found in re.finditer(ISO, value):
        yield *found.span(), ordered(days(found[0], scene))
    for found in re.finditer(r"(?<![0-9:])[0-9]{2}:[0-9]{2}", value):
        yield *found.span(), clock_times(found[0], scene)
    if is_moment(value):
        return
    for _, number in scene.stated("number"):
        spelt = text(number).removesuffix(".0")
        guesses = from_goal(int(number) if number.is_integer() else number, scene)
        yield from ((start, end, guesses) for start, end in occurrences(spelt, value))
    known = {text(leaf): (field, leaf) for field, leaf in scene.found() if _stands_out(leaf) and text(leaf) in value}
    for spelt in sorted(known, key=len, reverse=True):
        field, leaf = known[spelt]
        guesses = ordered([*from_item(leaf, scene), *from_results(leaf, field, scene)])
        yield from (
            (start, end, best(guesses)) for start, end in occurrences(spelt, value) if value[start:end] == spelt
        )


def _stands_out(value: Any) -> bool:
    return is_number(value) or (isinstance(value, str) and len(value) > 1 and not (value.isalpha() and value.islower()))


def _made_safe(term: Term, before: str, argument: str, scene: Scene) -> Term:
    """In what may be a query, a command or a path, a value that could change its meaning stops the skill."""
    if not words_of(argument) & CODE or term.calls("times") or any(term == one for one, _ in scene.stated("date")):
        return term
    return call("plain" if before.count("'") % 2 or before.count('"') % 2 else "bare", term)
