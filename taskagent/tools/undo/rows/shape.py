"""What recording and restoring must know of a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

from taskagent.tools.builtin.sql_preview.engines.engine import Column, Key
from taskagent.tools.connections.database import ForeignKey, Place
from taskagent.tools.undo.rows.values import Row


@dataclass(frozen=True, eq=False)
class Shape:
    place: Place
    label: str  # its name, with its schema unless that goes without saying
    columns: Sequence[Column]  # in the order of a row's values
    key: tuple[str, ...]  # the primary key, or else a unique key that allows no NULL, or else nothing
    uniques: Sequence[Key] = ()  # with the primary key
    parents: Sequence[ForeignKey] = ()
    children: Sequence[ForeignKey] = ()
    triggers: Sequence[str] = ()
    is_plain: bool = True  # no rule, policy or conflict clause comes between a statement and its rows
    denied: frozenset[str] = (
        frozenset()
    )  # the verbs, "select" among them, for which the user is known to lack the right
    hides_rows: bool = False  # a policy may keep some of its rows from the user

    @cached_property
    def places(self) -> dict[str, int]:
        return {column.name: place for place, column in enumerate(self.columns)}

    @cached_property
    def key_of(self) -> Callable[[Row], Row]:
        return self.getter(self.key)

    @cached_property
    def content_of(self) -> Callable[[Row], Row]:
        """The values by which rows are compared. Generated ones follow from them, and VACUUM may renumber rowids."""
        return self.getter(one.name for one in self.columns if not (one.is_generated or one.is_rowid))

    def column(self, name: str) -> Column:
        return self.columns[self.places[name]]

    def getter(self, names: Iterable[str]) -> Callable[[Row], Row]:
        """A function that takes these columns' values from a row."""
        places = [self.places[name] for name in names]
        if len(places) > 1:
            return itemgetter(*places)
        return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
