"""Explaining a value as a selection from an earlier result."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from memory.compiler.guesses import Guess, Rank, ordered
from memory.compiler.scene import ITEM, Scene, Source
from memory.compiler.selections import one_row, some_rows
from memory.compiler.shapes import MAX_DEPTH, is_plain, leaves, same, words_of
from memory.compiler.terms import Term, call, joined
from memory.skills.rows import is_number

MAX_PLACES = 4  # where one value is followed up in one result


def from_results(value: Any, argument: str, scene: Scene) -> list[Guess]:
    """Two tools that each gave the value of their own accord are rivals."""
    guesses, used = list[Guess](), list[Source]()
    for source in _nearest_first(value, scene):
        if not used or _is_rival(source, used, value):
            found = _search(Guess(source.term, Rank.STATED), "", lambda one: _as(one, value), source, scene)
            own = [
                guess.then(lambda term: _convert(term, value, scene), _likelihood(value, argument, field, guess))
                for guess, field in found
            ]
            guesses, used = [*guesses, *own], [*used, source] if own else used
    return ordered(guesses)


def from_item(value: Any, scene: Scene) -> list[Guess]:
    """Within a loop: the row in hand, or a field of it."""
    item = scene.values.named.get("item")
    terms = [ITEM[field] for field in item] if isinstance(item, dict) else [] if item is None else [ITEM]
    return [Guess(term, Rank.DERIVED) for term in terms if same(scene.value(term), value)]


def row_sets(wanted: Sequence[Any], scene: Scene) -> Iterator[tuple[list[Guess], str | None]]:
    """Lists whose rows give these values, one each, and the field that holds them, if the rows have fields."""
    for source in _nearest_first(wanted[0], scene):
        for rows in _lists(source.term, scene):
            everything = scene.value(rows)
            fields = everything[0] if all(isinstance(row, dict) for row in everything) else [None]
            for field in fields:
                chosen = [row for row in everything if (row if field is None else row.get(field)) in wanted]
                if len(chosen) == len(wanted) and (guesses := some_rows(rows, chosen, source, scene)):
                    yield guesses, field


def is_table(value: Any) -> bool:
    """An object that holds rows under their ids."""
    is_rows = isinstance(value, dict) and all(isinstance(row, dict) for row in value.values())
    return is_rows and bool(value) and all(any(map(str.isdigit, key)) for key in value)


def _nearest_first(value: Any, scene: Scene) -> list[Source]:
    """The latest results that hold the value, but not those that were asked for by what already held it."""
    _, sought = next(leaves(value), ("", None))
    holders = [one for one in reversed(scene.sources) if any(_as(leaf, sought) for _, leaf in leaves(one.step.result))]
    ids = {one.id for one in holders}
    echoes = {one.id for one in holders if any(same(leaf, sought) for _, leaf in leaves(one.step.args))}
    return sorted(holders, key=lambda one: (one.id in echoes, bool(one.needs & ids), not one.step.read_only))


def _is_rival(source: Source, used: Sequence[Source], value: Any) -> bool:
    is_apart = all(one.step.tool != source.step.tool and one.id not in source.needs for one in used)
    is_echo = any(same(leaf, value) for _, leaf in leaves(source.step.args))
    return is_apart and source.step.read_only and not is_echo


def _search(
    at: Guess, field: str, fits: Callable[[Any], bool], source: Source, scene: Scene, depth: int = 0
) -> Iterator[tuple[Guess, str]]:
    here = scene.value(at.term)
    if fits(here):
        yield at, field
    elif is_table(here):
        yield from _search(at.then(lambda term: call("values", term)), field, fits, source, scene, depth)
    elif isinstance(here, dict) and depth < MAX_DEPTH:
        for key in (key for key in here if _holds(here[key], fits)):
            yield from _search(Guess(at.term[key], at.rank), key, fits, source, scene, depth + 1)
    elif isinstance(here, list) and depth < MAX_DEPTH:
        for position in [position for position, row in enumerate(here) if _holds(row, fits)][:MAX_PLACES]:
            rows = one_row(at.term, position, source, scene)
            is_inner = bool(at.term.calls("only", "first", "last", "least", "greatest"))
            for row in rows[:MAX_PLACES] if is_inner else rows:
                yield from _search(Guess(row.term, max(at.rank, row.rank)), field, fits, source, scene, depth + 1)


def _holds(value: Any, fits: Callable[[Any], bool], depth: int = 0) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return fits(value) or (depth < MAX_DEPTH and any(_holds(part, fits, depth + 1) for part in parts))


def _lists(term: Term, scene: Scene, depth: int = 0) -> Iterator[Term]:
    here = scene.value(term)
    if is_table(here) or (isinstance(here, list) and here):
        yield call("values", term) if is_table(here) else term
    elif isinstance(here, dict) and depth < MAX_DEPTH:
        yield from (rows for key in here for rows in _lists(term[key], scene, depth + 1))


def _as(found: Any, value: Any) -> bool:
    return same(found, value) or (is_number(found) and is_number(value) and str(found) == str(value))


def _convert(term: Term, value: Any, scene: Scene) -> Term:
    if same(scene.value(term), value):
        return term
    return joined([term]) if isinstance(value, str) else call("times", term)


def _likelihood(value: Any, argument: str, field: str, guess: Guess) -> Rank:
    """True, 1 or "open" may stand in a result by chance, unless the names agree too."""
    is_common = value in (0, 1, "", []) or (is_plain(value) and len(value.split()) == 1 and value.islower())
    if is_common and not words_of(argument) & words_of(field):
        return Rank.DOUBTFUL
    return Rank.FIXED if is_common else Rank.STATED if guess.term.calls("where") else Rank.DERIVED
