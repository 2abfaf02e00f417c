"""What recording has in common on PostgreSQL and MySQL, where others may write at the same time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from operator import itemgetter, length_hint
from typing import Any, ClassVar

from approvals.phrases import say
from taskagent.tools.builtin.sql_preview.change import merge_cases, with_true_target
from taskagent.tools.builtin.sql_preview.code import Unknowable
from taskagent.tools.builtin.sql_preview.effects import verbs_of
from taskagent.tools.builtin.sql_preview.writes import Write, every_write
from taskagent.tools.builtin.sql_record import picking, recorder
from taskagent.tools.builtin.sql_record.cascades import Changes, Reached, reached_from
from taskagent.tools.builtin.sql_record.past import Past
from taskagent.tools.builtin.sql_record.recorder import Executed, Recorder, Unrecordable, run_plainly, too_large
from taskagent.tools.connections.database import Database, ServerSession
from taskagent.tools.undo.record import Keep, Record
from taskagent.tools.undo.rows import recording
from taskagent.tools.undo.rows.recording import Pair
from taskagent.tools.undo.rows.shape import Shape
from taskagent.tools.undo.rows.values import Row

CHUNK_ROWS = 100
ROW_BYTES = 8  # what a row weighs beside its texts
ByKey = Callable[[Shape, Sequence[Row]], list[Row | None]]


@dataclass(frozen=True)
class Planned:
    """A change whose rows will be recorded."""

    write: Write
    shape: Shape
    moves_keys: bool = False
    columns: frozenset[str] = frozenset()  # those that it may change in rows that exist, unless a trigger has its say

    def other_versions(self, read: ByKey, keys: Sequence[Row], rows: Sequence[Row]) -> list[Row | None]:
        """The rows on the other side of the change. Only the columns that can differ from `rows` are read."""
        shape, width = self.shape, len(self.shape.columns)
        narrow = replace(shape, columns=[one for one in shape.columns if one.name in {*self.columns, *shape.key}])
        if len(narrow.columns) == width:
            return read(shape, keys)
        places = {**shape.places, **{name: width + place for name, place in narrow.places.items()}}
        merged = itemgetter(*places.values())
        return [part and merged(row + part) for row, part in zip(rows, read(narrow, keys), strict=True)]


class ServerRecorder(Recorder, ABC):
    cascades_fire_triggers: ClassVar[bool]
    session: ServerSession

    def __init__(self, database: Database, session: ServerSession, statements: Sequence[str], keep: Keep) -> None:
        super().__init__(database, session, statements, keep)
        self.engine, self.past = self.access.engine, Past(self.access, session)
        self.plans: dict[str, list[Planned]] = {}
        self.unrecorded: set[Shape] = set()  # a gap names each of these
        self.bytes_read = 0
        self._writes: dict[str, list[tuple[Write, Shape]]] = {}
        self.access.gather = self._gather

    def obstacle_to_call(self) -> str:
        if self.session.allows_second_connection():
            return ""
        return say("The connection's user may open only one connection, and recording takes two.")

    def foresee(self, statement: str) -> Sequence[str]:
        try:
            writes = every_write(self.engine.code(statement), self.database.dialect)
            if writes[0].verb == "truncate":
                return self._foresee_truncate(statement, writes)
            plan = [self._plan(with_true_target(self.engine, write)) for write in writes]
            self.require_recordable(statement, plan)
            gaps = [gap for planned in plan for gap in self._gaps_beyond(planned)]
        except Unknowable:
            raise recorder.not_understood() from None
        self.plans[statement] = plan
        return gaps

    def execute(self, statement: str) -> Executed:
        changes = Changes(self.access, self.past, self.obstacle)
        if not (plan := self.plans.get(statement)):
            executed = run_plainly(self.session, statement)
        elif plan[0].write.verb == "truncate":
            executed = self.truncate(statement, [planned.shape for planned in plan])
        else:
            executed = self.write(statement, plan, changes)
            changes.follow_cascades()
        self.past.release()
        for shape in self.dropped_by(statement):
            self.past.forget(shape)
        for shape, pairs in changes.by_table():
            self.note(shape, pairs)
        for gap in changes.gaps:
            self.recording.gap(gap)
        self.compare(statement, changes)
        return executed

    def record(self) -> Record | None:
        if self.finish() or (len(self.statements) > 1 and not self.is_undisturbed):
            self._read_again()
        return super().record()

    def close(self) -> None:
        self.past.close()

    def note(self, shape: Shape, pairs: Sequence[Pair]) -> None:
        self.recording.changed(shape, pairs)
        if len(self.recording) > recording.MAX_ROWS:
            raise too_large()
        if len(self.statements) > 1 or not self.is_undisturbed:
            self.past.advance(shape, pairs)

    def obstacle(self, shape: Shape | None, label: str, verbs: Collection[str]) -> str:
        if shape and shape.columns and not shape.is_plain:
            return say("Row security, a rule or inheritance keeps {table} from being recorded.", table=shape.label)
        return recorder.obstacle(shape, label, verbs)

    @property
    def is_undisturbed(self) -> bool:
        """Whether nothing but the call's own statements and their cascades is expected to change rows."""
        return not self.recording.gaps

    def named_shapes(self) -> set[Shape]:
        """The tables that the call's statements change directly, as far as that can be told."""
        return {shape for statement in self.statements for _write, shape in self.writes_of(statement)}

    def dropped_by(self, statement: str) -> list[Shape]:
        return [shape for write, shape in self.writes_of(statement) if write.verb == "drop"]

    def writes_of(self, statement: str) -> list[tuple[Write, Shape]]:
        """Its changes to ordinary tables, as those were before the call."""
        if statement not in self._writes:
            self._writes[statement] = []
            with suppress(Unknowable):
                for write in every_write(self.engine.code(statement), self.database.dialect):
                    shape = self.access.shape(*self.engine.locate(write.target))
                    self._writes[statement] += [(write, shape)] if shape else []
        return self._writes[statement]

    def gaps_of_triggers(self, shape: Shape) -> list[str]:
        return [say("The trigger {name} may make other changes, which would stay.", name=one) for one in shape.triggers]

    def compare(self, statement: str, changes: Changes) -> None:
        """Names the tables that the statement has changed beyond what was recorded."""

    def finish(self) -> bool:
        """Runs whatever waits for the commit, and returns whether that has changed rows."""
        return False

    @abstractmethod
    def require_recordable(self, statement: str, plan: Sequence[Planned]) -> None:
        """Raises Unrecordable if the statement's form hides which rows it changes."""

    @abstractmethod
    def write(self, statement: str, plan: Sequence[Planned], changes: Changes) -> Executed:
        """Runs the statement, and adds the rows that it changes directly."""

    @abstractmethod
    def truncate(self, statement: str, shapes: Sequence[Shape]) -> Executed:
        """Notes all the rows of these tables, and runs the statement."""

    def _plan(self, write: Write) -> Planned:
        shape = self.access.shape(*self.engine.locate(write.target))
        verbs = {write.verb, *verbs_of(write), *(action.word() for _rows, action in merge_cases(write))}
        if (why := self.obstacle(shape, write.target.label, verbs & recorder.INVERSES.keys())) or not shape:
            self.unrecorded |= {shape} if shape else set()
            raise Unrecordable(why)
        if moves_keys := picking.moves_keys(self.engine, write, shape):
            picking.require_known_keys(self.engine, write, shape)
        columns = [column.name for column, _code in picking.settings_of(self.engine, write, shape)]
        columns += [column.name for column in shape.columns if column.is_derived and columns]
        return Planned(write, shape, moves_keys, frozenset(columns))

    def _gaps_beyond(self, planned: Planned) -> Iterator[str]:
        shape, columns, deletes = planned.shape, planned.columns, "delete" in verbs_of(planned.write)
        yield from self.gaps_of_triggers(shape)
        for reached in reached_from(self.access, shape, self.obstacle, deletes=deletes, columns=columns):
            yield from self._gaps_of(reached, fires_triggers=self.cascades_fire_triggers)

    def _foresee_truncate(self, statement: str, writes: Sequence[Write]) -> list[str]:
        """It empties each table that is named, and with CASCADE each that refers to one in any way."""
        waiting = [(self.access.shape(*self.engine.locate(one.target)), one.target.label) for one in writes]
        found: dict[Shape | str, Reached] = {}
        for shape, label in waiting:
            if (shape or label) not in found:
                found[shape or label] = Reached(shape, label, self.obstacle(shape, label, ["delete"]))
                links = shape.children if shape and writes[0].code.word(-1) == "cascade" else ()
                waiting += [(self.access.shape(*link.child), link.label) for link in links]
        gaps = [gap for reached in found.values() for gap in self._gaps_of(reached, fires_triggers=True)]
        plan = [Planned(writes[0], reached.shape) for reached in found.values() if reached.shape and not reached.gap]
        if not plan:
            raise Unrecordable(gaps[0])
        self.require_recordable(statement, plan)
        self.plans[statement] = plan
        return gaps

    def _gaps_of(self, reached: Reached, *, fires_triggers: bool) -> Iterator[str]:
        if reached.gap:
            self.unrecorded |= {reached.shape} if reached.shape else set()
            yield reached.gap
        if reached.shape and fires_triggers:
            yield from self.gaps_of_triggers(reached.shape)

    def _read_again(self) -> None:
        """A trigger, or a statement that was not recorded, may have changed a row after it was noted."""
        self.bytes_read = 0
        for shape, latest in self.past.latest.items():
            pairs = zip(latest.values(), self.access.by_key(shape, list(latest)), strict=True)
            self.recording.changed(shape, [(old, new) for old, new in pairs if old != new])

    def _gather(self, records: Iterator[Any]) -> list[Any]:
        """Fetches a query's rows, but no more than a record could need. Keys, and some rows, are read twice."""
        found: list[Any] = []
        while chunk := list(islice(records, CHUNK_ROWS)):
            self.bytes_read += sum(map(length_hint, chain.from_iterable(chunk))) + ROW_BYTES * len(chunk)
            found += chunk
            if len(found) > recording.MAX_ROWS or self.bytes_read > 2 * recorder.MAX_BYTES:
                raise too_large()
        return found
