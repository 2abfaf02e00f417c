"""Rows as they were before the statement that has just run, on a database server.

A transaction cannot see the versions that it has replaced, but until it commits every other connection sees just those.
It holds a lock on each, so nobody else can have changed them since. A second connection therefore reads them exactly,
with no right but SELECT, and after the statement has told which rows it chose.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from approvals.phrases import say
from taskagent.tools.builtin.sql_record.recorder import Unrecordable
from taskagent.tools.connections.database import ForeignKey, Place, ServerSession, Session
from taskagent.tools.errors import ToolError
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.access.access import Access, Match
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

T = TypeVar("T")
# A change of schema that waits for the write also holds up whoever comes after it, and the write waits for this reader.
LOCK_SECONDS = 2


class Past:
    def __init__(self, writer: Access, session: ServerSession) -> None:
        self.writer, self.session = writer, session
        self.latest: dict[Shape, dict[Row, Row | None]] = {}  # what the call's earlier statements left under each key
        self.emptied: set[Place] = set()  # `latest` has all the rows of these, and no other connection can read them
        self._engine = writer.engine_class(writer.database, session.deadline - time.monotonic())
        self._reader: Access | None = None

    def by_key(self, shape: Shape, keys: Sequence[Row]) -> list[Row | None]:
        latest = self.latest.get(shape, {})
        others = [key for key in keys if key not in latest] if latest else keys
        committed = self._read(shape, others, lambda reader: reader.by_key(shape, others)) or [None] * len(others)
        if not latest:
            return committed
        # The database may take a key that is spelled otherwise for the same one.
        found = (row and latest.get(shape.key_of(row), row) for row in committed)
        return [latest[key] if key in latest else next(found) for key in keys]

    def matching(self, shape: Shape, names: Sequence[str], values: Sequence[Row]) -> list[Match]:
        committed = self._read(shape, values, lambda reader: reader.matching(shape, names, values))
        return self._as_left(shape, names, values, committed)

    def referring(self, parent: Shape, link: ForeignKey, child: Shape, values: Sequence[Row]) -> list[Match]:
        committed = self._read(child, values, lambda reader: reader.referring(parent, link, child, values))
        return self._as_left(child, link.columns, values, committed)

    def advance(self, shape: Shape, pairs: Sequence[Pair]) -> None:
        """Takes in a statement's changes, for the next statement."""
        latest = self.latest.setdefault(shape, {})
        latest.update({shape.key_of(old): None for old, _new in pairs if old})
        latest.update({shape.key_of(new): new for _old, new in pairs if new})

    def forget(self, shape: Shape) -> None:
        """Takes in that a table has been dropped."""
        self.latest.pop(shape, None)
        self.emptied.add(shape.place)

    def release(self) -> None:
        """Gives up the reader's locks, which a later TRUNCATE or DROP would wait for."""
        if self._reader:
            self._ask(lambda session: session.roll_back())
            self._reader = None

    def close(self) -> None:
        self._engine.close()

    def _as_left(self, shape: Shape, names: Sequence[str], values: Sequence[Row], found: list[Match]) -> list[Match]:
        """Puts the rows that earlier statements have changed in place of their committed versions."""
        if not (latest := self.latest.get(shape)):
            return found
        value_of, places = shape.getter(names), {value: place for place, value in enumerate(values)}
        matches = {row: places[value_of(row)] for row in latest.values() if row and value_of(row) in places}
        for place, committed in found:
            if (row := latest.get(shape.key_of(committed), committed)) and value_of(row) == value_of(committed):
                matches[row] = place
        return [(place, row) for row, place in matches.items()]

    def _read(self, shape: Shape, values: Iterable[Row], read: Callable[[Access], list[T]]) -> list[T]:
        if not values or shape.place in self.emptied:
            return []
        return self._ask(lambda session: read(self._reader or self._begin(session)))

    def _begin(self, session: Session) -> Access:
        assert isinstance(session, ServerSession)
        session.read_afresh(LOCK_SECONDS)
        if session.which_server() != self.session.which_server():
            raise Unrecordable(say("A second connection, which reads the rows as they were, reached another server."))
        self._reader = access_to(self.writer.database, session)
        self._reader.gather = self.writer.gather
        return self._reader

    def _ask(self, question: Callable[[Session], T]) -> T:
        try:
            return self._engine.ask(question)
        except ToolError:
            raise Unrecordable(say("A second connection could not read the rows as they were.")) from None
