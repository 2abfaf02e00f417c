"""Explaining why a run chose some rows of a list and not the others."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, combinations
from typing import Any

from memory.compiler.from_goal import DAY_EDGES, goal_objects
from memory.compiler.guesses import Guess, Rank, best, ordered
from memory.compiler.scene import NOW, TODAY, Scene, Source
from memory.compiler.shapes import is_identifier, is_plain, words_of
from memory.compiler.terms import Term, call, constant, name
from memory.skills.rows import is_moment, is_number

MAX_TESTS = 4
MAX_CONSTANT_TESTS = 8
PAGE_WORDS = {"limit", "per", "size", "result"}  # as in per_page and max_results
ABOUT_TIME = r"\b(?:next|future|upcoming|overdue|past|late|due|expired|old|previous|remaining)\b|过期|下一|未来"
ABOUT_LIMITS = r"\b(?:than|over|under|above|below|exceed\w*)\b|[<>]|超过|低于"
AGES = {r"\b(?:than|within|over|for) \d+ days?\b": 1, r"\b(?:than|within|over|for) \d+ weeks?\b": 7}
ABOUT_SIZE = r"\b(?!latest|earliest|oldest|newest|request|test)\w+est\b|\b(?:most|least)\b(?! recent)|最"


@dataclass(frozen=True)
class Test:
    field: str
    test: str
    value: Term
    rank: Rank

    def on(self, rows: Term) -> Term:
        return call("where", rows, self.field, self.test, self.value)


def one_row(rows: Term, position: int, source: Source, scene: Scene) -> list[Guess]:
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


def some_rows(rows: Term, chosen: Sequence[Any], source: Source, scene: Scene) -> list[Guess]:
    """In any order."""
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
    """If these fall to a later run, that run suggests the less likely ones."""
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
    """Older than so many days, or due within them."""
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
