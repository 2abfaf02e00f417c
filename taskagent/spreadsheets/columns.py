"""Gives columns their types. A value with two readings is settled by the rest of its table or a hint, or not at all."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from taskagent.spreadsheets.dates import parse_date
from taskagent.spreadsheets.numbers import is_formatted, is_identifier, parse_number
from taskagent.spreadsheets.sheet import Column, Hints, StoredNumber, Value

MISSING = {"-", "--", "\u2013", "\u2014", "n/a", "na", "n.a.", "null", "none", "nan", "\\n"}
ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
SETTLE = {"number": 'decimal_mark to "." or ","', "date": "date_order to day_first or month_first"}
DATE_NAME = re.compile(r"date|datum|fecha|日期", re.IGNORECASE)
DAY_NUMBER = re.compile(r"[345][0-9]{4}(\.[0-9]+)?")
PADDED = re.compile(r"0[0-9]{1,14}")
SAMPLE = 200
Readings = Mapping[str, Value]


@dataclass
class Cells:
    """One column's text."""

    name: str
    cells: list[str]
    lines: list[int]

    @cached_property
    def present(self) -> list[str]:
        return [cell for cell in self.cells if cell and not _is_missing(cell)]

    @cached_property
    def sample(self) -> list[str]:
        return list(islice(self.present, 0, None, len(self.present) // SAMPLE + 1))

    @cached_property
    def kind(self) -> str:
        if sum(bool(parse_date(cell)) for cell in self.sample) * 2 > len(self.sample):
            return "date"
        return "number" if self._is_numeric() else "text"

    def _is_numeric(self) -> bool:
        """Formatted amounts outweigh a placeholder however often it is repeated, and a stray 05."""
        words = [cell for cell in self.sample if not parse_number(cell)]
        amounts = sum(map(is_formatted, self.sample))
        if len(words) * 2 >= len(self.sample) and amounts < max(len(set(words)), 1):
            return False
        if amounts < max(sum(map(is_identifier, self.sample)), 1):
            return not any(map(is_identifier, self.present))
        return all(PADDED.fullmatch(cell) for cell in self.present if is_identifier(cell))

    @cached_property
    def readings(self) -> list[Readings]:
        parse = parse_date if self.kind == "date" else _number_readings
        known = {cell: parse(cell) for cell in set(self.cells) if not isinstance(cell, StoredNumber)}
        return [_number_readings(cell) if isinstance(cell, StoredNumber) else known[cell] for cell in self.cells]

    @cached_property
    def evidence(self) -> set[str]:
        """The conventions that some value can only be read by."""
        return {convention for readings in self.readings if len(readings) == 1 for convention in readings}

    def example(self, places: Iterable[int]) -> str:
        return next((f"{self.cells[place][:40]!r} on line {self.lines[place]}" for place in places), "")


def typed_columns(columns: Sequence[Cells], hints: Hints) -> Iterator[Column]:
    as_text = {name.casefold() for name in hints.text_columns}
    typed = [column for column in columns if column.name.casefold() not in as_text and column.kind != "text"]
    for column in columns:
        if not any(column is other for other in typed):
            yield _text(column, *([] if column.name.casefold() in as_text else _text_notes(column)))
            continue
        nearby = {convention for other in typed if other.kind == column.kind for convention in other.evidence}
        hint = hints.date_order if column.kind == "date" else hints.decimal_mark
        own = column.evidence if len(column.evidence) == 1 else None
        yield _converted(column, own or ({hint} if hint else nearby))


def _converted(column: Cells, conventions: set[str]) -> Column:
    doubt = column.example(place for place, each in enumerate(column.readings) if len(set(each.values())) > 1)
    if doubt and len(conventions) != 1:
        note = f"{column.name} was left as text, as {doubt} can be read in two ways. Set {SETTLE[column.kind]}."
        return _text(column, note)
    convention = min(conventions, default="")
    values = [_value(cell, each, convention) for cell, each in zip(column.cells, column.readings, strict=True)]
    notes = list(_notes(column))
    if doubt and not column.evidence and column.kind == "number":
        notes.append(f"In {column.name}, {doubt} was read with {convention!r} as the decimal mark.")
    elif doubt and not column.evidence:
        notes.append(f"In {column.name}, {doubt} was read {convention.replace('_', ' ')}.")
    whole = all(isinstance(value, int | None) for value in values)
    return Column(column.name, "date" if column.kind == "date" else "integer" if whole else "number", values, notes)


def _value(cell: str, readings: Readings, convention: str) -> Value:
    if readings:
        return readings.get(convention, next(iter(readings.values())))
    return None if not cell or _is_missing(cell) else str(cell)


def _notes(column: Cells) -> Iterator[str]:
    unread = [place for place, each in enumerate(column.readings) if not each and column.cells[place]]
    if missing := column.example(place for place in unread if _is_missing(column.cells[place])):
        yield f"In {column.name}, values like {missing} are empty."
    if odd := [place for place in unread if not _is_missing(column.cells[place])]:
        yield f"In {column.name}, what is not a {column.kind} stays text: {len(odd):,}, first {column.example(odd)}."
    if column.kind == "number" and (
        padded := column.example(place for place, cell in enumerate(column.cells) if PADDED.fullmatch(cell))
    ):
        yield f"In {column.name}, values like {padded} were read as numbers. text_columns keeps their zeros."
    if DATE_NAME.search(column.name) and all(map(DAY_NUMBER.fullmatch, column.present)):
        yield f"{column.name} may hold Excel's day numbers, which date('1899-12-30', n || ' days') turns into dates."
    if column.kind == "number":
        dressed = (cell for cell in set(column.present) if not (cell[0].isdigit() and cell[-1].isdigit()))
        units = sorted({number.unit for number in map(parse_number, dressed) if number and number.unit})
        if len(units) > 1:
            yield f"{column.name} mixes {' and '.join(units)}, which were dropped. text_columns keeps them."
        elif units:
            yield f"{column.name} is in {units[0]}{', so 5% is 0.05' if units == ['%'] else ''}."


def _text_notes(column: Cells) -> Iterator[str]:
    if amount := next(filter(is_formatted, column.sample), None):
        example = column.example([column.cells.index(amount)])
        yield f"{column.name} is text, as much of it is not amounts. A sum would misread values like {example}."


def _text(column: Cells, *notes: str) -> Column:
    unsettled = bool(notes) and column.kind == "number"
    return Column(column.name, "text", [str(cell) or None for cell in column.cells], list(notes), unsettled)


def _number_readings(cell: str) -> Readings:
    return number.readings if (number := parse_number(cell)) else {}


def _is_missing(cell: str) -> bool:
    return (lowered := cell.lower()) in MISSING or lowered in ERRORS
