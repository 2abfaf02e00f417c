"""Splits a sheet that holds several tables, one below or beside another."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from taskagent.spreadsheets.columns import is_missing
from taskagent.spreadsheets.layout import header_place, is_labelled, is_value
from taskagent.spreadsheets.sheet import Hints, Row
from taskagent.spreadsheets.totals import has_total_label

MAX_TABLES = 50
NEARBY = 20  # how many rows above a possible header show what its columns hold
YEAR = re.compile(r"(19|20)\d\d")
HEADING = re.compile(
    r"amount|price|cost|salary|pay|qty|quantity|units|sales|hours|budget|date|金额|数量", re.IGNORECASE
)
PLACEHOLDER = re.compile(r"pending|tb[acd]|unknown|free|open|missing|void|cancell?ed|\?+", re.IGNORECASE)


def find_blocks(rows: list[Row], hints: Hints) -> list[list[Row]]:
    """Each table's rows, with the titles above it."""
    start = header_place(rows, hints.header_line)
    if hints.one_table or start is None:
        return [rows]
    if hints.header_line is None:
        start = _narrow_table(rows, start)
    starts, header = [0], start
    for place in range(start + 2, len(rows) - 1):
        if place > header + 1 and _all_text(rows[place]) and (top := _new_table(rows, header, place)):
            starts.append(top)
            header = place
            if len(starts) == MAX_TABLES:
                break
    stacked = [rows[top:end] for top, end in pairwise([*starts, len(rows)])]
    return [part for block in stacked for part in _side_by_side(block)]


def _narrow_table(rows: list[Row], start: int) -> int:
    """A narrow table above a wide one would pass for its title."""
    for place, row in enumerate(rows[: max(start - 2, 0)]):
        body = [each for each in rows[place + 1 : start] if each.filled == row.filled]
        if _is_header(row) and len(body) > 1 and not any(map(is_labelled, body)) and _valued(body, every=True):
            return place
    return start


def _new_table(rows: list[Row], header: int, place: int) -> int:
    """Where the table starts that this row heads, with its titles. 0 if it is a row of the table above."""
    row, below, top = rows[place], rows[place + 1], place
    is_packed = row.line - rows[max(place - 4, header)].line == min(4, place - header)
    if is_packed and (_all_text(rows[place - 1]) or _all_text(below)):
        return 0
    while top > header + 2 and place - top < 3 and len(rows[top - 1].filled) == 1:
        top -= 1
    gap = sum(after.gap_after(before) for before, after in pairwise(rows[top - 1 : place + 1]))
    if not _is_header(row) or (gap <= below.gap_after(row) > 0 and top == place):
        return 0
    while top < place and not rows[top].gap_after(rows[top - 1]) and gap:
        top += 1  # That is a footnote of the table above.
    if row.values == rows[header].values:
        titles = {_wording(each) for each in rows[max(header - 3, 0) : header] if len(each.filled) == 1}
        return top if gap and titles and top < place and _wording(rows[top]) not in {"", *titles} else 0
    above = rows[max(header + 1, top - NEARBY) : top]
    over_values = _valued(above) & set(row.filled)
    if any(row.value(at) == each.value(at) for each in above for at in over_values):
        return 0
    if not gap:
        headed = over_values & _valued([below])
        return top if len(headed) > 1 or any(HEADING.fullmatch(row.cell(at).strip()) for at in headed) else 0
    is_reshaped = row.filled != rows[header].filled and (
        gap > 1 or top < place or bool(_valued([below]) - _valued(above))
    )
    is_renamed = gap > 1 and bool(set(row.cells) & set(rows[header].cells) - {""})
    return top if (over_values and (_valued([below]) or gap > 1)) or is_reshaped or is_renamed else 0


def _side_by_side(rows: list[Row]) -> Iterator[list[Row]]:
    """An empty column parts two tables if they repeat a name, or one ends before the other."""
    header = rows[start := header_place(rows, None) or 0]
    runs = [list(run) for _, run in groupby(enumerate(header.filled), lambda pair: pair[1] - pair[0])]
    cut = next((right[0][1] for left, right in pairwise(runs) if len(left) > 1 and len(right) > 1), 0)
    if not cut or any(row.cell(cut - 1).strip() for row in rows[start:]):
        yield rows
        return
    left = [part for row in rows if (part := replace(row, values=row.values[:cut])).filled]
    right = [part for row in rows if (part := replace(row, values=[""] * cut + row.values[cut:])).filled]
    lines = (
        [row.line for row in side if row.line > header.line and not has_total_label(row)] for side in (left, right)
    )
    shorter, longer = sorted(lines, key=len)
    ends_early = 1 < len(shorter) < len(longer) and longer[: len(shorter)] == shorter
    if ends_early or set(header.cells[:cut]) & set(header.cells[cut:]) - {""}:
        yield left
        yield from _side_by_side(right)
    else:
        yield rows


def _all_text(row: Row) -> bool:
    """A quick test, before `_is_header`. Years may head columns."""
    for value in row.values:
        if (value[:1].isdigit() if isinstance(value, str) else True) and not YEAR.fullmatch(str(value)):
            return False
    return True


def _is_header(row: Row) -> bool:
    names = [row.cell(place).strip() for place in row.filled]
    years = [int(name) for name in names if YEAR.fullmatch(name)]
    if len(names) < 2 or len(set(names)) < len(names) or has_total_label(row) or is_labelled(row):
        return False
    if len(years) == 1 or any(abs(later - year) != 1 for year, later in pairwise(years)):
        return False
    return not any(
        is_missing(name) or PLACEHOLDER.fullmatch(name) or (is_value(name) and not YEAR.fullmatch(name))
        for name in names
    )


def _valued(rows: list[Row], every: bool = False) -> set[int]:
    """The places where most of these rows, or every one, have a number or a date."""
    places = [place for row in rows for place in row.filled if is_value(row.cell(place))]
    return {place for place in set(places) if places.count(place) > (len(rows) - 1 if every else len(rows) / 2)}


def _wording(title: Row) -> str:
    return re.sub(r"(?i)page \d+.*", "", "".join(title.cells))
