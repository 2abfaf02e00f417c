"""Makes a query's arithmetic, ordering and comparisons right, or refuses it.

SQLite computes on any text: it sums 'Rs. 900' as 0, and finds 'pending' greater than 60. So where a column that holds
text is used as a number or a date, the query is changed to read each value through `Guard.meant`.
"""

import re
import sqlite3
from collections.abc import Callable, Mapping
from functools import partial

from sqlglot import exp
from sqlglot.errors import SqlglotError

from taskagent.spreadsheets.columns import AS_TEXT, has_digit, is_missing
from taskagent.spreadsheets.dates import is_iso, month_number, parse_hours, parse_period, split_zone, zone_offsets
from taskagent.spreadsheets.limits import SpreadsheetError
from taskagent.spreadsheets.numbers import parse_number, whole
from taskagent.spreadsheets.sheet import Column, Table, Value
from taskagent.spreadsheets.truths import parse_truth
from taskagent.spreadsheets.uses import Node, Origin, Query, Use, Way

# The columns of these types keep their text, and count as numbers.
MEANINGS: dict[str, Callable[[str], float | None]] = {
    "boolean": parse_truth,
    "time": parse_hours,
    "month": month_number,
}
CALCULATIONS = (Way.TOTAL, Way.ARITHMETIC)
COMPARISONS = (Way.RANGE, Way.EQUALITY)
PLAIN_NUMBER = re.compile(r" *[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)? *")
SQLITE_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d.*)?|\d\d:\d\d(?::[\d.]+)?|[\d.]+")
START_OF_DATE = re.compile(r"\d{4}(?:-\d\d){0,2}")
MEANT = re.compile(r"meant\((.+?), \d+\)(?: COLLATE (?:boolean|time|month))?")


class Guard:
    """For the queries of one connection."""

    def __init__(self, link: sqlite3.Connection, tables: Mapping[str, Table]) -> None:
        self.tables = tables
        self.refusal = ""  # SQLite drops the message of an error that a function raises
        self._readers: list[Callable[[str], Value]] = []
        self._text, self._edits = "", dict[tuple[int, int], str]()
        link.create_function("meant", 2, self.meant, deterministic=True)
        for kind, parse in {**MEANINGS, "digits": _plain_number}.items():
            link.create_collation(kind, partial(_compare, parse))

    def checked(self, text: str) -> str:
        """The query to run instead. Raises SpreadsheetError if there is none."""
        self._text, self._edits = text, {}
        try:
            query = Query(text, self.tables)
            for use in query.uses():
                _check_units(use, query)
                for origin in use.origins:
                    if origin.column:
                        self._check(use, origin, origin.column)
        except (SqlglotError, RecursionError, KeyError):
            raise SpreadsheetError(
                "How this query uses its columns could not be checked. Write it more simply."
            ) from None
        for (start, end), replacement in sorted(self._edits.items(), reverse=True):
            text = text[:start] + replacement + text[end:]
        return text

    def meant(self, value: Value, reader: int) -> Value:
        try:
            return self._readers[reader](value) if isinstance(value, str) else value
        except SpreadsheetError as error:
            self.refusal = str(error)
            raise

    def _check(self, use: Use, origin: Origin, column: Column) -> None:
        if column.type in MEANINGS:
            self._check_worded(use, origin, column)
        elif column.type == "text":
            self._check_text(use, origin, column)
        elif column.type == "date":
            self._check_date(use, origin, column)
        elif origin.is_direct:
            for other in use.against if use.way in COMPARISONS else []:
                if (
                    other.text
                    and has_digit(other.text)
                    and not (use.way is Way.EQUALITY and other.text in column.values)
                ):
                    self._replace(other.node, str(_number_for(column, other.text)))
        if column.has_strays and use.way is not Way.EQUALITY:
            self._read(origin, partial(_stray, origin, use.way is Way.ASCENDING))

    def _check_worded(self, use: Use, origin: Origin, column: Column) -> None:
        if not origin.is_direct or use.way is Way.ASCENDING:
            return  # The column's collation sorts it.
        parse = MEANINGS[column.type]
        texts = [other for other in use.against if other.text is not None]
        others = [other for other in use.against if other.column and other.column.type == column.type]
        if use.way is Way.EQUALITY and not (others or any(other.is_number for other in use.against)):
            if all(other.text in column.values or parse(other.text or "") is None for other in texts):
                return
        if use.way is Way.CALENDAR:
            self._read(origin, partial(_as_time, origin, parse))
            return
        if use.way is Way.EXTREME:
            if any(isinstance(value, str) and parse(value) is None for value in set(column.values)):
                self._read(origin, partial(_if_understood, origin, parse), f" COLLATE {column.type}")
            return
        self._read(origin, partial(_worded, origin, parse))
        for other in texts:
            if (number := parse(other.text or "")) is not None:
                self._replace(other.node, repr(number))
            elif use.way is Way.RANGE:
                raise SpreadsheetError(f"{other.text!r} cannot be compared with {_like(origin)}. Write it like that.")

    def _check_text(self, use: Use, origin: Origin, column: Column) -> None:
        numbers = [other for other in use.against if other.is_number]
        if column.doubt and not _is_safe_in_doubt(use, origin, column):
            raise SpreadsheetError(column.doubt)
        if not origin.is_direct:
            return
        if use.way in CALCULATIONS or (use.way is Way.RANGE and numbers):
            self._read(origin, partial(_text_as_number, origin))
        elif use.way is Way.CALENDAR or (use.way is Way.RANGE and any(map(_is_date, use.against))):
            self._read(origin, partial(_text_as_date, origin))

    def _check_date(self, use: Use, origin: Origin, column: Column) -> None:
        if origin.is_direct and use.way in CALCULATIONS:
            raise SpreadsheetError(
                f"{_like(origin)} is a date, and SQLite would calculate with its year alone. Use julianday() or strftime()."
            )
        if use.way in COMPARISONS and any(other.is_number for other in use.against):
            raise SpreadsheetError(
                f"{_like(origin)} is a date. It, and what strftime() makes of it, is text that no number matches. "
                "Compare it with a text such as '2031-03-04' or '2031', or CAST the part to INTEGER."
            )
        for other in use.against if origin.is_direct and use.way in COMPARISONS else []:
            if other.text and has_digit(other.text) and not (use.way is Way.EQUALITY and other.text in column.values):
                self._replace(other.node, f"'{_date_for(column, other.text)}'")

    def _read(self, origin: Origin, reader: Callable[[str], Value], collate: str = "") -> None:
        """Has the query read this column's text through `reader`, at this place."""
        if not isinstance(node := origin.node, exp.Column):
            raise SpreadsheetError(
                f"{_like(origin)} holds text that must be read first. Name the column, not its number, and join with ON."
            )
        start, end = node.parts[0].meta["start"], node.parts[-1].meta["end"] + 1
        name = f" AS {self._text[node.this.meta['start'] : end]}" if isinstance(node.parent, exp.Select) else ""
        inner = self._edits.get((start, end), self._text[start:end]).removesuffix(name)
        self._edits[start, end] = f"meant({inner}, {len(self._readers)}){collate}{name}"
        self._readers.append(reader)

    def _replace(self, literal: Node | None, replacement: str) -> None:
        assert literal is not None
        self._edits[literal.meta["start"], literal.meta["end"] + 1] = (
            f" {replacement} " if replacement[0] != "'" else replacement
        )


