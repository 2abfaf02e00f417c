"""Dates and times as people write them."""

import re
from contextlib import suppress
from datetime import date, time, timedelta
from typing import Literal

Lean = Literal["past", "future", ""]

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1, "昨天": -1, "今天": 0, "明天": 1}
ISO = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MONTH = "(?:{})".format("|".join(dict.fromkeys([*MONTHS, "sept", *(month[:3] for month in MONTHS)])))
_DAY = r"[0-9]{1,2}(?:st|nd|rd|th)?"
DAY_NAME = "|".join([*NEAR, *WEEKDAYS])
DATE = (
    rf"{ISO}|(?:{_MONTH} {_DAY}|{_DAY} (?:of )?{_MONTH})(?:,? [0-9]{{4}})?"
    rf"|(?:[0-9]{{4}}年)?[0-9]{{1,2}}月[0-9]{{1,2}}[日号]|{DAY_NAME}"
)
TIME = r"[0-9]{1,2}(?::[0-9]{2})?(?: ?[ap]m)?|noon"
DURATION = r"(?:[0-9]{1,4}(?:\.[0-9]{1,2})?|half(?: an)?)[ -]?(?:minutes?|mins?|hours?|hrs?|分钟|小时)"


def read_date(words: str, today: date, lean: Lean = "") -> date:
    """The day that the words name. Raises ValueError where they could mean either of two days."""
    words = words.lower()
    if re.fullmatch(ISO, words):
        return date.fromisoformat(words)
    if words in NEAR:
        return today + timedelta(NEAR[words])
    if words in WEEKDAYS:
        ahead = (WEEKDAYS.index(words) - today.weekday()) % 7
        if not (ahead and lean):
            raise ValueError("could be either of two days")
        return today + timedelta(ahead if lean == "future" else ahead - 7)
    numbers = [int(digits) for digits in re.findall("[0-9]+", words)]
    years = [numbers.pop(at) for at, number in enumerate(numbers) if number > 999]
    named = [at for at, month in enumerate(MONTHS, start=1) if month[:3] in words]
    month, day = [*named, *numbers]
    return date(years[0], month, day) if years else _nearest(month, day, today, lean)


def read_time(words: str, *, is_daytime: bool) -> time:
    """The time that the words name. With `is_daytime`, a bare 1 to 7 is in the afternoon."""
    found = re.fullmatch(r"([0-9]{1,2})(?::([0-9]{2}))? ?([ap]m)?", words.lower().replace("noon", "12pm"))
    if found is None or (found[3] and not 1 <= int(found[1]) <= 12):
        raise ValueError("is not a time of day")
    hour = int(found[1])
    if found[3]:
        hour = hour % 12 + (12 if found[3] == "pm" else 0)
    elif is_daytime and hour <= 7 and not words.startswith("0"):
        hour += 12
    return time(hour, int(found[2] or 0))


def read_minutes(words: str) -> float:
    count = re.match(r"[0-9.]+", words)
    return (float(count[0]) if count else 0.5) * (1 if re.search("min|分", words, re.IGNORECASE) else 60)


def _nearest(month: int, day: int, today: date, lean: Lean) -> date:
    days = []
    for year in range(today.year - 1, today.year + 2):
        with suppress(ValueError):
            days.append(date(year, month, day))
    if not days:
        raise ValueError("is not a day near today")
    nearest = min(days, key=lambda one: abs(one - today))
    is_contrary = {"past": nearest > today, "future": nearest < today}.get(lean)
    if is_contrary and nearest.year != today.year:
        raise ValueError("could be in either of two years")
    return nearest
