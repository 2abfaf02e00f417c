"""What expressions can call, beside CEL's own functions."""

import json
import re
import shlex
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from memory.skills import rows
from memory.skills.dates import read_time


def text(value: Any) -> str:
    """A value as it appears inside text."""
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, allow_nan=False)


def _rounded(value: float, places: int) -> Decimal:
    """Halves go up, as in a spreadsheet. Adding zero drops the sign of -0."""
    return Decimal(str(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP) + 0


def round_(value: float, places: int = 0) -> float:
    return float(_rounded(value, places)) if places else int(_rounded(value, 0))


def number(value: float, places: int = 0) -> str:
    return f"{_rounded(value, places):,f}"


def percent(part: float, whole: float) -> str:
    return f"{number(100 * part / whole, 1)}%" if whole else "n/a"


def change(new: float, old: float) -> str:
    return ("+" if old and new > old else "") + percent(new - old, abs(old))


def join(items: list[Any], separator: str) -> str:
    return separator.join(map(text, items))


def add_days(day: str, days: int) -> str:
    return (date.fromisoformat(day) + timedelta(days=days)).isoformat()


def format_date(day: str, pattern: str) -> str:
    return date.fromisoformat(day).strftime(pattern)


def add_minutes(moment: str, minutes: float) -> str:
    """Written as it was given."""
    moved = datetime.fromisoformat(moment[:16]) + timedelta(minutes=minutes)
    return moved.isoformat(moment[10], "minutes") + moment[16:]


def week_start(day: str) -> str:
    return add_days(day, -date.fromisoformat(day).weekday())


def month_start(day: str, months: int = 0) -> str:
    given = date.fromisoformat(day)
    year, month = divmod(given.year * 12 + given.month - 1 + months, 12)
    return date(year, month + 1, 1).isoformat()


def clock(words: str) -> str:
    return read_time(words, is_daytime=False).isoformat("minutes")


def daytime(words: str) -> str:
    return read_time(words, is_daytime=True).isoformat("minutes")


def times(value: float | str, factor: float = 1) -> float:
    """A whole number where it is one, and never 110.00000000000001."""
    product = Decimal(str(value)) * Decimal(str(factor))
    return int(product) if product == int(product) else float(product)


def cased(value: str, case: str) -> str:
    return str(CASES[case](value))


def plain(value: Any) -> str:
    if not re.fullmatch(r"[\w@.,:#+ -]*", text(value)) or "--" in text(value):
        raise ValueError(f"{text(value)[:80]!r} has marks that could change a query or a command")
    return text(value)


def bare(value: Any) -> str:
    if not re.fullmatch(r"\w[\w@.:+-]*", plain(value)) or ".." in text(value):
        raise ValueError(f"{text(value)[:80]!r} is not one plain word")
    return text(value)


def sql_text(value: Any) -> str:
    return "'" + text(value).replace("'", "''") + "'"


def sql_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def shell_word(value: Any) -> str:
    if text(value).startswith("-"):
        raise ValueError("a word that starts with - would be read as an option")
    return shlex.quote(text(value))


def markdown_text(value: Any) -> str:
    return re.sub(r"[\\`*_\[\]<>|#!~&]", r"\\\g<0>", " ".join(text(value).split()))


CASES: dict[str, Callable[[str], str]] = {
    "sentence": lambda value: value[:1].upper() + value[1:],
    "title": lambda value: re.sub(r"(?<![\w'])\w", lambda letter: letter[0].upper(), value),
    "lower": str.lower,
    "upper": str.upper,
    "snake": lambda value: "_".join(value.lower().split()),
    "kebab": lambda value: "-".join(value.lower().split()),
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "round": round_,
    "sum": sum,
    **{one.__name__: one for one in (number, percent, change, join, add_days, format_date)},
    **{one.__name__: one for one in (sql_text, sql_name, shell_word, markdown_text, plain, bare)},
    **{one.__name__: one for one in (text, times, cased, add_minutes, week_start, month_start, clock, daytime)},
    **{one.__name__: one for one in rows.FUNCTIONS},
}