def collation(column: Column) -> str:
    """What sorts a column that keeps its text, where the alphabet would do it wrongly."""
    if column.type in MEANINGS:
        parse, texts = MEANINGS[column.type], sorted({value for value in column.values if isinstance(value, str)})
        return "binary" if texts == sorted(texts, key=partial(_rank, parse)) else column.type
    is_ragged = column.is_code and len({len(str(value)) for value in column.values if value}) > 1
    return "digits" if is_ragged and not column.doubt else "binary"


def as_written(name: str) -> str:
    """The name that a result's column would have had."""
    while (plain := MEANT.sub(r"\1", name)) != name:
        name = plain
    return name


def _is_safe_in_doubt(use: Use, origin: Origin, column: Column) -> bool:
    """Such a column may still be matched as the text that it is."""
    if use.way is not Way.EQUALITY:
        return column.is_code and origin.is_direct and use.way in CALCULATIONS
    return not origin.is_direct or not any(
        other.is_number
        or _is_date(other)
        or (not column.is_code and other.text and has_digit(other.text) and other.text not in column.values)
        for other in use.against
    )


def _check_units(use: Use, query: Query) -> None:
    own = [origin.column for origin in use.origins if origin.column and origin.is_direct]
    against_zero = bool(use.against) and all(other.node is not None and other.node.name == "0" for other in use.against)
    for column in own:
        table = next(origin.table for origin in use.origins if origin.column is column)
        each = next((other for other in table.columns if other.name == column.unit_column), None) if table else None
        matters = use.way is Way.TOTAL or (column.doubt and use.way is not Way.EQUALITY and not against_zero)
        if each and matters and not query.groups_or_filters_by(each):
            raise SpreadsheetError(column.doubt or f"{column.name} cannot be added up as it is. {each.notes[-1]}")
    others = [origin.column for origin in use.against if origin.column and origin.is_direct]
    units = {column.unit: column.name for column in own + others if column.unit}
    if len(units) > 1:
        listed = " and ".join(f"{name} is in {unit}" for unit, name in units.items())
        if any(map(_is_date, use.origins)):
            raise SpreadsheetError(f"Time zones would be mixed: {listed}. Shift one, as in datetime(x, '+5 hours').")
        raise SpreadsheetError(f"Currencies or units would be mixed: {listed}. Multiply one by a rate first.")


