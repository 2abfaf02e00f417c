"""What expressions can call, beside CEL's own functions. Each raises ValueError where it would have to guess."""

import json
import operator
import re
import shlex
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from literals.dates import read_time
from literals.forms import EMAIL
from memory.skills.errors import Unsure

MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}.{0,16})?")
NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
CASES: dict[str, Callable[[str], str]] = {
    "sentence": lambda value: value[:1].upper() + value[1:],
    "title": lambda value: re.sub(r"(?<![\w'])\w", lambda letter: letter[0].upper(), value),
    "lower": str.lower,
    "upper": str.upper,
    "snake": lambda value: "_".join(value.lower().split()),
    "kebab": lambda value: "-".join(value.lower().split()),
}


def listed(result: Any, *nothing_found: str) -> list[Any]:
    """The result as a list, which is empty if the tool said in words that it found nothing."""
    return [] if result in nothing_found else _list(result)


def complete(rows: Any, page: int) -> list[Any]:
    if len(_list(rows)) >= page:
        raise Unsure("the list fills a page, so there may be more")
    return _list(rows)


def values(mapping: dict[str, Any]) -> list[Any]:
    return [mapping[key] for key in sorted(mapping)]


def indexes(rows: Any) -> list[int]:
    return list(range(len(_list(rows))))


def pluck(rows: Any, field: str) -> list[Any]:
    return [row[field] for row in _list(rows)]


def take(rows: Any, count: float) -> list[Any]:
    return _list(rows)[: int(count)]


def merge(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | changes


def where(rows: Any, field: str, test: str, value: Any) -> list[Any]:
    if test not in TESTS:
        raise ValueError(f"the tests are: {', '.join(TESTS)}")
    return [row for row in _list(rows) if row.get(field) is not None and TESTS[test](row[field], value)]


def first(rows: Any) -> Any:
    return _some(rows)[0]


def last(rows: Any) -> Any:
    return _some(rows)[-1]


def only(rows: Any) -> Any:
    if len(_some(rows)) > 1:
        raise Unsure(f"{len(rows)} rows fit, where one was expected")
    return rows[0]


def least(rows: Any, field: str) -> Any:
    return _extreme(min, rows, field)


def greatest(rows: Any, field: str) -> Any:
    return _extreme(max, rows, field)


def below(numbers: Any, limit: float) -> list[Any]:
    return [one for one in _list(numbers) if float(one) < limit]


def above(numbers: Any, limit: float) -> list[Any]:
    return [one for one in _list(numbers) if float(one) > limit]


def is_moment(value: Any) -> bool:
    return isinstance(value, datetime) or (isinstance(value, str) and bool(MOMENT.fullmatch(value)))


def is_number(value: Any) -> bool:
    return type(value) in (int, float) or (isinstance(value, str) and bool(NUMERAL.fullmatch(value)))


def text(value: Any) -> str:
    """A value as it appears inside text."""
    if isinstance(value, datetime):
        return value.isoformat()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, allow_nan=False)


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
    """Moves a time, and writes it in the form in which it was given."""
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
    """Multiplies exactly: it gives a whole number where it is one, and never 110.00000000000001."""
    product = Decimal(str(value)) * Decimal(str(factor))
    return int(product) if abs(product) < 2**64 and product == int(product) else float(product)


def cased(value: str, case: str) -> str:
    return str(CASES[case](value))


def email_addresses(value: str) -> list[str]:
    return list(dict.fromkeys(EMAIL.findall(value)))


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


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "round": round_,
    "sum": sum,
    **{one.__name__: one for one in (number, percent, change, join, add_days, format_date, email_addresses)},
    **{one.__name__: one for one in (sql_text, sql_name, shell_word, markdown_text, plain, bare)},
    **{one.__name__: one for one in (text, times, cased, add_minutes, week_start, month_start, clock, daytime)},
    **{one.__name__: one for one in (listed, complete, values, indexes, pluck, take, merge, where)},
    **{one.__name__: one for one in (first, last, only, least, greatest, below, above)},
}


def _list(rows: Any) -> list[Any]:
    if not isinstance(rows, list):
        raise ValueError(f"a list was expected, not {str(rows)[:80]!r}")
    return rows


def _some(rows: Any) -> list[Any]:
    if not _list(rows):
        raise ValueError("nothing was found")
    return _list(rows)


def _extreme(pick: Callable[[list[Any]], Any], rows: Any, field: str) -> Any:
    keys = [float(value) if is_number(value) else value for value in pluck(_some(rows), field)]
    best = pick(keys)
    return only([row for row, key in zip(rows, keys, strict=True) if key == best])


def _is(one: Any, other: Any) -> bool:
    if is_moment(one) and is_moment(other):
        return bool(operator.eq(*_comparable(one, other)))
    if isinstance(one, str) and isinstance(other, str):
        return one.casefold() == other.casefold()
    return bool(float(one) == float(other) if is_number(one) and is_number(other) else one == other)


def _comparable(one: Any, other: Any) -> tuple[Any, Any]:
    """Two values of one type. A date meets a time by its day, and a time with no zone by the clock on the wall."""
    if not (is_moment(one) and is_moment(other)):
        return float(one), float(other)
    this, that = (value if isinstance(value, datetime) else datetime.fromisoformat(value) for value in (one, other))
    if any(isinstance(value, str) and len(value) == len("2031-02-28") for value in (one, other)):
        return this.date(), that.date()
    return (this, that) if this.tzinfo and that.tzinfo else (this.replace(tzinfo=None), that.replace(tzinfo=None))


def _rounded(value: float, places: int) -> Decimal:
    """Rounds halves up, as a spreadsheet does. Adding zero drops the sign of -0."""
    return Decimal(str(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP) + 0


TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "is": _is,
    "is not": lambda one, other: not _is(one, other),
    "contains": lambda one, other: str(other).casefold() in str(one).casefold(),
    "is under": lambda one, other: operator.lt(*_comparable(one, other)),
    "is over": lambda one, other: operator.gt(*_comparable(one, other)),
    "is at least": lambda one, other: operator.ge(*_comparable(one, other)),
}
