"""Dates and times as people write them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import cache

from babel import Locale

ORDERS = ("day_first", "month_first")
LANGUAGES = "de fr es it pt nl sv da nb fi pl cs sk hr sl hu ro bg ru uk el tr id ms ca et lv lt he ar hi ja ko zh"
ISO = re.compile(r"\d{4}-\d\d(-\d\d( \d\d:\d\d:\d\d(\.\d+)?)?)?", re.ASCII)
TIME = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?P<fraction>\.\d+)?)? ?(?P<half>[ap]\.? ?m\.?)?"
CLOCK = rf"(?:(?:T|,? (?:at |um |à |- )?){TIME}(?: Uhr)?)?"
YEAR = r"(?P<year>\d{4}|\d\d)(?: ?[гр]\.|\.)?"
NAME = r"(?P<name>[^\d\s.,/:-]{3,20})\.?"
WEEKDAY = r"(?:(?P<weekday>[^\d\s.,،]{2,15})\.?[,،]? (?:den )?)??"
FORMS = [
    re.compile(WEEKDAY + form + CLOCK, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})[-/.年년] ?(?P<month>\d\d?)[-/.月월] ?(?P<day>\d\d?)[日일.]?",
        rf"(?P<first>\d\d?)(?P<mark>[-/]|\. ?(?=\d\d?\. ?\d{{4}})|(?<=\d\d)\.(?=\d\d\.))(?P<next>\d\d?)(?P=mark){YEAR}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|er|º|\.)?[-/ ]?(?:de |of )?{NAME},?[-/ ]?(?:de )?{YEAR}",
        rf"{NAME}[- ](?P<day>\d\d?)(?:st|nd|rd|th)?(?:,? |[-,])(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})\.?[- ]{NAME}[- ](?P<day>\d\d?)\.?",
    )
]
MONTH_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"{NAME},?[- ](?:de )?(?P<year>(?:19|20)\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)[年년] ?(?P<month>\d\d?)[月월]",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
    )
]
TIME_ALONE = re.compile(r"(?P<sign>-)?" + TIME.replace(r"\d\d?", r"\d{1,6}"), re.IGNORECASE)
ZONE = re.compile(
    r"(?<=:\d\d)(?:\.\d+)?(?>(?: ?[AaPp][Mm])?) ?(?P<zone>(?:UTC|GMT)? ?[-+]\d\d?(?::?\d\d)?|Z|[A-Z]{3,4})$"
)
OFFSET = re.compile(r"(?:UTC|GMT)? ?(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?")
# Hours from UTC. IST, BST, CST and the like are missing, as each names several zones.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3}
ZONES |= {"MSK": 3, "SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
AMERICAN_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
LOOKS_DATED = re.compile(
    r"(?:\S+ )?(?:\d\d?[-/]\d\d?[-/]\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{4}|\d{4}[-/.]\d\d?[-/.]\d\d?)(?:[ T,].{0,30})?"
    r"|\d\d?\. ?\d\d?\. ?\d\d\.?|\D{0,2}\d{1,4}[年년].*[月월].*"
    r"|(?:\D{1,25} )?\d\d?\.? \D{2,25}(?:\d\d?,? \D{0,8})?(?:19|2\d)\d\d\b.{0,25}"  # a day, a word and a year
    r"|\d\d?/\d\d?|\d\d?\.\d\d?\.|[QH][1-4][-/ ](?:20)?\d\d"
)
NAME_AND_NUMBER = re.compile(rf"(?:\d\d?\.?[- ]{NAME}|{NAME.replace('name', 'leading')}[- ]'?\d\d?)(?:,? \d\d?:.*)?")
SHORT = re.compile(r"(?P<year>\d\d)(?P<rest>(?P<mark>[-/.]) ?\d\d?(?P=mark) ?(?P<day>\d\d?)(?!\d).*)")
SPACES = str.maketrans("\u00a0\u202f", "  ", "\u200e\u200f")


def parse_date(cell: str) -> dict[str, str]:
    """The valid readings of a date, in ISO form, keyed by day_first and month_first."""
    if len(cell) > 70 or not re.search(r"\d", cell):
        return {}
    cell = " ".join(cell.translate(SPACES).split())
    match = next(filter(None, (form.fullmatch(cell) for form in FORMS)), None)
    if not match or (match["weekday"] and not _is_weekday(match["weekday"])):
        return {}
    parts, readings = match.groupdict(), {}
    pair = (parts["first"], parts["next"]) if "first" in parts else (parts["day"], _month(parts))
    for order, (day, month) in zip(ORDERS, (pair, pair[::-1] if "first" in parts else pair), strict=True):
        with suppress(ValueError):
            readings[order] = f"{date(_year(parts['year']), int(month), int(day))}{_clock(parts)}"
    return readings


def parse_period(cell: str) -> dict[str, str]:
    """As `parse_date`, but a month of some year will do, and is written 2031-03."""
    if len(cell) in (10, 19) and ISO.fullmatch(cell):  # By far the commonest, and many times quicker this way.
        with suppress(ValueError):
            datetime.fromisoformat(cell)
            return dict.fromkeys(ORDERS, cell)
    for form in MONTH_FORMS:
        if (match := form.fullmatch(cell)) and 1 <= (month := _month(match.groupdict())) <= 12:
            return dict.fromkeys(ORDERS, f"{int(match['year'])}-{month:02}")
    return parse_date(cell)


def years_first(cells: Iterable[str]) -> dict[str, str]:
    """Rewrites dates like 24/11/28 with their first part as a whole year. Empty unless all are then valid."""
    whole = {}
    for match in filter(None, map(SHORT.fullmatch, cells)):
        whole[match.string] = f"{_year(match['year'])}{match['rest']}"
        if not parse_date(split_zone(whole[match.string])[0]):
            return {}
    return whole


def surely_end_with_years(cells: Iterable[str]) -> bool:
    """Whether dates like 24/11/28 have the year last. A table's days vary more than its years do."""
    parts = [(match["year"], match["day"].zfill(2)) for match in map(SHORT.fullmatch, cells) if match]
    first, last = ({_year(digits) for digits in each} for each in zip(*parts, strict=True))
    spread = max(first) - min(first)
    return spread > max(max(last) - min(last), 5) and last != {2001}  # That would be the first of each month.


