"""The statements that make a SQLite table again, as the database has kept them. Views of it outlast it."""

import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing

from approvals.phrases import say
from taskagent.tools.connections.database import Place
from taskagent.tools.connections.sqlite import SQLiteSession, is_refusal
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row
from taskagent.tools.undo.tables.catalogues.catalogue import Catalogue, Definition, Inexact

ENTRIES = "SELECT type, sql FROM sqlite_master WHERE tbl_name = {name} COLLATE NOCASE AND sql NOT NULL ORDER BY rowid"


class SQLiteCatalogue(Catalogue):
    session: SQLiteSession

    def obstacles(self, shape: Shape, along: Collection[Place]) -> Iterator[str]:
        create = self.definition(shape).create
        try:
            with closing(sqlite3.connect(":memory:")) as trial:
                for statement in create:
                    trial.execute(statement)
        except sqlite3.Error as error:  # it may use a collation or a function that only its own program has
            yield say("Its definition cannot be run here: {reason}.", reason=error)
        try:
            self.session.actions(f"PRAGMA foreign_key_check({self.access.table(shape)})")
        except sqlite3.Error as error:  # a foreign key that points at no unique key would refuse every row
            if not is_refusal(error):
                raise
            yield say("Its definition cannot be run here: {reason}.", reason=error)
        for key in shape.children:  # dropping it would delete or alter their rows
            is_set = " AND ".join(f"{self.access.quote(column)} IS NOT NULL" for column in key.columns)
            referring = f"FROM {self.access.quote(key.label)} WHERE {is_set} LIMIT 1"
            if key.child not in (shape.place, *along) and self.engine.count(referring):
                yield say("Rows of {table} refer to it.", table=key.label)

    def rows(self, shape: Shape) -> list[Row]:
        try:
            return super().rows(shape)
        except sqlite3.Error as error:  # as when a generated column fails
            if not is_refusal(error):
                raise
            raise Inexact(say("Its rows cannot be read.")) from None

    def definition(self, shape: Shape) -> Definition:
        name = self.engine.literal(shape.place[1])
        entries = self.engine.rows(ENTRIES.format(name=name))
        create = [sql for wanted in ("table", "index") for kind, sql in entries if kind == wanted]
        return Definition(create, [*self._position(name), *(sql for kind, sql in entries if kind == "trigger")])

    def is_taken(self, place: Place) -> bool:
        name = self.engine.literal(place[1])
        return bool(self.engine.count(f"FROM sqlite_master WHERE type != 'trigger' AND name = {name} COLLATE NOCASE"))

    def drop(self, shapes: Sequence[Shape]) -> None:
        self.session.defer_foreign_keys()  # the tables may refer to each other
        self.run([f"DROP TABLE {self.access.table(shape)}" for shape in shapes])

    def _position(self, name: str) -> Iterator[str]:
        """Sets the counter of AUTOINCREMENT, which may be past the highest id."""
        if self.is_taken(("", "sqlite_sequence")):
            for (position,) in self.engine.rows(f"SELECT quote(seq) FROM sqlite_sequence WHERE name = {name}"):
                yield f"DELETE FROM sqlite_sequence WHERE name = {name}"
                yield f"INSERT INTO sqlite_sequence VALUES ({name}, {position})"
