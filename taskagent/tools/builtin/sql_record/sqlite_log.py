"""A log of one table's changes, in a TEMP table that TEMP triggers fill. Neither is in the database's file."""

from collections.abc import Iterable, Iterator
from secrets import token_hex

from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

# The entries that each event adds: a letter for what the entry is, and the row that it holds.
ENTRIES = {"INSERT": {"i": "NEW"}, "DELETE": {"d": "OLD"}, "UPDATE": {"o": "OLD", "n": "NEW"}}


class Log:
    def __init__(self, access: Access, shape: Shape) -> None:
        self.access, self.shape = access, shape
        self.name = f"taskagent_{token_hex(8)}"  # so that no statement can name it
        self.columns = [f"c{place}" for place in range(len(shape.columns))]

    def open(self) -> None:
        """Its columns have no type, so that each value keeps its own."""
        self.access.command(f"CREATE TEMP TABLE {self.name} (entry, {', '.join(self.columns)})")
        for event, entries in ENTRIES.items():
            head = f"CREATE TEMP TRIGGER {self.name}_{event} AFTER {event} ON main.{self.access.table(self.shape)}"
            body = "".join(
                f"INSERT INTO {self.name} VALUES ('{letter}', {self.access.columns(self.shape, row)}); "
                for letter, row in entries.items()
            )
            self.access.command(f"{head} BEGIN {body}END")

    def size(self) -> tuple[int, int]:
        """The changes in it, and the bytes of their values."""
        lengths = ", ".join(f"total({self.access.engine.length(column)})" for column in self.columns)
        [(count, *sizes)] = self.access.engine.rows(f"SELECT total(entry != 'n'), {lengths} FROM {self.name}")
        return int(count), int(sum(sizes))

    def changes(self, *, may_be_nested: bool) -> list[Pair]:
        """Each row as it first was, and as it is now. `may_be_nested` if one change of a row can set off another."""
        pairs = list(self._steps())
        if not {old for old, _new in pairs if old}.isdisjoint(new for _old, new in pairs):
            pairs = _joined(pairs)
        if may_be_nested:
            keys = [self.shape.key_of(new) for _old, new in pairs if new]
            pairs = _untangled(pairs, set(self.access.by_key(self.shape, keys)))
        return _with_replacements(pairs, self.shape)

    def close(self) -> None:
        for event in ENTRIES:
            self.access.command(f"DROP TRIGGER IF EXISTS temp.{self.name}_{event}")
        self.access.command(f"DROP TABLE IF EXISTS temp.{self.name}")

    def _steps(self) -> Iterator[Pair]:
        [(letters,)] = self.access.engine.rows(f"SELECT group_concat(entry, '') FROM {self.name}")
        values = ", ".join(map(self.access.exact, self.shape.columns, self.columns))
        rows = self.access.read(self.shape, f"SELECT {values} FROM {self.name} ORDER BY rowid")
        old = None
        for letter, row in zip(letters or "", rows, strict=True):
            if letter == "o":
                old = row
            else:
                yield (row, None) if letter == "d" else (old if letter == "n" else None, row)


def _joined(steps: Iterable[Pair]) -> list[Pair]:
    """Joins each step to the one that made the row from which it starts."""
    origins: dict[Row, Row | None] = {}  # of each state that a row has been in
    ends: dict[Row, Row | None] = {}
    deleted: list[Pair] = []
    for old, new in steps:
        origin = origins.get(old, old) if old else None
        if old:
            ends.pop(old, None)
        if new:
            origins[new] = ends[new] = origin
        elif origin:
            deleted.append((origin, None))
    return [*deleted, *((origin, end) for end, origin in ends.items())]


def _with_replacements(pairs: list[Pair], shape: Shape) -> list[Pair]:
    """A row that REPLACE deletes and inserts again counts once."""
    if all(old for old, _new in pairs) or all(new for _old, new in pairs):
        return pairs
    deleted = {shape.key_of(old): old for old, new in pairs if old and not new}
    kept: list[Pair] = [(old or deleted.pop(shape.key_of(new), None), new) for old, new in pairs if new]
    return [*((old, None) for old in deleted.values()), *kept]


def _untangled(pairs: list[Pair], present: set[Row | None]) -> list[Pair]:
    """Leaves out the states through which a row only passed.

    A cascade is logged before the change that set it off. And after a BEFORE trigger has changed its own row, the
    statement's step starts from the row as it was before that.
    """
    origins = [old for old, _new in pairs]
    starting = {old: place for place, old in enumerate(origins)}
    passing = {place for place, (_old, new) in enumerate(pairs) if new and new not in present}
    for place in sorted(passing):
        if (following := starting.get(pairs[place][1])) is not None:
            origins[following] = origins[place]
            starting[origins[place]] = following
    return [(origins[place], new) for place, (_old, new) in enumerate(pairs) if place not in passing]
