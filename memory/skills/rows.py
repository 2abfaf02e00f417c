"""What expressions can do with the rows of a result. Each raises ValueError where it would have to guess."""

import operator
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from memory.skills.errors import Unsure

MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[ T][0-9]{2}:[0-9]{2}.{0,16})?")
NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")


def listed(result: Any, *nothing_found: str) -> list[Any]:
    """For a tool that says in words that it found nothing."""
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
    """A date is compared with a time by its day, and a time with no zone by the clock on the wall."""
    if not (is_moment(one) and is_moment(other)):
        return float(one), float(other)
    this, that = (value if isinstance(value, datetime) else datetime.fromisoformat(value) for value in (one, other))
    if any(isinstance(value, str) and len(value) == len("2031-02-28") for value in (one, other)):
        return this.date(), that.date()
    return (this, that) if this.tzinfo and that.tzinfo else (this.replace(tzinfo=None), that.replace(tzinfo=None))


TESTS: dict[str, Callable[[Any, Any], bool]] = {
    "is": _is,
    "is not": lambda one, other: not _is(one, other),
    "contains": lambda one, other: str(other).casefold() in str(one).casefold(),
    "is under": lambda one, other: operator.lt(*_comparable(one, other)),
    "is over": lambda one, other: operator.gt(*_comparable(one, other)),
    "is at least": lambda one, other: operator.ge(*_comparable(one, other)),
}
FUNCTIONS: list[Callable[..., Any]] = [
    *(listed, complete, values, indexes, pluck, take, merge, where),
    *(first, last, only, least, greatest, below, above),
]
