"""The days that a goal can mean. It reads generously, so that a day outside them is worth a look."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Any

from literals.dates import MONTHS, WEEKDAYS
from literals.forms import DAY, days_meant

COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "ten": 10}
UNITS = {"day": 1, "week": 7, "fortnight": 14, "month": 31, "quarter": 92, "year": 366}
PERIOD = "|".join([*UNITS, *WEEKDAYS, "hour", "night", "sprint"])
STRETCH = re.compile(
    r"\b(?:in|within|this|last|past|next|previous) (?:the )?"
    rf"(?:(\d{{1,3}}|{'|'.join(COUNTS)}) )?({'|'.join(UNITS)})s?\b"
)
# With any of these left over, the goal may lead to days that we cannot work out.
OTHER_TIME = re.compile(
    rf"\b(?:(?:{'|'.join(UNITS)})s?|{'|'.join(MONTHS)}|weekend|daily|weekly|monthly|every|q[1-4])\b"
    r"|\b(?:ahead|prior|earlier|later|nights|net \d+)\b|\b(?:after|before)\b(?! \d)"
    r"|\d(?:st|nd|rd|th)\b|\d/\d|[月周年号日]|星期"
)
# In another language we would read a date in figures, and miss the words around it.
IS_READABLE = re.compile(r"\b(?:the|and|to|for|on|at|of|with|from|until|my|today|tomorrow|yesterday)\b|[\u3400-\u9fff]")
END = re.compile(r"(?:\w*_)?(?:ends?|until)(?:_?(?:at|time|date))?", re.IGNORECASE)
RANGE = re.compile(r"\b(?:since|until|till|between|through|by)\b")
MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?")

Span = tuple[date, date]


def moment_of(value: Any) -> datetime | None:
    """The time that a value is in ISO's form, as its own clock shows it."""
    if isinstance(value, str) and len(value) < 40 and (found := MOMENT.match(value)):
        with suppress(ValueError):
            return datetime.fromisoformat(found[0])
    return None


def names_a_day(request: str) -> bool:
    return bool(DAY.search(request) or STRETCH.search(request))


def spans_meant(request: str, today: date) -> list[Span]:
    """The first and last day of each time that it names. Empty if it names none, or one that we cannot read."""
    if not IS_READABLE.search(request) or OTHER_TIME.search(STRETCH.sub(" ", DAY.sub(" ", request))):
        return []
    days = [day for words in DAY.findall(request) for day in _days(words, today)]
    lengths = [UNITS[unit] * ((COUNTS.get(count) or int(count or 1)) + 1) for count, unit in STRETCH.findall(request)]
    return [*((day, day) for day in days), *((today - timedelta(one), today + timedelta(one)) for one in lengths)]


def _days(words: str, today: date) -> list[date]:
    """A weekday may be "the previous Monday" before the last, and a day with no year may be the coming one."""
    if words in WEEKDAYS:
        return [*days_meant(words, today), *days_meant(words, today - timedelta(weeks=1))]
    shifts = (0, -150, 150) if any(month[:3] in words for month in MONTHS) else (0,)
    return [day for shift in shifts for day in days_meant(words, today + timedelta(shift))]
