"""Every explanation of an argument: from the goal or a result, as text with values in it, or as a constant."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from literals.dates import ISO
from literals.json_values import is_plain, leaves, occurrences, same, words_of
from memory.compiler.from_goal import DAY_EDGES, clock_times, days, from_goal
from memory.compiler.from_results import from_item, from_results, row_sets
from memory.compiler.program import TODAY, Scene
from memory.compiler.terms import (
    PICKS,
    Guess,
    Rank,
    Term,
    best,
    call,
    combined,
    constant,
    joined,
    list_of,
    object_of,
    ordered,
)
from memory.skills.functions import is_moment, is_number, text

MAX_TEXT = 4000
MAX_LIST = 50
CODE = {"query", "sql", "statement", "command", "cmd", "script", "code", "url", "path", "file", "filename", "filter"}

Piece = tuple[int, int, list[Guess]]
MAX_DAYS = 4  # in results, that another may be counted from
ABOUT_MOVING = r"\b(?:by|extend|postpone|delay|renew|push|before|after|later|earlier)\b|延|推迟|提前"
MONTHS = (TODAY, call("month_start", TODAY, -1), call("month_start", TODAY, 1))
NAMES = [*(call("format_date", month, "%B") for month in MONTHS), call("format_date", TODAY, "%A")]
SPELLINGS = [
    *(call("format_date", month, "%Y-%m") for month in MONTHS),
    *NAMES,
    *(call("cased", one, "lower") for one in NAMES),
    call("format_date", TODAY, "%Y"),
]
PROSE = 4  # words of its own that make a text more than a label


def explain(value: Any, argument: str, scene: Scene, *, is_read: bool) -> list[Guess]:
    """The guesses for a value, best first. The last resort is a constant, so there is always one."""
    stated, selected = from_goal(value, scene, argument), from_results(value, argument, scene)
    echoes = {name for guess in stated for name in guess.term.names}
    floor = Rank.DERIVED if stated else Rank.STATED
    selected = [Guess(one.term, max(one.rank, floor)) for one in selected if not one.term.names & echoes]
    guesses = [*stated, *from_item(value, scene), *selected]
    is_explained = any(guess.rank <= Rank.DERIVED for guess in guesses)
    if isinstance(value, str) and re.fullmatch(ISO, value):
        guesses += [*(counted := days(value, scene)), *(() if is_read else _moved_day(value, counted, scene))]
    elif isinstance(value, str) and not is_explained and len(value) <= MAX_TEXT:
        guesses += [*_moved_time(value, scene), *_in_text(value, argument, scene, is_read)]
    elif isinstance(value, list) and 0 < len(value) <= MAX_LIST:
        guesses += _list(value, argument, scene, is_read)
    elif isinstance(value, dict) and value:
        parts = [explain(part, key, scene, is_read=is_read) for key, part in value.items()]
        guesses += combined(parts, lambda terms: object_of(dict(zip(value, terms, strict=True))))
    is_doubtful = is_explained or any(_looks_made_up(leaf, scene, is_read) for _, leaf in leaves(value))
    guesses.append(Guess(constant(value), Rank.DOUBTFUL if is_doubtful else Rank.FIXED))
    return ordered([*guesses, *_calendar_rivals(guesses, value, argument, scene)])


def _list(items: list[Any], argument: str, scene: Scene, is_read: bool) -> Iterator[Guess]:
    parts = [explain(item, argument, scene, is_read=is_read) for item in items]
    if len(items) == 1:
        yield from (guess.then(lambda term: list_of([term])) for guess in parts[0])
    else:
        yield from combined(parts, list_of)
    for guesses, field in row_sets(items, scene):
        plucked = (guess if field is None else Guess(call("pluck", guess.term, field), guess.rank) for guess in guesses)
        yield from (guess for guess in plucked if scene.value(guess.term) == items)
        return


def _in_text(value: str, argument: str, scene: Scene, is_read: bool) -> list[Guess]:
    """Explains a text as fixed words with known values in them."""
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
        is_doubtful = _looks_made_up(rest, scene, is_read)
    rank = Rank.DOUBTFUL if is_doubtful else Rank.DERIVED
    if len(pieces) == 1:
        whole = [guess.then(lambda term: build([term]), rank) for guess in pieces[0][2]]
        is_unexplained_time = is_doubtful and is_moment(value) and pieces[0][:2] == (0, len("2031-02-28"))
        return [*whole, *(_after_stated_time(value, pieces[0][2], scene) if is_unexplained_time else ())]
    return [Guess(one.term, max(one.rank, rank)) for one in combined([piece[2] for piece in pieces], build) if pieces]


def _pieces(value: str, scene: Scene) -> Iterator[Piece]:
    """The spans of the text that known values explain, in order of precedence."""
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
    """Wraps a value inside a query, a command or a path, so that one that could change its meaning stops the skill."""
    if not words_of(argument) & CODE or term.calls("times") or any(term == one for one, _ in scene.stated("date")):
        return term
    return call("plain" if before.count("'") % 2 or before.count('"') % 2 else "bare", term)


def _moved_day(day: str, from_today: Sequence[Guess], scene: Scene) -> Iterator[Guess]:
    """Explains a day as one from a result, moved by a number in the goal.

    Any other distance proves nothing, but casts doubt on a count from today.
    """
    if not scene.says(ABOUT_MOVING):
        return
    doubts = {guess.rank for guess in from_today if guess.rank >= Rank.FIXED}
    for start in _days_found(scene):
        with suppress(ValueError):
            ahead = (date.fromisoformat(day) - date.fromisoformat(scene.value(start.term))).days
            for amount, count in scene.stated("number"):
                counts = (call("times", amount, unit) for unit in (1, -1, 7, -7) if count * unit == ahead)
                yield from (Guess(call("add_days", start.term, one), Rank.STATED) for one in counts)
            yield from (Guess(call("add_days", start.term, ahead), rank) for rank in doubts if ahead)


def _moved_time(value: str, scene: Scene) -> Iterator[Guess]:
    """Explains a time as one from a result, moved by a length of time from the goal."""
    if not is_moment(value) or not scene.stated("number"):
        return
    times = dict.fromkeys(leaf for _, leaf in scene.found() if is_moment(leaf) and len(leaf) == len(value))
    for earlier in times:
        try:
            minutes = (datetime.fromisoformat(value) - datetime.fromisoformat(earlier)).total_seconds() / 60
        except (TypeError, ValueError):
            continue
        for amount, count in scene.stated("number"):
            for unit in (unit for unit in (1, -1, 60, -60, 1440, -1440) if count * unit == minutes):
                for guess in [*from_item(earlier, scene), *from_results(earlier, "", scene)]:
                    yield Guess(
                        call("add_minutes", guess.term, call("times", amount, unit)), max(guess.rank, Rank.DERIVED)
                    )


def _after_stated_time(moment: str, days: Sequence[Guess], scene: Scene) -> Iterator[Guess]:
    """Explains an end that the goal does not name by its distance from the start."""
    for time, _ in scene.stated("time"):
        for day in days:
            start = joined([day.term, moment[10], call("daytime", time), moment[16:]])
            with suppress(TypeError, ValueError):
                seconds = (datetime.fromisoformat(moment) - datetime.fromisoformat(scene.value(start))).total_seconds()
                yield Guess(call("add_minutes", start, int(seconds / 60)), Rank.DOUBTFUL)


def _days_found(scene: Scene) -> list[Guess]:
    """The days in the fields of earlier results, but not in the rows of their lists."""
    records = [source.step.result for source in scene.sources if isinstance(source.step.result, dict)]
    days = dict.fromkeys(one for _, one in leaves(records) if isinstance(one, str) and re.fullmatch(ISO, one))
    found = (guess for day in list(days)[:MAX_DAYS] for guess in from_results(day, "", scene))
    return [guess for guess in found if not guess.term.calls("only", *PICKS)]


def _calendar_rivals(guesses: list[Guess], value: Any, argument: str, scene: Scene) -> Iterator[Guess]:
    """Rivals for a constant that may be so only because all runs were in one month, or on one weekday.

    Each is as likely as the guess that it is made from, so the skill stops when the calendar moves on.
    """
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


def _looks_made_up(value: Any, scene: Scene, is_read: bool) -> bool:
    """Whether a constant may be something that was worked out, looked up or written for this one task."""
    if is_read:
        return isinstance(value, str) and bool(re.search(f"{ISO}|@", value))
    if not isinstance(value, str):
        return is_number(value) and value not in (0, 1)
    own = [
        word for word in re.findall(r"[a-z]+|[^\W\x00-\x7f]{1,2}", value.lower()) if word not in scene.request.lower()
    ]
    is_particular = re.search("[0-9@]", value) and value not in scene.request
    texts = (leaf for _, leaf in scene.found() if isinstance(leaf, str) and leaf != value)
    is_read_out = not occurrences(value, scene.request) and any(occurrences(value, one) for one in texts)
    return bool(is_particular) or is_read_out or (len(own) >= PROSE and not is_plain(value))
