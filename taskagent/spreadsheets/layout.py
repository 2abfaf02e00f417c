"""Finds the table in a sheet: its header, and the titles, totals and footnotes around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskagent.spreadsheets.dates import parse_date
from taskagent.spreadsheets.limits import SpreadsheetError
from taskagent.spreadsheets.numbers import parse_number
from taskagent.spreadsheets.sheet import Hints, Row
from taskagent.spreadsheets.totals import find_totals, has_total_label

TOP_ROWS = 30
UNIT = re.compile(r"[(\[].{1,15}[)\]]|[-$€£¥%元]|USD|EUR|GBP|CNY|kg|km|pcs|units?")


@dataclass(frozen=True)
class Layout:
    header: Row
    rows: list[Row]
    notes: list[str]


def find_layout(rows: list[Row], hints: Hints) -> Layout:
    start = header_place(rows, hints.header_line)
    header, body = (Row(0, []), rows) if start is None else _header(rows[start], rows[start + 1 :])
    footnotes = _footnotes(header, body)
    units = body[:1] if len(body) > 1 and _is_units(body[0], body[1]) else []
    body = body[len(units) : len(body) - len(footnotes)]
    totals, doubtful = ([], []) if hints.keep_totals else find_totals(header, body)
    skipped = {
        "above the header (set header_line if that is wrong)": rows[: start or 0],
        "as units": units,
        "as a repeat of the header": [row for row in body if row.values == header.values and len(row.values) > 1],
        "as totals (set keep_totals to keep them)": totals,
        "as text below the table": footnotes,
    }
    lines = {row.line for each in skipped.values() for row in each}
    notes = [f"Left out {why}: {listed(each)}." for why, each in skipped.items() if each]
    if doubtful:
        notes.append(f"Kept as data, though labelled like a total: {listed(doubtful)}.")
    if hints.header_line is None and any(
        is_value(cell) and not re.fullmatch(r"(19|20)\d\d", cell) for cell in header.cells
    ):
        notes.append(f"Line {header.line} was taken as the header, but may be data. If so, set header_line to 0.")
    return Layout(header, [row for row in body if row.line not in lines], notes)


def column_names(header: Row, places: Sequence[int]) -> Iterator[str]:
    """Each differs from the others in more than case, as SQL needs."""
    given = [" ".join(header.cell(place).split()) or f"column_{place + 1}" for place in places]
    reserved = {name.casefold() for name in given}
    taken: set[str] = set()
    for name in given:
        candidate, number = name, 1
        while candidate.casefold() in (taken if number == 1 else reserved):
            number += 1
            candidate = f"{name}_{number}"
        taken.add(candidate.casefold())
        reserved.add(candidate.casefold())
        yield candidate


def header_place(rows: list[Row], line: int | None) -> int | None:
    if line is None:
        top = rows[:TOP_ROWS]
        widths = sorted(len(row.filled) for row in top)
        widest = next(row for row in reversed(top) if len(row.filled) == widths[len(widths) * 3 // 4])
        return next(place for place, row in enumerate(top) if not _is_title(row, widest))
    place = next((place for place, row in enumerate(rows) if row.line == line), None)
    if line and place is None:
        raise SpreadsheetError(f"Line {line} is empty, so it cannot be the header.")
    return place


def _is_title(row: Row, typical: Row) -> bool:
    filled, width = row.filled, len(typical.filled)
    if len(filled) >= width or (
        len(filled) > 1 and max([*filled, *row.spanned]) >= typical.filled[-1] and not is_labelled(row)
    ):
        return False
    return len(filled) * 2 <= width or is_labelled(row) or any(map(is_value, row.cells))


def is_labelled(row: Row) -> bool:
    """As in `Printed by:`, with the answer in the next cell."""
    return row.cells[row.filled[0]].rstrip().endswith((":", "："))


def _header(top: Row, below: list[Row]) -> tuple[Row, list[Row]]:
    """A cell that is merged across columns heads the names in the next row."""
    if not (top.spanned and below and all(below[0].cell(place).strip() for place in top.spanned)):
        return top, below
    names, group = [], ""
    for place in range(max(len(top.cells), len(below[0].cells))):
        group = group if place in top.spanned else top.cell(place)
        names.append(" ".join(dict.fromkeys([group, below[0].cell(place)])))
    return Row(top.line, [*names]), below[1:]


def _footnotes(header: Row, rows: list[Row]) -> list[Row]:
    """Lone cells at the end, set off by an empty line or a total."""
    start = len(rows)
    while start > 1 and len(header.filled) > 1 and rows[start - 1].filled == header.filled[:1]:
        start -= 1
    for place in range(start, len(rows)):
        before = rows[place - 1]
        if rows[place].gap_after(before) or has_total_label(before) or rows[place].cell(0) == "```":
            return rows[place:]
    return []


def _is_units(row: Row, below: Row) -> bool:
    over_numbers = any(row.cells[place].strip() != "-" and parse_number(below.cell(place)) for place in row.filled)
    return over_numbers and all(UNIT.fullmatch(row.cells[place].strip()) for place in row.filled)


def is_value(cell: str) -> bool:
    return bool(parse_number(cell) or parse_date(cell))


def listed(rows: list[Row]) -> str:
    shown = [f"line {row.line} ({' | '.join(row.cell(place) for place in row.filled)[:80]})" for row in rows[:5]]
    return ", ".join(shown) + (f" and {len(rows) - 5:,} more" if len(rows) > 5 else "")