def _is_date(origin: Origin) -> bool:
    return origin.is_direct and origin.column is not None and origin.column.type == "date"


def _number_for(column: Column, text: str) -> float:
    if (plain := _plain_number(text)) is not None:
        return plain
    if not (number := parse_number(text)) or number.is_ambiguous or number.unit not in ("", column.unit):
        raise SpreadsheetError(
            f"{column.name} holds numbers. Compare it with a plain one such as 1200.5, not {text!r}."
        )
    return number.read(".")


def _date_for(column: Column, text: str) -> str:
    if START_OF_DATE.fullmatch(text):
        return text
    written, zone = split_zone(text)
    offsets = zone_offsets({zone, column.unit})
    same_zone = zone in ("", column.unit) or (zone in offsets and offsets[zone] == offsets.get(column.unit))
    if len(readings := set(parse_period(written).values())) != 1 or not same_zone:
        raise SpreadsheetError(
            f"{column.name} holds dates. Compare it with one like '2031-03-04' or '2031-03-04 17:00', not {text!r}."
        )
    has_days = any(isinstance(value, str) and len(value) == len("2031-03-04") for value in column.values)
    return min(readings).removesuffix(" 00:00:00") if has_days else min(readings)


def _stray(origin: Origin, keeps_words: bool, text: str) -> Value:
    """A word among numbers or dates is no value. Anything with a digit in it may be one that was not understood."""
    if not has_digit(text):
        return text if keeps_words else None
    if origin.column and origin.column.type == "date" and is_iso(text):
        return text
    raise _refusal(origin, text, f"was not understood. Leave such rows out with WHERE, or correct the file. {AS_TEXT}")


def _worded(origin: Origin, parse: Callable[[str], float | None], text: str) -> Value:
    number = parse(text)
    return _stray(origin, False, text) if number is None else number


def _if_understood(origin: Origin, parse: Callable[[str], float | None], text: str) -> Value:
    return None if _worded(origin, parse, text) is None else text


def _as_time(origin: Origin, parse: Callable[[str], float | None], text: str) -> Value:
    if not isinstance(hours := _worded(origin, parse, text), float):
        return _text_as_date(origin, text)
    if not 0 <= hours < 24:
        raise _refusal(origin, text, "is no time of day. Calculate with the column itself, which counts in hours.")
    minutes, seconds = divmod(round(hours * 3600), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"


def _text_as_number(origin: Origin, text: str) -> Value:
    if is_missing(text):
        return None
    if (number := _plain_number(text)) is None:
        way_out = "Leave such rows out with WHERE, match it as text, or make a number of it with replace() and CAST."
        raise _refusal(origin, text, f"is not a number. {way_out}")
    return number


def _text_as_date(origin: Origin, text: str) -> Value:
    if is_missing(text):
        return None
    if not SQLITE_TIME.fullmatch(text):
        way_out = "Leave such rows out with WHERE, or put it in the form 2031-03-04 with substr()."
        raise _refusal(origin, text, f"is not a date that SQLite reads. {way_out}")
    return text


def _plain_number(text: str) -> float | None:
    if not PLAIN_NUMBER.fullmatch(text):
        return None
    return int(text) if text.isdigit() and len(text) < 19 else whole(float(text))


def _refusal(origin: Origin, text: str, why: str) -> SpreadsheetError:
    assert origin.column and origin.table
    lines = (line for line, value in zip(origin.table.lines, origin.column.values, strict=False) if value == text)
    where = next((f" on line {line}" for line in lines), "")
    return SpreadsheetError(f"In {origin.column.name}, {text[:40]!r}{where} {why}")


def _like(origin: Origin) -> str:
    assert origin.column
    return f"{origin.column.name} (such as {next(filter(None, origin.column.values), '')!r:.40})"


def _rank(parse: Callable[[str], float | None], text: str) -> tuple[float, str]:
    return float("inf") if (number := parse(text)) is None else number, text


def _compare(parse: Callable[[str], float | None], left: str, right: str) -> int:
    return 0 if left == right else -1 if _rank(parse, left) < _rank(parse, right) else 1
