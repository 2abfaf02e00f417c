"""Values that hold a row's place in a unique key for a moment, while another row takes the value that it had."""

import re
import secrets
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress

from taskagent.tools.builtin.sql_preview.engines.engine import Column, Key
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.reversals import Reversal
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Value

NUMBER = re.compile(r"(?:tiny|small|medium|big)?int(?:eger)?\b|numeric|decimal|real|double|float", re.IGNORECASE)
TEXT = re.compile(r"(?:var)?char|(?:tiny|medium|long|ci)?text|$", re.IGNORECASE)
TOKEN_LENGTH = 16


def stand_ins(access: Access, key: Key, rows: Sequence[Reversal]) -> Iterator[tuple[str, list[Value]]]:
    """Columns to try, each with a value for every row. A CHECK or a foreign key may refuse any of them."""
    shape = rows[0].table.shape
    linked = {name for link in shape.children for name in link.parent_columns}
    linked |= {name for link in shape.parents for name in link.columns}
    columns = [one for one in map(shape.column, key.columns) if not (one.is_generated or one.is_always_automatic)]
    for column in sorted(columns, key=lambda one: one.name in linked):
        rules = _rules_set_off(column, rows)
        if not rules.isdisjoint({"SET NULL", "SET DEFAULT", ""}):
            continue
        if not (column.is_required or column.name in shape.key or "CASCADE" in rules):  # no child follows a NULL back
            yield column.name, [None] * len(rows)
        if values := _unused(access, shape, column, rows):
            yield column.name, values


def _rules_set_off(column: Column, rows: Sequence[Reversal]) -> set[str]:
    """The ON UPDATE rules through which a stand-in would reach children that the undo does not put back."""
    shape, rules = rows[0].table.shape, set()
    for link in shape.children:
        if column.name in link.parent_columns:
            referred = shape.getter(link.parent_columns)
            if any(row.now and row.goal and referred(row.now) == referred(row.goal) for row in rows):
                rules.add(link.on_update)
    return rules


def _unused(access: Access, shape: Shape, column: Column, rows: Sequence[Reversal]) -> list[Value]:
    if column.type == "uuid":
        return [str(uuid.uuid4()) for _ in rows]
    if column.type.endswith("]"):
        return []
    if TEXT.match(column.type):
        size = re.search(r"\((\d+)\)", column.type)
        length = min(TOKEN_LENGTH, int(size[1])) if size else TOKEN_LENGTH
        return [f"~{secrets.token_hex(TOKEN_LENGTH)}"[:length] for _ in rows]
    if not NUMBER.match(column.type):
        return []
    highest, place = access.highest(shape, column.name), shape.places[column.name]
    for row in rows[0].table.rows:
        with suppress(ValueError):
            highest = max(highest, int(row.goal[place] or 0) if row.goal else 0)
    return [access.whole_number(highest + number) for number in range(1, len(rows) + 1)]
