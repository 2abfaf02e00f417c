"""Explains a value as a selection from an earlier result, and why a run chose some rows and not the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations
from typing import Any

from literals.json_values import MAX_DEPTH, is_identifier, is_plain, leaves, same, words_of
from memory.compiler.from_goal import DAY_EDGES, goal_objects
from memory.compiler.program import ITEM, NOW, TODAY, Scene, Source
from memory.compiler.terms import Guess, Rank, Term, best, call, constant, joined, name, ordered
from memory.skills.functions import is_moment, is_number

MAX_PLACES = 4  # where one value is followed up in one result
MAX_TESTS = 4
MAX_CONSTANT_TESTS = 8
PAGE_WORDS = {"limit", "per", "size", "result"}  # as in per_page and max_results
ABOUT_TIME = r"\b(?:next|future|upcoming|overdue|past|late|due|expired|old|previous|remaining)\b|过期|下一|未来"
ABOUT_LIMITS = r"\b(?:than|over|under|above|below|exceed\w*)\b|[<>]|超过|低于"
AGES = {r"\b(?:than|within|over|for) \d+ days?\b": 1, r"\b(?:than|within|over|for) \d+ weeks?\b": 7}
ABOUT_SIZE = r"\b(?!latest|earliest|oldest|newest|request|test)\w+est\b|\b(?:most|least)\b(?! recent)|最"


def from_results(value: Any, argument: str, scene: Scene) -> list[Guess]:
    """The guesses that take a value from a result. Two tools that each gave it independently are rivals."""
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
    """The guesses that take a value from a loop's current row, or from a field of it."""
    item = scene.values.named.get("item")
    terms = [ITEM[field] for field in item] if isinstance(item, dict) else [] if item is None else [ITEM]
    return [Guess(term, Rank.DERIVED) for term in terms if same(scene.value(term), value)]


def row_sets(wanted: Sequence[Any], scene: Scene) -> Iterator[tuple[list[Guess], str | None]]:
    """Lists whose rows give these values, one each, and the field that holds them, if the rows have fields."""
    for source in _nearest_first(wanted[0], scene):
        for rows in _lists_within(source.term, scene):
            everything = scene.value(rows)
            fields = everything[0] if all(isinstance(row, dict) for row in everything) else [None]
            for field in fields:
                chosen = [row for row in everything if (row if field is None else row.get(field)) in wanted]
                if len(chosen) == len(wanted) and (guesses := _some_rows(rows, chosen, source, scene)):
                    yield guesses, field


@dataclass(frozen=True)
class Test:
    field: str
    test: str
    value: Term
    rank: Rank

    def on(self, rows: Term) -> Term:
        return call("where", rows, self.field, self.test, self.value)


def _is_table(value: Any) -> bool:
    """Whether it is an object that holds rows under their ids."""
    is_rows = isinstance(value, dict) and all(isinstance(row, dict) for row in value.values())
    return is_rows and bool(value) and all(any(map(str.isdigit, key)) for key in value)


def _nearest_first(value: Any, scene: Scene) -> list[Source]:
    """The results that hold the value, latest first.

    Those whose call was given the value, or depends on another result that holds it, come last.
    """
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
    elif _is_table(here):
        yield from _search(at.then(lambda term: call("values", term)), field, fits, source, scene, depth)
    elif isinstance(here, dict) and depth < MAX_DEPTH:
        for key in (key for key in here if _holds(here[key], fits)):
            yield from _search(Guess(at.term[key], at.rank), key, fits, source, scene, depth + 1)
    elif isinstance(here, list) and depth < MAX_DEPTH:
        for position in [position for position, row in enumerate(here) if _holds(row, fits)][:MAX_PLACES]:
            rows = _one_row(at.term, position, source, scene)
            is_inner = bool(at.term.calls("only", "first", "last", "least", "greatest"))
            for row in rows[:MAX_PLACES] if is_inner else rows:
                yield from _search(Guess(row.term, max(at.rank, row.rank)), field, fits, source, scene, depth + 1)


def _holds(value: Any, fits: Callable[[Any], bool], depth: int = 0) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return fits(value) or (depth < MAX_DEPTH and any(_holds(part, fits, depth + 1) for part in parts))


