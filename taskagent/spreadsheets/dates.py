"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import date, time

ORDERS = ("day_first", "month_first")
MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {name[:length]: n for n, name in enumerate(MONTHS.split(), 1) for length in (3, 4, 9)}
CLOCK = r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)? ?(?P<half>[ap]m)?)?"
YEAR = r"(?P<year>\d{4}|\d\d)"
FORMS = [
    re.compile(form + CLOCK, re.IGNORECASE | re.ASCII)
    for form in (
        r"(?P<year>\d{4})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?",
        rf"(?P<first>\d\d?)(?P<mark>[-/]|\.(?=\d\d?\.\d{{4}})|(?<=\d\d)\.(?=\d\d\.))(?P<next>\d\d?)(?P=mark){YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[- ](?P<month>[a-z]{{3,9}})\.?[- ]{YEAR}",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{4})",
    )
]


def parse_date(cell: str) -> dict[str, str]:
    """Each reading that the calendar has, in ISO form, by the order of day and month."""
    match = next(filter(None, (form.fullmatch(cell) for form in FORMS)), None)
    if not match:
        return {}
    parts, readings = match.groupdict(), {}
    pair = (parts["first"], parts["next"]) if "first" in parts else (parts["day"], parts["month"])
    for order, (day, month) in zip(ORDERS, (pair, pair[::-1] if "first" in parts else pair), strict=True):
        with suppress(ValueError):
            number = MONTH_NUMBERS.get(month.lower()) or int(month)
            readings[order] = f"{date(_year(parts['year']), number, int(day))}{_clock(parts)}"
    return readings


def _year(digits: str) -> int:
    """Two digits are read as Excel reads them."""
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 30 else 1900)


def _clock(parts: dict[str, str]) -> str:
    if not parts["hour"]:
        return ""
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"].lower() == "pm" else 0)
    return f" {time(hour, int(parts['minute']), int(parts['second'] or 0))}{parts['fraction'] or ''}"
