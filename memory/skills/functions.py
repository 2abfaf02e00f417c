"""What expressions can call, beside CEL's own functions."""

import json
import re
import shlex
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any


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


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "round": round_,
    "sum": sum,
    **{one.__name__: one for one in (number, percent, change, join, add_days, format_date)},
    **{one.__name__: one for one in (sql_text, sql_name, shell_word, markdown_text)},
}
