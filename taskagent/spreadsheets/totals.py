"""Tells totals from data. A label that a real row could have too is believed only if the numbers bear it out."""

import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from taskagent.spreadsheets.numbers import parse_number
from taskagent.spreadsheets.sheet import Column, Row, Value

WORD = (
    r"(?:(?:grand|sub)[- ]?)?totals?|total (?:général|general)|sum|(?:gesamt|zwischen)?summe|(?:gesamt|teil)ergebnis"
    r"|gesamt|insgesamt|totale|totaal|[合总小共]\s*计|[合總小]\s*計|汇总"
)
PLAIN = re.compile(WORD, re.IGNORECASE)
QUALIFIED = re.compile(rf"(?:{WORD})[ :]+(?P<of>.+)|.+(?: (?:{WORD}|ergebnis)|汇总|[合总小]计)", re.IGNORECASE)
MEASURE = re.compile(r"\b(?:sales|revenue|income|amount|costs?|expenses|due|net|gross|umsatz|kosten)\b", re.IGNORECASE)
ROUNDING = 0.011
GROUPS = 50  # how many subtotals a total of a higher level may span


class Sums:
    """What the rows so far come to, by column and decimal mark. Rows are parsed only once a sum is asked for."""

    def __init__(self) -> None:
        self.unread: list[Row] = []
        self.sums: defaultdict[tuple[int, str], float] = defaultdict(float)
        self.labels: set[str] = set()
        self.group_starts: deque[dict[tuple[int, str], float]] = deque(maxlen=GROUPS)

    def close_group(self) -> None:
        self._catch_up()
        self.group_starts.append(dict(self.sums))

    def come_to(self, row: Row) -> bool:
        self._catch_up()
        return any(
            _equal(value, self.sums[key] - start.get(key, 0))
            for key, value in _numbers(row)
            for start in ({}, *self.group_starts)
        )

    def _catch_up(self) -> None:
        for row in self.unread:
            self.labels.add(_label(row).casefold())
            for key, value in _numbers(row):
                self.sums[key] += value
        self.unread.clear()


def find_totals(header: Row, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The totals, and the rows that are only labelled like one."""
    totals, doubtful, sums = [], [], Sums()
    sums.unread += rows[:1]
    for place, row in enumerate(rows[1:], 1):
        before, is_last = rows[place - 1], row is rows[-1]
        unlabelled = is_last and place > 1 and row.filled[0] > before.filled[0] and _are_numbers(row, row.filled)
        labelled = has_total_label(row)
        if _is_plain_total(row, before, is_last) or (
            (labelled or unlabelled) and sums.come_to(row) and not _is_name(row, header, sums.labels)
        ):
            totals.append(row)
            if not is_last:
                sums.close_group()
        else:
            sums.unread.append(row)
            doubtful += [row] if labelled and any(_numbers(row)) else []
    return totals, doubtful


def has_total_label(row: Row) -> bool:
    return len(label := _label(row)) < 100 and bool(PLAIN.fullmatch(label) or QUALIFIED.fullmatch(label))


def sum_notes(columns: Sequence[Column], lines: list[int]) -> Iterator[str]:
    """Finds a total in any language. That two rows add up to a third in just one of many columns is mere chance."""
    numeric = [column for column in columns if column.type in ("integer", "number")]
    found = Counter(place for column in numeric for place in _running_totals(column.values))
    if places := [place for place, count in found.items() if place > 2 or count == len(numeric)]:
        yield f"Line {lines[max(places)]} equals the sum of the rows above it. It was kept, but may be a total."


def _running_totals(values: list[Value]) -> Iterator[int]:
    total, count = 0.0, 0
    for place, value in enumerate(values):
        if value and not isinstance(value, str):
            if count > 1 and _equal(value, total):
                yield place
            total, count = total + value, count + 1


def _is_plain_total(row: Row, before: Row, is_last: bool) -> bool:
    """Total is also a company's name, so above the last row a total must have fewer cells or be named otherwise."""
    return (
        bool(PLAIN.fullmatch(_label(row)))
        and _are_numbers(row, row.filled[1:])
        and (is_last or len(row.filled) < len(before.filled) or "Total" not in row.cells)
    )


def _is_name(row: Row, header: Row, labels: set[str]) -> bool:
    """As Total Energies is, unlike Total Sales, or Total North below rows of North."""
    match = None if PLAIN.fullmatch(label := _label(row)) else QUALIFIED.fullmatch(label)
    if not match or not (rest := match["of"]) or not rest[0].isupper() or MEASURE.search(rest):
        return False
    return rest.casefold() not in labels and rest.casefold() not in " ".join(header.cells).casefold()


def _label(row: Row) -> str:
    return next(filter(None, map(str.strip, row.cells)), "").rstrip(":： ")


def _are_numbers(row: Row, places: list[int]) -> bool:
    return all(row.cells[place].strip() == "-" or parse_number(row.cells[place]) for place in places)


def _numbers(row: Row) -> Iterator[tuple[tuple[int, str], float]]:
    for place, cell in enumerate(row.cells):
        if number := parse_number(cell):
            yield from (((place, mark), value) for mark, value in number.readings.items())


def _equal(value: float, total: float) -> bool:
    return value != 0 and math.isclose(value, total, abs_tol=min(ROUNDING, abs(value) / 1000))
