"""The rows that an undo's card lists. They are masked as those on a SQL card are."""

from collections import Counter
from collections.abc import Iterator, Sequence

from approvals.masking import MASK, masked
from taskagent.tools.builtin.sql_preview.cells import as_text, is_secret
from taskagent.tools.builtin.sql_preview.engines.engine import Column
from taskagent.tools.undo.record import MAX_CONFLICTS_SHOWN, MAX_SHOWN, Fate, Item
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.reversals import RecordedTable, Reversal
from taskagent.tools.undo.rows.values import Row, Value

SCANNED_CHARACTERS = 4_000  # of a cell; far more than is shown, so that no credential is cut before it is recognised
MOST = {Fate.CONFLICT: MAX_CONFLICTS_SHOWN, Fate.OVERWRITTEN: MAX_CONFLICTS_SHOWN, Fate.UNCHANGED: 0}


def items_of(access: Access, tables: Sequence[RecordedTable], *, is_hidden: bool) -> list[Item]:
    """The first rows of each fate. Each table has its share of those that nobody needs to pick."""
    items: list[Item] = []
    pickable: Counter[Fate] = Counter()
    for table in tables:
        own: Counter[Fate] = Counter()
        for row in table.rows:
            shown = pickable if row.fate in MOST else own
            if shown[row.fate] < MOST.get(row.fate, max(1, MAX_SHOWN // len(tables))):
                shown[row.fate] += 1
                items.append(_item(access, row, is_hidden))
    return items


def _item(access: Access, row: Reversal, is_hidden: bool) -> Item:
    def text(column: Column, value: Value) -> str | None:
        if value is not None and (is_hidden or is_secret(column.name)):
            return MASK
        shown = access.shown(column, value)
        return shown and as_text(masked({column.name: shown[:SCANNED_CHARACTERS]})[column.name])

    shape = row.table.shape
    key = [f"{name} = {text(shape.column(name), value)}" for name, value in zip(shape.key, row.key, strict=True)]
    cells = [(column.name, text(column, now), text(column, goal)) for column, now, goal in _cells(row)]
    return Item(row.id, row.fate, shape.label, ", ".join(key), row.verb, cells, why=row.why)


def _cells(row: Reversal) -> Iterator[tuple[Column, Value, Value]]:
    """Of an update, only those that it changes."""
    if row.table.obstacle:  # its rows were not read
        return
    columns = row.table.shape.columns
    nothing: Row = (None,) * len(columns)
    for column, now, goal in zip(columns, row.now or nothing, row.goal or nothing, strict=True):
        is_known = bool(row.now) or column.name in row.table.names
        if is_known and not (column.is_rowid or column.is_generated) and (row.verb != "update" or now != goal):
            yield column, now, goal
