"""Random changes to random tables are undone exactly. `--machine-runs 2000` tries 500 on each server."""

import sqlite3
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

import psycopg
import pymysql
import pytest

from approvals.undoability import WHOLLY, Extent
from taskagent.tools.builtin.sql import Sql
from taskagent.tools.errors import NoAnswer, NotRecorded, ToolError, TransientError
from taskagent.tools.tool import Grant
from taskagent.tools.undo.record import Fate
from taskagent.tools.undo.restorers import restorer_of
from tests.taskagent.tools.builtin.dumps import definitions_of, rows_of
from tests.taskagent.tools.builtin.random_changes import Shop
from tests.taskagent.tools.builtin.user_databases import stored

ATTEMPTS = 30  # at finding a change that the database accepts
ZONES = {"postgres": "SET TimeZone = 'Asia/Kathmandu'", "mysql": "SET time_zone = '+05:45'", "sqlite": "SELECT 1"}


class Case:
    def __init__(self, db, folder, seed):
        self.db, self.folder, self.seed = db, folder, seed
        self.shop = Shop(db.dialect, Random(seed))
        self.log = []

    def check(self):
        """Returns what kind of case it was."""
        self._start()
        first = self._dump()
        try:
            definitions, promise, record = self._change(first)
        except NotRecorded as error:
            assert self._dump() == first
            return f"rolled back, to be asked again: {error.reason}"
        second = self._dump()
        if promise != WHOLLY:
            return f"limited: {' '.join(promise.gaps)}"
        if record.undoability != WHOLLY:
            return f"recorded in part, and said so: {' '.join(record.undoability.gaps)}"
        if self.seed % 3 == 2:
            return self._check_beside_another_writer(record, first, second)
        plan, redo = undo(record)
        assert self._dump() == first
        assert fates(plan) == {Fate.RESTORED}
        if record.kind == "tables":
            assert without_positions(definitions_of(self.db)) == without_positions(definitions)
        again = undo(redo)[1]
        assert self._dump() == second
        undo(again)
        assert self._dump() == first
        return "undone"

    def _check_beside_another_writer(self, record, first, second):
        for statement in self.shop.changes(2, 4):
            with suppress(sqlite3.Error, psycopg.Error, pymysql.Error):
                self.db.sql(statement)
                self.log.append(f"-- another writer\n{statement}")
        first, second, third = map(self._without_rowids, (first, second, self._dump()))
        plan, redo = undo(record)
        fourth = self._without_rowids(self._dump())
        assert third - second <= fourth, "a row that the other wrote was changed"
        assert tags(fourth).isdisjoint(tags(second) - tags(third)), "a row that the other deleted came back"
        assert fourth - third <= first - second, "a row was written that the call had not changed"
        assert third - fourth <= second - first, "a row was removed that the call had not written"
        has_conflicts = bool(fates(plan) & {Fate.CONFLICT, Fate.BLOCKED})
        if not has_conflicts:
            assert first - second <= fourth
        if redo:
            undo(redo)
            assert self._without_rowids(self._dump()) == third
        return "undone beside conflicts" if has_conflicts else "undone beside another writer"

    def _without_rowids(self, dump):
        """The other writer's rows may have taken those of the deleted rows."""
        return {row[:-1] for row in dump} if self.db.dialect == "sqlite" else dump

    def _start(self):
        db = self.db
        for name in ("t2", "t1", "t0"):
            if db.dialect == "sqlite":
                db.sql("PRAGMA foreign_keys = OFF", f"DROP TABLE IF EXISTS {name}", "PRAGMA foreign_keys = ON")
            else:
                db.sql(f"DROP TABLE IF EXISTS {name}")
        self.log += self.shop.setup()
        db.sql(ZONES[db.dialect], *self.log)

    def _change(self, first):
        """Makes a call that changes something. A call that fails must change nothing."""
        tool, kept = Sql([self.db.connection], joins_files=False), []
        for _ in range(ATTEMPTS):
            args = {"query": "; ".join(self.shop.call())}
            definitions = definitions_of(self.db) if "DROP" in args["query"] else None
            self.log.append(f"-- the call\n{args['query']}")
            seen = tool.inspect(args, self.folder)
            facts = replace(seen.facts, recorded=seen.undoability.extent).as_json()
            try:
                tool.run(args, Grant(self.folder, facts, seen.preview, permits=lambda found: True, keep=kept.append))
            except (NotRecorded, NoAnswer, TransientError):
                raise
            except ToolError as error:
                if not is_refusal(error) or self._dump() != first:
                    raise
            if self._dump() != first:
                return (
                    definitions,
                    seen.undoability,
                    stored(kept[-1]) if seen.undoability.extent != Extent.NOT else None,
                )
            self.log.pop()
        raise AssertionError("No change was accepted.")

    def _dump(self):
        """Every row, after its table's name. Each table also has an entry of its own."""
        return {(name, *row) for name, rows in rows_of(self.db).items() for row in [*rows, ("exists",)]}


def undo(record):
    """The plan, and the undo's own record if it wrote anything."""
    restorer, kept = restorer_of(record), []
    plan = restorer.plan(record, [])
    if Fate.RESTORED not in fates(plan):
        return plan, None
    done = restorer.restore(record, [], plan.digest, kept.append)
    assert (done.counts, kept[-1].undoability) == (plan.counts, WHOLLY)
    return plan, stored(kept[-1])


def fates(plan):
    return {fate for counts in plan.counts.values() for fate, number in counts.items() if number}


def tags(dump):
    return {row[:2] for row in dump}


def is_refusal(error):
    words = ("constraint", "duplicate", "cannot affect row a second time", "pending trigger events")
    return any(word in str(error).lower() for word in words)


def without_positions(definitions):
    """Other statements of the call may have moved the counters of other tables."""
    return definitions[0]


@pytest.mark.timeout(3600)
def test_random_changes_are_undone_exactly(user_db, folder, request):
    runs = request.config.getoption("--machine-runs") // (2 if user_db.dialect == "sqlite" else 4)
    outcomes = Counter()
    for seed in range(runs):
        case = Case(user_db, folder, seed)
        try:
            outcomes[case.check()] += 1
        except Exception as error:
            error.add_note(f"Seed {seed}:\n" + ";\n".join(case.log))
            raise
    print(*(f"\n{user_db.dialect}: {number} {outcome}" for outcome, number in outcomes.most_common()))
    assert sum(number for outcome, number in outcomes.items() if outcome.startswith("undone")) >= 0.9 * runs