def _lists_within(term: Term, scene: Scene, depth: int = 0) -> Iterator[Term]:
    here = scene.value(term)
    if _is_table(here) or (isinstance(here, list) and here):
        yield call("values", term) if _is_table(here) else term
    elif isinstance(here, dict) and depth < MAX_DEPTH:
        yield from (rows for key in here for rows in _lists_within(term[key], scene, depth + 1))


def _as(found: Any, value: Any) -> bool:
    return same(found, value) or (is_number(found) and is_number(value) and str(found) == str(value))


def _convert(term: Term, value: Any, scene: Scene) -> Term:
    if same(scene.value(term), value):
        return term
    return joined([term]) if isinstance(value, str) else call("times", term)


def _likelihood(value: Any, argument: str, field: str, guess: Guess) -> Rank:
    """Ranks a value found in a result. True, 1 or "open" may stand there by chance, unless the names agree too."""
    is_common = value in (0, 1, "", []) or (is_plain(value) and len(value.split()) == 1 and value.islower())
    if is_common and not words_of(argument) & words_of(field):
        return Rank.DOUBTFUL
    return Rank.FIXED if is_common else Rank.STATED if guess.term.calls("where") else Rank.DERIVED


def _one_row(rows: Term, position: int, source: Source, scene: Scene) -> list[Guess]:
    row, whole = scene.value(rows)[position], _complete(rows, source, scene)

    def picks(tests: tuple[Test, ...]) -> Iterator[Guess]:
        rank = max([Rank.DERIVED, *(test.rank for test in tests)])
        is_named = rank == Rank.DERIVED and any(test.rank == Rank.STATED for test in tests)
        yield Guess(call("only", _filtered(rows, tests)), Rank.STATED if is_named else rank)
        yield Guess(call("first", _filtered(rows, tests)), rank)
        yield from (Guess(term, max(rank, own)) for term, own in _by_order(_filtered(whole, tests), row, scene))

    return _likeliest(
        (guess for guess in picks(tests) if scene.value(guess.term) is row)
        for tests in _filters(rows, [row], source, scene)
    )


def _some_rows(rows: Term, chosen: Sequence[Any], source: Source, scene: Scene) -> list[Guess]:
    """The guesses that select just the chosen rows, in any order."""
    said = scene.lexicon.nothing_found(source.step.tool) if rows == source.term else []
    whole = _complete(rows, source, scene).rewritten(
        lambda one: call("listed", one, *said) if said and one == rows else one
    )
    counts = [term for term, value in scene.stated("number") if value == len(chosen) and term.label not in source.needs]

    def lists(tests: tuple[Test, ...]) -> Iterator[Guess]:
        for term in (_filtered(whole, tests), *(call("take", _filtered(whole, tests), count) for count in counts)):
            if sorted(map(id, scene.value(term) or ())) == sorted(map(id, chosen)):
                yield Guess(term, max([Rank.DERIVED, *(test.rank for test in tests)]))

    return _likeliest(map(lists, _filters(rows, chosen, source, scene)))


def _likeliest(groups: Iterable[Iterable[Guess]]) -> list[Guess]:
    """Keeps only the best rank. If a later run rules these out, that run suggests the less likely ones."""
    return best(ordered(chain.from_iterable(groups)))


def _complete(rows: Term, source: Source, scene: Scene) -> Term:
    limits = (value for key, value in source.step.args.items() if words_of(key) & PAGE_WORDS and type(value) is int)
    page = next(limits, scene.lexicon.page_size(source.step.tool) if rows == source.term else None)
    return call("complete", rows, page) if page and page > 1 else rows


def _filtered(rows: Term, tests: Sequence[Test]) -> Term:
    return reduce(lambda term, test: test.on(term), tests, rows)


def _by_order(rows: Term, row: Any, scene: Scene) -> Iterator[tuple[Term, Rank]]:
    yield call("last", rows), Rank.DERIVED
    for field, value in row.items() if isinstance(row, dict) else ():
        if is_moment(value) or (is_number(value) and not is_identifier(field)):
            rank = Rank.DERIVED if is_moment(value) or scene.says(ABOUT_SIZE) else Rank.DOUBTFUL
            yield from ((call(pick, rows, field), rank) for pick in ("least", "greatest"))


