"""Days and times that may be counted from another one, and not from today or from midnight."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

from memory.compiler.from_results import from_item, from_results
from memory.compiler.guesses import PICKS, Guess, Rank
from memory.compiler.scene import Scene
from memory.compiler.shapes import leaves
from memory.compiler.terms import call, joined
from memory.skills.dates import ISO
from memory.skills.rows import is_moment

MAX_DAYS = 4  # in results, that another may be counted from
ABOUT_MOVING = r"\b(?:by|extend|postpone|delay|renew|push|before|after|later|earlier)\b|延|推迟|提前"


def moved_day(day: str, from_today: Sequence[Guess], scene: Scene) -> Iterator[Guess]:
    """By a number in the goal. Any other distance proves nothing, but casts doubt on a count from today."""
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


def moved_time(value: str, scene: Scene) -> Iterator[Guess]:
    """A time from a result, moved by a length of time from the goal."""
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


def after_stated_time(moment: str, days: Sequence[Guess], scene: Scene) -> Iterator[Guess]:
    """An end that no goal names may keep its distance from the start."""
    for time, _ in scene.stated("time"):
        for day in days:
            start = joined([day.term, moment[10], call("daytime", time), moment[16:]])
            with suppress(TypeError, ValueError):
                seconds = (datetime.fromisoformat(moment) - datetime.fromisoformat(scene.value(start))).total_seconds()
                yield Guess(call("add_minutes", start, int(seconds / 60)), Rank.DOUBTFUL)


def _days_found(scene: Scene) -> list[Guess]:
    """In the fields of records, and not in the rows of lists."""
    records = [source.step.result for source in scene.sources if isinstance(source.step.result, dict)]
    days = dict.fromkeys(one for _, one in leaves(records) if isinstance(one, str) and re.fullmatch(ISO, one))
    found = (guess for day in list(days)[:MAX_DAYS] for guess in from_results(day, "", scene))
    return [guess for guess in found if not guess.term.calls("only", *PICKS)]
