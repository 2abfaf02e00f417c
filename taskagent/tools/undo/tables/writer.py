"""Drops tables, and makes earlier ones again."""

from collections.abc import Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from taskagent.tools.undo.record import PlanChanged
from taskagent.tools.undo.rows.access.access import Batch
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.tables.catalogues.catalogue import Catalogue, Inexact
from taskagent.tools.undo.tables.replacements import Replacement, digest_of
from taskagent.tools.undo.tables.snapshot import Entry, Snapshot, snapshot_of


class Writer:
    def __init__(self, catalogue: Catalogue, tables: Sequence[Replacement]) -> None:
        self.catalogue, self.access, self.tables = catalogue, catalogue.access, tables
        self.present = [table.shape for table in tables if table.shape]
        self.goals = [(table, table.goal) for table in tables if table.goal]
        self.made: list[Replacement] = []

    def hold(self) -> None:
        """Keeps others from the tables that are to be dropped. Raises PlanChanged if one has changed meanwhile."""
        self.catalogue.lock(self.present)
        if any(self._digest(table) != digest_of(table.now) for table in self.tables if table.shape):
            raise PlanChanged

    def drop(self) -> None:
        if self.present:
            self.catalogue.drop(_children_first(self.present))
            self.access.forget()

    def create(self) -> None:
        for table, goal in self.goals:
            self.catalogue.run(goal["create"])
            self.made.append(table)
        self.access.forget()

    def fill(self) -> None:
        shapes = [self._shape(table) for table in self.made]
        self.catalogue.lock(shapes)
        batches = [_batch(shape, goal) for shape, (_, goal) in zip(shapes, self.goals, strict=True) if goal["rows"]]
        places = {table.place for table in self.made}
        if batches and any(key.parent in places for shape in shapes for key in shape.parents):
            self.access.write_together(batches)
        else:
            for batch in batches:
                self.access.write(batch)
        for _table, goal in self.goals:
            self.catalogue.run(goal["finish"])
        self.access.forget()

    def abandon(self) -> None:
        """Removes the tables that it has begun, where a rollback would not."""
        self.access.session.roll_back()
        self.access.forget()
        self.catalogue.unlock()
        if self.made:
            self.catalogue.drop(_children_first([self._shape(table) for table in self.made]))

    def entries(self, *, is_done: bool) -> list[Entry]:
        """For the undo's own record. A database may spell a definition otherwise once it has run it again."""
        return [
            Entry(
                place=table.place,
                label=table.label,
                before=table.now,
                after=self._digest(table) if is_done else digest_of(table.goal),
            )
            for table in self.tables
        ]

    def _shape(self, table: Replacement) -> Shape:
        if not (shape := self.access.shape(*table.place)):
            raise PlanChanged
        return shape

    def _digest(self, table: Replacement) -> str | None:
        if shape := self.access.shape(*table.place):
            with suppress(Inexact):
                return snapshot_of(self.catalogue, shape, [one.place for one in self.tables])["digest"]
        return None


def _batch(shape: Shape, snapshot: Snapshot) -> Batch:
    names = tuple(column.name for column in shape.columns if not column.is_generated)
    values = shape.getter(names)
    return Batch(shape, "insert", names, [values(tuple(row)) for row in snapshot["rows"]])


def _children_first(shapes: Sequence[Shape]) -> list[Shape]:
    by_place = {shape.place: shape for shape in shapes}
    children = {place: {key.child for key in shape.children} - {place} for place, shape in by_place.items()}
    with suppress(CycleError):
        return [by_place[place] for place in TopologicalSorter(children).static_order() if place in by_place]
    return list(shapes)