def _filters(rows: Term, chosen: Sequence[Any], source: Source, scene: Scene) -> Iterator[tuple[Test, ...]]:
    """Filters that the chosen rows pass. Those that every row passed are kept too: one day a row may not."""

    def kept(test: Test) -> set[int]:
        return set(map(id, scene.value(test.on(rows)) or ()))

    everything, wanted = scene.value(rows), set(map(id, chosen))
    if not all(isinstance(row, dict) for row in everything):
        yield ()
        return
    passed = (one for one in _tests(chosen[0], source, scene) if wanted <= kept(one))
    # Where the call itself asked for a field's value, and got no other, the tool does that filtering.
    telling = (one for one in passed if one.field not in source.step.args or len(kept(one)) < len(everything))
    tests = sorted(telling, key=lambda one: one.rank)
    for size in range(MAX_TESTS + 1):
        yield from combinations(tests[:MAX_TESTS], size)
    fixed = [one for one in _constant_tests(everything, chosen[0]) if wanted <= kept(one) != set(map(id, everything))]
    for one in fixed[:MAX_CONSTANT_TESTS]:
        yield from ((one,), *((test, one) for test in tests[:MAX_TESTS]))


def _tests(row: dict[str, Any], source: Source, scene: Scene) -> Iterator[Test]:
    for field, value in row.items():
        if isinstance(value, bool) and any(scene.says(word) for word in words_of(field) if len(word) > 2):
            yield Test(field, "is", constant(value), Rank.DERIVED)
        elif isinstance(value, dict):
            yield from (Test(field, "is", term, Rank.STATED) for term in goal_objects(scene))
        elif is_moment(value):
            yield from _age_tests(field, scene)
            rank = Rank.DERIVED if scene.says(ABOUT_TIME) else Rank.DOUBTFUL
            yield from (Test(field, test, NOW, rank) for test in ("is under", "is at least"))
            # "Before ten" may not mean "up to ten", which is what a search's bound often does.
            for bound in (key for key, given in source.step.args.items() if is_moment(given) and scene.stated("time")):
                if source.step.args[bound][11:16] not in DAY_EDGES:
                    limit = name(source.id)["args"][bound]
                    yield from (Test(field, test, limit, Rank.DERIVED) for test in ("is under", "is over"))
            for term, _ in scene.stated("date"):
                tests = ("is",) if term.label in source.needs else ("is", "is under", "is over")
                yield from (Test(field, test, term, Rank.DERIVED) for test in tests)
        elif is_number(value) and not is_identifier(field):
            for term, _ in scene.stated("number"):
                yield from (
                    Test(field, test, term, Rank.DERIVED)
                    for test in ("is under", "is over")
                    if scene.says(ABOUT_LIMITS)
                )
                yield Test(field, "is", term, Rank.FIXED)
        elif isinstance(value, str | int) and len(str(value)) < 100:
            for term, stated in scene.stated("text", "quoted", "label", "name", "code", "email", "number"):
                # What the call already searched for names no row.
                is_key = str(stated).casefold().removesuffix(".0") == str(value).casefold()
                rank = Rank.STATED if is_key and term.label not in source.needs else Rank.DERIVED
                if is_key or (isinstance(stated, str) and (len(stated) > 2 or not stated.isascii())):
                    yield Test(field, "is" if is_key else "contains", term, rank)


def _age_tests(field: str, scene: Scene) -> Iterator[Test]:
    """Tests for rows that are older than so many days, or due within them."""
    units = [unit for words, unit in AGES.items() if scene.says(words)]
    for count, _ in scene.stated("number"):
        for days in (sign * unit for unit in units for sign in (-1, 1)):
            limit = call("add_days", TODAY, call("times", count, days))
            if days < 0 or not scene.says("older|ago"):
                yield from (Test(field, test, limit, Rank.DERIVED) for test in ("is under", "is over"))


def _constant_tests(rows: list[dict[str, Any]], chosen: dict[str, Any]) -> Iterator[Test]:
    for field, own in chosen.items():
        seen = [row.get(field) for row in rows]
        if all(isinstance(value, bool) or is_plain(value) for value in seen) and not is_identifier(field):
            yield Test(field, "is", constant(own), Rank.DOUBTFUL)
            if len(others := set(seen) - {own}) <= 3:
                yield from (Test(field, "is not", constant(other), Rank.DOUBTFUL) for other in sorted(others, key=str))