def parse_hours(cell: str) -> float | None:
    """Reads a time of day or a length of time as hours: 7:30 is 7.5."""
    if not (match := TIME_ALONE.fullmatch(cell.translate(SPACES))) or int(match["minute"]) > 59:
        return None
    seconds = int(match["minute"]) * 60 + int(match["second"] or 0) + float(match["fraction"] or 0)
    return (_hour(match.groupdict()) + seconds / 3600) * (-1 if match["sign"] else 1)


def month_number(name: str) -> int | None:
    name = name.casefold().rstrip(".")
    return _months(("en",)).get(name) or (9 if name == "sept" else _months(tuple(LANGUAGES.split())).get(name))


def split_zone(cell: str) -> tuple[str, str]:
    match = ZONE.search(cell.translate(SPACES)) if len(cell) < 80 else None
    if not match or re.search(r" \d\d?:\d\d ?-\d\d?:\d\d$", cell):  # 9:00-12:00 is a span of time
        return cell, ""
    return match.string[: match.start("zone")].rstrip(), match["zone"].strip()


def zone_offsets(zones: Collection[str]) -> dict[str, timedelta]:
    """The UTC offsets of the zones that are known. Beside other American zones, CST is the American one."""
    named = ZONES | AMERICAN_ZONES | ({"CST": -6} if AMERICAN_ZONES.keys() & zones else {})
    offsets = {zone: timedelta(hours=named[zone]) for zone in zones if zone in named}
    for match in filter(None, map(OFFSET.fullmatch, zones)):
        size = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        offsets[match.string] = -size if match["sign"] == "-" else size
    return offsets


def is_iso(text: str) -> bool:
    """Whether it is a valid date in the ISO form that tables hold."""
    return ISO.fullmatch(text) is not None and text in parse_period(text).values()


def looks_like_date(cell: str) -> bool:
    if len(cell) > 80 or not re.search(r"\d", cell):
        return False
    cell = cell.translate(SPACES)
    if match := NAME_AND_NUMBER.fullmatch(cell):
        return bool(month_number(match["name"] or match["leading"]))
    words = re.findall(r"[^\W\d]+", cell) if len(re.findall(r"\d+", cell)) > 1 else []
    is_dated = len(words) <= 4 and re.search(r"\b(?:19|20)\d\d\b", cell) and any(map(month_number, words))
    return bool(is_dated or LOOKS_DATED.fullmatch(cell) or parse_period(cell))


def _month(parts: dict[str, str]) -> int:
    return (month_number(parts["name"]) or 0) if "name" in parts else int(parts["month"])


@cache
def _months(languages: tuple[str, ...]) -> dict[str, int]:
    """Maps month names to numbers, except ambiguous ones: listopad is November in Polish, and October in Croatian."""
    numbers = defaultdict(set)
    for language in languages:
        for number, name in _names(Locale(language).months.values()):
            numbers[name].add(number)
    numbers |= {"mrz": {3}, "jänner": {1}, "jän": {1}}
    return {name: min(found) for name, found in numbers.items() if len(found) == 1}


def _is_weekday(name: str) -> bool:
    return any(name.casefold() in _weekdays(language) for language in ("en", *LANGUAGES.split()))


@cache
def _weekdays(language: str) -> set[str]:
    return {name for _, name in _names(Locale(language).days.values())}


def _names(contexts: Iterable[dict[str, dict[int, str]]]) -> Iterable[tuple[int, str]]:
    for widths in contexts:
        for width in ("wide", "abbreviated"):
            for number, name in widths[width].items():
                if not (name := name.casefold().rstrip(".").removeprefix("de ")).isdigit():
                    yield number, name


def _year(digits: str) -> int:
    """A whole year. Two digits are read as Excel reads them."""
    return int(digits) + (0 if len(digits) == 4 else 2000 if int(digits) < 30 else 1900)


def _hour(parts: dict[str, str]) -> int:
    hour = int(parts["hour"])
    return hour % 12 + 12 * (parts["half"][0] in "pP") if parts["half"] else hour


def _clock(parts: dict[str, str]) -> str:
    if not parts["hour"]:
        return ""
    fraction = parts["fraction"] if float(parts["fraction"] or 0) else ""
    return f" {time(_hour(parts), int(parts['minute']), int(parts['second'] or 0))}{fraction}"
