"""Records the tables that a call drops. Its other statements are left to the database's own recorder."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import chain

from approvals.phrases import say, sentences
from taskagent.tools.builtin.sql_preview.writes import every_write
from taskagent.tools.builtin.sql_record.recorder import Executed, Overtaken, Recorder, Unrecordable, run_plainly
from taskagent.tools.builtin.sql_record.size import Size
from taskagent.tools.connections.database import Place
from taskagent.tools.errors import NoAnswer, ToolError
from taskagent.tools.undo.record import Record
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.tables.catalogues import catalogue_of
from taskagent.tools.undo.tables.catalogues.catalogue import Inexact
from taskagent.tools.undo.tables.snapshot import Entry, record_of, rows_in, snapshot_of


class DropRecorder(Recorder):
    """It reads each table before the call's first statement, so that earlier changes to it are undone too."""

    def __init__(self, inner: Recorder) -> None:
        super().__init__(inner.database, inner.session, inner.statements, inner.keep)
        self.inner, self.recording = inner, inner.recording
        self.catalogue = catalogue_of(self.access)
        self.entries: list[Entry] = []

    def obstacle_to_call(self) -> str:
        return self.inner.obstacle_to_call() if self.catalogue.can_roll_back else ""

    def functions_that_write(self, names: Collection[str]) -> list[str]:
        return self.inner.functions_that_write(names)

    def foresee(self, statement: str) -> Sequence[str]:
        if statement not in self._dropped:
            return self.inner.foresee(statement)
        tables = self._dropped[statement]
        gaps = [_gap(label, why) for label, shape in tables.items() if (why := self._obstacle(shape))]
        if gaps and len(gaps) == len(tables):
            raise Unrecordable(sentences(*gaps))
        return gaps

    def begin(self) -> None:
        if self.catalogue.can_roll_back:
            self.access.keep_others_out(self._kept)
            self._read_tables()
            self.inner.begin()

    def execute(self, statement: str) -> Executed:
        return self.inner.execute(statement) if self.catalogue.can_roll_back else self._drop_for_good(statement)

    def record(self) -> Record | None:
        if not self.catalogue.can_roll_back:
            return None
        record = record_of(self.database, self.entries, self.inner.record())
        Size(self.access).add(rows_in(record))
        return record

    def close(self) -> None:
        self.inner.close()

    def _drop_for_good(self, statement: str) -> Executed:
        """On MySQL, where the DROP is alone and commits by itself. Under a lock it may name only locked tables."""
        named, present = self._named(statement), self._dropped[statement]
        names = [".".join(map(self.access.quote, filter(None, named[label]))) for label in present]
        if names and (absent := sorted(named.keys() - present.keys())):
            if not self.access.engine.code(statement).starts("drop", "table", "if", "exists"):
                raise ToolError(f"{self.database.name} has no table {absent[0]}, so nothing was dropped.")
            statement = f"DROP TABLE IF EXISTS {', '.join(names)}"
        if names:
            self.session.lock(names)
        self._read_tables()
        self.keep(record_of(self.database, self.entries, self.recording.record()))
        try:
            return run_plainly(self.session, statement)
        except Exception as error:  # MariaDB drops the tables that it can. A plain failure would discard their record.
            if gone := [label for label in present if not self.catalogue.is_taken(named[label])]:
                raise NoAnswer(f"It failed after it had dropped {', '.join(gone)}: {error.args[-1]}") from None
            raise

    def _named(self, statement: str) -> dict[str, Place]:
        engine = self.access.engine
        writes = every_write(engine.code(statement), engine.dialect)
        return {write.target.label: engine.locate(write.target) for write in writes}

    @cached_property
    def _dropped(self) -> dict[str, dict[str, Shape | None]]:
        """For each DROP TABLE, its tables as it names them. Those that do not exist are left out."""
        return {
            statement: {
                label: self.access.shape(*place)
                for label, place in self._named(statement).items()
                if self.catalogue.is_taken(place)
            }
            for statement in self.statements
            if self.access.engine.code(statement).starts("drop", "table")
        }

    @cached_property
    def _shapes(self) -> dict[Place, Shape]:
        return {shape.place: shape for tables in self._dropped.values() for shape in tables.values() if shape}

    @cached_property
    def _obstacles(self) -> dict[Place, str]:
        found = {}
        for place, shape in self._shapes.items():
            reasons = chain(self.catalogue.obstacles(shape, self._shapes), self.catalogue.broken_references(shape))
            if why := next(reasons, ""):
                found[place] = why
        waiting = list(found)
        while waiting:
            lost = self._shapes[waiting.pop()]
            for child in sorted({key.child for key in lost.children} & self._shapes.keys() - found.keys()):
                found[child] = say("It refers to {table}, which cannot be brought back.", table=lost.label)
                waiting.append(child)
        return found

    @property
    def _kept(self) -> list[Shape]:
        return [shape for place, shape in self._shapes.items() if place not in self._obstacles]

    def _obstacle(self, shape: Shape | None) -> str:
        return self._obstacles.get(shape.place, "") if shape else say("It is not an ordinary table.")

    def _read_tables(self) -> None:
        kept = self._kept
        self.access.forget()  # a definition may have changed before the lock was taken
        for old in kept:
            try:
                if not (shape := self.access.shape(*old.place)):
                    raise Overtaken
                before = snapshot_of(self.catalogue, shape, self._shapes)
            except Inexact as why:
                raise Unrecordable(_gap(old.label, why.args[0])) from None
            self.entries.append(Entry(place=shape.place, label=shape.label, before=before, after=None))


def _gap(label: str, why: str) -> str:
    return say("The table {table} cannot be brought back. {why}", table=label, why=why)
