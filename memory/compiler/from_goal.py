"""Explains a value by the goal's words and today's date."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import permutations
from typing import Any

from literals.dates import ISO
from literals.json_values import same
from memory.compiler.program import TODAY, Scene
from memory.compiler.terms import Guess, Rank, Term, call, joined
from memory.skills.functions import CASES, is_number

UNITS = (60, 100, 1000, 7, 24, 3600, 1024, 0.01, -1)
DATE_FORMS = ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d.%m.%Y", "%Y%m%d", "%Y-%m")
DAY_EDGES = ("", "00:00", "23:59")
FARTHEST = 92  # days from today that a goal may mean without naming a date


def from_goal(value: Any, scene: Scene, argument: str = "") -> list[Guess]:
    """The guesses that take a value from the goal. A conversion is tried only if it is not there as it stands."""
    namesakes = (term[argument] for term, _ in scene.stated("object"))
    for terms in (namesakes, _as_stated(value, scene), _converted(value, scene)):
        if fitting := [term for term in terms if (own := scene.value(term)) is not None and same(own, value)]:
            return [Guess(term, Rank.STATED) for term in fitting]
    return []


def days(day: str, scene: Scene) -> list[Guess]:
    """The guesses for a day: stated, or counted from today, from Monday or from the first of the month."""
    try:
        ahead = (date.fromisoformat(day) - date.fromisoformat(scene.value(TODAY))).days
    except ValueError:
        return []
    guesses = [Guess(term, Rank.STATED) for term, value in scene.stated("date") if value == day]
    counts = [
        (call("times", term, unit), value * unit) for term, value in scene.stated("number") for unit in (1, -1, 7, -7)
    ]
    guesses += [Guess(call("add_days", TODAY, term), Rank.STATED) for term, count in counts if count == ahead]
    guesses += [
        Guess(call("add_days", call("add_days", TODAY, term), ahead - int(count)), Rank.DERIVED)
        for term, count in counts
        if abs(count - ahead) == 1 and ahead
    ]
    guesses += [Guess(term, Rank.DERIVED) for start, _ in scene.stated("date") for term in _from(start, day, 1, scene)]
    if ahead == 0:
        return [*guesses, Guess(TODAY, Rank.DERIVED)]
    starts = [TODAY]
    starts += [call("week_start", TODAY)] if abs(ahead) > 1 or scene.says(r"week|day\b|周|星期") else []
    starts += [call("month_start", TODAY, months) for months in (-1, 0, 1) if scene.says("month|月")]
    rank = Rank.FIXED if abs(ahead) == 1 or scene.says(r"week|month|day|fortnight|[周月天]") else Rank.DOUBTFUL
    return guesses + [Guess(term, rank) for start in starts for term in _from(start, day, FARTHEST, scene)]


def clock_times(clock: str, scene: Scene) -> list[Guess]:
    """The guesses for a time of day. Until a run shows which, "at 3" may be in the night or in the afternoon."""
    readings = (call(reading, term) for term, _ in scene.stated("time") for reading in ("clock", "daytime"))
    return [Guess(term, Rank.STATED) for term in readings if scene.value(term) == clock]


def goal_objects(scene: Scene) -> list[Term]:
    """Each object in the goal, and each as changed by the next."""
    objects = [term for term, _ in scene.stated("object")]
    neighbours = (pair for pair in permutations(objects, 2) if objects.index(pair[1]) == objects.index(pair[0]) + 1)
    return [*objects, *(call("merge", *pair) for pair in neighbours)]


def _as_stated(value: Any, scene: Scene) -> Iterator[Term]:
    for term, stated in scene.stated():
        if type(stated) is float:
            exact = call("times", term)
            yield joined([exact]) if isinstance(value, str) else term if type(value) is float else exact
        elif isinstance(stated, list):
            yield term
        elif isinstance(stated, dict):
            yield from (term, *(term[key] for key in stated))
        elif isinstance(stated, str) and not any(term == one for one, _ in scene.stated("time")):
            yield term


def _converted(value: Any, scene: Scene) -> Iterator[Term]:
    if is_number(value):
        for term, _ in scene.stated("number"):
            yield from (
                joined([one]) if isinstance(value, str) else one
                for one in (call("times", term, unit) for unit in UNITS)
            )
    if isinstance(value, str) and not re.fullmatch(ISO, value):
        yield from (
            call("cased", term, case) for term, _ in scene.stated("text", "label", "name", "code") for case in CASES
        )
        dates = [term for term, _ in scene.stated("date")] or [TODAY]
        yield from (call("format_date", term, form) for term in dates for form in DATE_FORMS)
        yield from [guess.term for guess in clock_times(value, scene)] or [term for term, _ in scene.stated("time")]


def _from(start: Term, day: str, reach: int, scene: Scene) -> list[Term]:
    offset = (date.fromisoformat(day) - date.fromisoformat(scene.value(start))).days
    return [] if abs(offset) > reach else [call("add_days", start, offset) if offset else start]
