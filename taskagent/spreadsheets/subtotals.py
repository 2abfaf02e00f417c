"""Finds rows that are the sum of their neighbours under a name of their own, as France is below Paris and Lyon.

Nothing proves that such a row is no data, so it is kept. If chance is unlikely, it is marked in a column of its own.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from taskagent.spreadsheets.columns import free_name
from taskagent.spreadsheets.dates import parse_date
from taskagent.spreadsheets.sheet import Column, Row, Table, Value
from taskagent.spreadsheets.totals import is_sum, is_total_label

MAX_GROUP = 10_000
UNLIKELY = 30  # the odds against chance from which rows are marked

Groups = dict[int, list[int]]  # the places of each subtotal's rows, by its own place


def with_subtotals(table: Table, rows: list[Row]) -> Table:
    numeric = [column.values for column in table.columns if column.is_numeric]
    has_names = len(numeric) < len(table.columns)
    notes = []
    for side, order in (("above", range(len(rows))), ("below", range(len(rows))[::-1])):
        agreeing: defaultdict[tuple[int, ...], list[float]] = defaultdict(list)
        for values in numeric:
            if groups := dict(_groups(values, order)):
                agreeing[tuple(groups)].append(_odds(groups, values, rows, order[-1]))
        for places, odds in sorted(agreeing.items(), key=lambda pair: -math.prod(pair[1])):
            found = f"{_named(table, places[0])} equals the sum of the rows {side} it"
            is_disputed = sum(bool(values[places[0]]) for values in numeric) >= 2 * len(odds)
            # Columns in proportion, such as a price and its tax, have the same odds and count once.
            if has_names and math.prod(set(odds)) >= UNLIKELY * (3 if is_disputed else 1):
                return _marked(table, set(places), found)
            if len(odds) == len(numeric) or abs(places[0] - order[0]) > 2:
                notes.append(f"{found}. It was kept, but may be a total.")
    return replace(table, notes=table.notes + notes[:1])


def _groups(values: Sequence[Value], order: range) -> Iterator[tuple[int, list[int]]]:
    """After the first, a group may have a single row, and a total may span all the groups so far."""
    members: list[int] = []
    total = closed = 0.0
    for place in order:
        if not (value := values[place]) or isinstance(value, str):
            continue
        if len(members) > (0 if closed else 1) and is_sum(value, total):
            yield place, members
            members, total, closed = [], 0.0, closed + total
        elif closed and is_sum(value, closed + total) and (members or place == order[-1]):
            yield place, []
        elif len(members) < MAX_GROUP:
            members.append(place)
            total += value
        else:
            return


def _odds(groups: Groups, values: Sequence[Value], rows: list[Row], last: int) -> float:
    """Roughly. That 10 and 20 are followed by 30 says little, and that 127 and 85 are followed by 212 says more."""
    full = {place: members for place, members in groups.items() if len(members) > 1}
    covers_table = last in groups and sum(map(len, full.values())) > 2
    odds = 10.0 if covers_table else 1.0
    for place, members in full.items():
        cents = [round(value * 100) for at in members if isinstance(value := values[at], int | float)]
        odds *= abs(sum(cents)) / (math.gcd(*cents) or 1) if len(set(cents)) > 1 else 1
        if _look(rows[place]) not in {_look(rows[at]) for at in members}:
            odds *= UNLIKELY
        elif any(map(parse_date, rows[place].cells)):
            return 1  # It is dated like any other entry.
        elif any(map(is_total_label, rows[place].cells)):
            odds *= UNLIKELY
    return odds


def _look(row: Row) -> tuple[object, ...]:
    label = row.cell(row.filled[0])
    return (
        tuple(row.filled),
        tuple(row.formulas),
        label[0].isspace(),
        label[0].isdigit(),
        label.isupper() and len(label) > 4,
    )


def _marked(table: Table, places: set[int], found: str) -> Table:
    name = free_name("subtotal", {column.name.casefold() for column in table.columns})
    others = f", one of {len(places):,} such rows" if len(places) > 1 else ""
    note = (
        f"{found}{others}. What seems to be a subtotal has 1 in {name}. "
        f"Leave it out with WHERE NOT {name}, or set keep_totals if it is data."
    )
    marks = Column(name, "integer", [int(place in places) for place in range(len(table.lines))], [note])
    return replace(table, columns=[*table.columns, marks], notes=[*table.notes, note], subtotals=marks)


def _named(table: Table, place: int) -> str:
    label = next((str(c.values[place]) for c in table.columns if c.type == "text" and c.values[place]), "")
    return f"Line {table.lines[place]} ({label[:40]})" if label else f"Line {table.lines[place]}"
