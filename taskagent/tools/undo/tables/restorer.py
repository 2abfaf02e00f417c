"""Brings back the tables that a call dropped, along with the rows that it changed in others."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import unified_diff
from typing import Any

from approvals.analysis.facts import Facts, Width, combined
from approvals.analysis.sql import analyse_sql
from approvals.phrases import say, sentences
from taskagent.tools.errors import NoAnswer
from taskagent.tools.undo.record import Fate, Item, Keep, Plan, PlanChanged, Record, keyed_digest
from taskagent.tools.undo.rows.access.access import Access
from taskagent.tools.undo.rows.restorer import RowRestorer, Undoing
from taskagent.tools.undo.tables.catalogues import catalogue_of
from taskagent.tools.undo.tables.replacements import Replacement, compare, digest_of
from taskagent.tools.undo.tables.snapshot import Snapshot, place_of, record_of
from taskagent.tools.undo.tables.writer import Writer

MAX_DEFINITION = 20_000  # characters that a card shows of one


class TableRestorer(RowRestorer):
    def plan(self, record: Record, picked: Collection[str]) -> Plan:
        with self.opened(record, read_only=True) as access:
            return TableUndoing(access, record.content, picked).plan

    def restore(self, record: Record, picked: Collection[str], digest: str, keep: Keep) -> Plan:
        with self.opened(record, read_only=False) as access:
            undoing = TableUndoing(access, record.content, picked)
            if undoing.plan.digest != digest:
                raise PlanChanged
            return undoing.restore(keep)


class TableUndoing:
    def __init__(self, access: Access, content: Mapping[str, Any], picked: Collection[str]) -> None:
        self.access, self.catalogue = access, catalogue_of(access)
        rows = content["rows"] or {"tables": []}
        refilled = {place_of(table["place"]) for table in rows["tables"]}
        self.tables = compare(self.catalogue, content["tables"], picked, refilled)
        self.written = [table for table in self.tables if table.is_written]
        access.overlook({table.place for table in self.written})
        self.rows = Undoing(access, rows, picked)
        self.rows_plan = self.rows.plan()
        access.overlook(set())
        self.plan = self._with_tables(self.rows_plan)

    def restore(self, keep: Keep) -> Plan:
        writer, database = Writer(self.catalogue, self.written), self.access.database
        writer.hold()
        if self.catalogue.can_roll_back:
            done, rows = self._write(writer)
        else:
            done, rows = self.rows_plan, None
            keep(record_of(database, writer.entries(is_done=False), None))
            self._write_for_good(writer)
        keep(record_of(database, writer.entries(is_done=True), rows))
        self.catalogue.unlock()
        return self._with_tables(done)

    def _write(self, writer: Writer) -> tuple[Plan, Record | None]:
        """Other rows go back before the tables' own, which may refer to them."""
        places = {table.place for table in self.written}
        # SQLite lets a foreign key outlast its parent, but then refuses to write to the table that has it.
        is_needed = any(key.child not in places for shape in writer.present for key in shape.children)
        drops_last = is_needed and not writer.goals
        if not drops_last:
            writer.drop()
        writer.create()
        has_rows = any(row.is_written for table in self.rows.tables for row in table.rows)
        self.access.overlook(places)
        done, rows = self.rows.restore(self.rows_plan.digest) if has_rows else (self.rows_plan, None)
        self.access.overlook(set())
        writer.fill()
        if drops_last:
            writer.drop()
        return done, rows

    def _write_for_good(self, writer: Writer) -> None:
        """On MySQL, where each DROP and CREATE commits by itself."""
        writer.drop()
        try:
            writer.create()
            writer.fill()
        except Exception as error:
            writer.abandon()
            if writer.present:
                raise NoAnswer(say("The table was dropped, and the earlier one could not be made.")) from error
            raise

    def _with_tables(self, rows: Plan) -> Plan:
        written = [(table.place, digest_of(table.now), digest_of(table.goal)) for table in self.written]
        return replace(
            rows,
            facts=self._facts(rows.facts),
            counts=rows.counts | {table.label: {table.fate: 1} for table in self.tables},
            digest=keyed_digest([*written, rows.digest]),
            items=[*(_item(table) for table in self.tables if table.fate != Fate.UNCHANGED), *rows.items],
        )

    def _facts(self, of_rows: Facts) -> Facts:
        """What rules would see of a SQL call that made these changes."""
        quote, statements = self.access.quote, []
        for table in self.written:
            name = ".".join(map(quote, table.place[1:] if table.label == table.place[1] else table.place))
            statements += [f"DROP TABLE {name}"] * bool(table.now)
            statements += [f"CREATE TABLE {name} (a int)", f"INSERT INTO {name} VALUES (1)"] * bool(table.goal)
        facts = combined([of_rows, *(analyse_sql(one, self.access.database.dialect) for one in statements)])
        rows, share = (of_rows.width.rows, of_rows.width.share) if of_rows.width else (0, 0.0)
        own = sum(_size(table.now) + _size(table.goal) for table in self.written)
        is_emptying = any(_size(table.now) for table in self.written)
        return replace(facts, width=Width((rows or 0) + own, 1.0 if is_emptying else share))


def _item(table: Replacement) -> Item:
    verb = "delete" if not table.goal else "update" if table.shape else "insert"
    sizes = [
        say("Rows in the table that is dropped: {count}.", count=f"{_size(table.now):,}") if table.now else "",
        say("Rows in the table that is brought back: {count}.", count=f"{_size(table.goal):,}") if table.goal else "",
    ]
    why = table.why if table.fate == Fate.BLOCKED else sentences(table.why, *sizes)
    return Item(table.id, table.fate, table.label, table.label, verb, diff=_diff(table), why=why)


def _size(snapshot: Snapshot | None) -> int:
    return len(snapshot["rows"]) if snapshot else 0


def _diff(table: Replacement) -> str:
    now, goal = (_lines(one) if one else [] for one in (table.now, table.goal))
    return "\n".join(list(unified_diff(now, goal, lineterm="", n=len(now)))[3:])


def _lines(snapshot: Snapshot) -> list[str]:
    """Its definition, without the statements that only prepare for another."""
    shown = [one for one in [*snapshot["create"], *snapshot["finish"]] if not one.startswith(("SET ", "DO "))]
    return ";\n".join(shown)[:MAX_DEFINITION].splitlines()
