"""Puts back the rows of a record, and never over later work."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from approvals.analysis.facts import Facts, Width, combined
from approvals.analysis.sql import analyse_sql
from approvals.phrases import say
from approvals.proposal import Destination
from approvals.undoability import except_for
from taskagent.tools import destinations
from taskagent.tools.builtin import sql
from taskagent.tools.undo.record import Keep, Plan, PlanChanged, Record, Restorer, keyed_digest
from taskagent.tools.undo.rows.access import access_to
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.constraints import Constraints, gives_up_keys
from taskagent.tools.undo.rows.items import items_of
from taskagent.tools.undo.rows.recording import Recording, database_of
from taskagent.tools.undo.rows.reversals import RecordedTable, compare
from taskagent.tools.undo.rows.writer import Writer, altered_columns


class RowRestorer(Restorer):
    def destination(self, record: Record) -> Destination:
        return destinations.of_connection(database_of(record.content).connection)

    def knowing(self, record: Record, inexact_undos: Iterable[Record]) -> Record:
        altered = [entry for undo in inexact_undos for entry in undo.content.get("altered", ())]
        return replace(record, content=record.content | {"altered_since": altered})

    def plan(self, record: Record, picked: Collection[str]) -> Plan:
        with self.opened(record, read_only=True) as access:
            return Undoing(access, record.content, picked).plan()

    def restore(self, record: Record, picked: Collection[str], digest: str, keep: Keep) -> Plan:
        with self.opened(record, read_only=False) as access:
            done, own = Undoing(access, record.content, picked).restore(digest)
            keep(own)
        return done

    @contextmanager
    def opened(self, record: Record, *, read_only: bool) -> Iterator[Access]:
        database = database_of(record.content)
        with database.transaction(read_only=read_only, seconds=sql.SECONDS) as session:
            access = access_to(database, session)
            with access.quoting_no_value():
                yield access


class Undoing:
    """The undo of one record's content, inside a transaction that is already open."""

    def __init__(self, access: Access, content: Mapping[str, Any], picked: Collection[str]) -> None:
        self.access, self.content, self.picked = access, content, frozenset(picked)
        self.tables: list[RecordedTable] = []

    def plan(self, *, lock: bool = False) -> Plan:
        altered = self.content.get("altered_since", ())
        self.tables = [compare(self.access, one, self.picked, altered, lock=lock) for one in self.content["tables"]]
        Constraints(self.access, self.tables).apply()
        written = (
            (table.shape.place, [one and table.content_of(one) for one in (row.now, row.goal)])
            for table in self.tables
            for row in table.rows
            if row.is_written
        )
        triggers = self._triggers()
        gaps = [say("What the trigger {name} changes in other rows is not recorded.", name=name) for name in triggers]
        notes = [
            say("The trigger {name} may run again, and alter these rows or others.", name=name) for name in triggers
        ]
        notes += self._unseen_children()
        return self._listed(Plan(self._facts(), {}, keyed_digest(written), (), except_for(gaps), tuple(notes)))

    def restore(self, digest: str) -> tuple[Plan, Record]:
        """What it did, and its own record. Raises PlanChanged unless it would write what the digest is of."""
        shapes = [shape for entry in self.content["tables"] if (shape := self.access.shape(*entry["place"]))]
        is_alone = any(shape.triggers for shape in shapes) and self.access.keep_others_out(shapes)
        plan = self.plan(lock=True)
        if plan.digest != digest:
            raise PlanChanged
        planned = self._count_written()
        Constraints(self.access, self.tables).settle_rowids()
        Writer(self.access, self.tables, is_alone=is_alone).write()
        recording = self._recording(plan)
        if planned.total() and not len(recording):
            raise self.access.refused()
        own = recording.record()
        own.content["altered"] = [entry for table in self.tables if (entry := table.altered())["rows"]]
        return self._listed(replace(plan, notes=tuple(self._surprises(planned)))), own

    def _listed(self, plan: Plan) -> Plan:
        counts = {table.shape.label: dict(Counter(row.fate for row in table.rows)) for table in self.tables}
        items = items_of(self.access, self.tables, is_hidden=self.content.get("is_hidden", False))
        return replace(plan, counts=counts, items=items)

    def _count_written(self) -> Counter[RecordedTable]:
        return Counter(table for table in self.tables for row in table.rows if row.is_written)

    def _triggers(self) -> list[str]:
        return sorted({name for table in self._count_written() for name in table.shape.triggers})

    def _unseen_children(self) -> Iterator[str]:
        for table in self._count_written():
            if not self.access.sees_children(table.shape) and gives_up_keys(table):
                yield say(
                    "Tables that the connection cannot see may refer to {table}. Their rows would not be protected.",
                    table=table.shape.label,
                )

    def _facts(self) -> Facts:
        """What rules would see of a SQL call that made these changes."""
        parts, shares = [], [0.0]
        for table in self.tables:
            verbs = Counter(row.verb for row in table.rows if row.is_written)
            shape, dialect = table.shape, self.access.database.dialect
            name = self.access.quote(shape.label) if shape.label == shape.place[1] else self.access.table(shape)
            statements = {
                "insert": f"INSERT INTO {name} VALUES (1)",
                "update": f"UPDATE {name} SET a = 1 WHERE b = 2",
                "delete": f"DELETE FROM {name} WHERE b = 2",
            }
            parts += [analyse_sql(statements[verb], dialect) for verb in verbs]
            if existing := verbs["update"] + verbs["delete"]:
                shares.append(existing / max(existing, self.access.engine.total_at(*shape.place)[0]))
        return replace(combined(parts), width=Width(self._count_written().total(), max(shares)))

    def _recording(self, plan: Plan) -> Recording:
        recording = Recording(self.access.database, is_hidden=self.content.get("is_hidden", False))
        for table in self.tables:
            if not table.obstacle:
                recording.changed(table.shape, [(row.now, row.held) for row in table.rows if row.now != row.held])
        for gap in plan.undoability.gaps:
            recording.gap(gap)
        return recording

    def _surprises(self, planned: Counter[RecordedTable]) -> Iterator[str]:
        """Where the outcome is not what the plan showed."""
        for table, count in (planned - self._count_written()).items():
            yield say(
                "A constraint or a trigger kept rows of {table} from being put back: {count}.",
                table=table.shape.label,
                count=f"{count:,}",
            )
        for table in self.tables:
            label = table.shape.label
            altered = [row for row in table.rows if row.is_written and not table.is_same(row.held, row.goal)]
            if names := {name: None for row in altered for name in altered_columns(row)}:
                yield say(
                    "In {table}, the database has set other values of {columns} than the earlier ones.",
                    table=label,
                    columns=", ".join(names),
                )
            if not table.obstacle and any(
                not (row.is_written or table.is_same(row.held, row.now)) for row in table.rows
            ):
                yield say("A trigger has changed rows of {table} that the undo itself left alone.", table=label)
