"""Runs a SQL write, and holds it to its count and to the undo that it was promised, inside its own transaction."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

import sqlglot
from sqlglot import exp

from approvals.analysis.facts import Extent
from approvals.analysis.sql import split_statements
from approvals.phrases import say, sentences
from approvals.width import Change, Counts, changes_in, counts_in, outgrown
from taskagent.tools.builtin.sql_preview import preview_write
from taskagent.tools.builtin.sql_preview.credentials import may_spread_credentials
from taskagent.tools.builtin.sql_record import recorder_for
from taskagent.tools.builtin.sql_record.promise import promise_of
from taskagent.tools.builtin.sql_record.recorder import Executed, Overtaken, Unrecordable, run_plainly
from taskagent.tools.connections.database import Database, Session
from taskagent.tools.errors import NoAnswer, NotRecorded, ToolError, TooManyRows
from taskagent.tools.tool import Grant
from taskagent.tools.undo.record import NotKept

EMPTYING = ("truncate", "drop")  # no database reports their rows


class BoundWrite:
    """Compares the rows that the database reports with those that the call's preview counted."""

    def __init__(self, database: Database, session: Session, grant: Grant) -> None:
        self.database, self.session, self.grant = database, session, grant
        self.counted = {at: one for at, one in enumerate(changes_in(grant.preview)) if one["count"] is not None}
        self.found: dict[int, int] = {}
        self.execute: Callable[[str], Executed] = partial(run_plainly, session)

    def run(self, statements: Sequence[str]) -> list[dict[str, Any]]:
        """Each statement's result. Raises TooManyRows or NotRecorded only if nothing of the call will remain."""
        if self.grant.facts.get("undo", Extent.NOT) == Extent.NOT:
            return self._run_within_bound(statements)
        try:
            return self._run_recording(statements)
        except Unrecordable as why:
            raise self._give_up(NotRecorded(why.args[0])) from None
        except Overtaken:
            reason = say("It changed other rows than were read for it. Another writer may have come between.")
            raise self._give_up(NotRecorded(reason, may_work_later=True)) from None
        except NotKept as error:
            raise self._give_up(error) from None

    def _run_recording(self, statements: Sequence[str]) -> list[dict[str, Any]]:
        with closing(recorder_for(self.database, self.session, statements, self.grant.keep)) as recorder:
            promise = promise_of(recorder)
            if promise.extent == Extent.NOT:
                raise Unrecordable(sentences(*promise.gaps))
            for gap in promise.gaps:
                recorder.recording.gap(gap)
            recorder.recording.is_hidden = may_spread_credentials(self.grant.preview, statements, self.database)
            recorder.begin()
            self.execute = recorder.execute
            results = self._run_within_bound(statements)
            if record := recorder.record():
                self.grant.keep(record)
        return results

    def _give_up(self, error: ToolError) -> ToolError:
        if self.session.roll_back():
            return error
        return NoAnswer(
            f"It could not be recorded for an undo, and {self.database.name} could roll back only a part. "
            "Its changes to tables without transactions, such as MyISAM ones, remain."
        )

    def _run_within_bound(self, statements: Sequence[str]) -> list[dict[str, Any]]:
        tables = {_schema_and_name(one) for one in self.counted.values()}
        lasting = {(schema, name) for schema, name in tables if not self.session.can_roll_back(name, schema)}
        if lasting or not all(self.session.reports_rows(name) for _schema, name in tables):
            self.found = self._count_again(statements)
            self._stop_if_past_bound()
        results = [self._execute(number, text, len(statements) == 1) for number, text in enumerate(statements)]
        if self._is_within_bound():
            return results
        if any(_schema_and_name(self.counted[at]) not in lasting for at in self._at_fault()):
            raise self._roll_back()
        return [*results[:-1], results[-1] | {"warning": self._warn()}]

    def _execute(self, number: int, statement: str, is_alone: bool) -> dict[str, Any]:
        changes = {at: one for at, one in self.counted.items() if one["statement"] == number}
        if not changes:
            return self.execute(statement).result
        if split_statements(statement, self.database.dialect)[0].tokens[0] in EMPTYING:
            self.found |= self._count_whole_tables(statement, changes)
            if is_alone:  # MySQL could not undo it, and lets it have no company
                self._stop_if_past_bound()
            return self.execute(statement).result
        is_reported = all(one["is_reported"] for one in changes.values())
        before = None if is_reported else self.session.rows_changed_by_table()
        result, rows = self.execute(statement)
        if before is not None:
            self.found |= self._count_by_table(before, changes)
        elif rows is not None:
            self.found |= {at: max(count, self.found.get(at, 0)) for at, count in _shared_out(rows, changes).items()}
        return result

    def _count_again(self, statements: Sequence[str]) -> dict[int, int]:
        """Counts by reading, for a write that cannot be judged after it has run."""
        now, _ = preview_write(self.database, statements)
        return counts_in(now) if len(changes_in(now)) == len(changes_in(self.grant.preview)) else {}

    def _count_whole_tables(self, statement: str, changes: dict[int, Change]) -> Counts:
        dialect = self.database.dialect
        tables = list(sqlglot.parse_one(statement, dialect=dialect).find_all(exp.Table))
        counted = {one["table"] for one in changes.values()}
        names = {name: one.sql(dialect) for one in tables if (name := _dotted(one)) in counted}
        if len(names) == len(tables):  # another may not exist, and MySQL drops none that was left out of a lock
            self.session.lock(list(names.values()))
        rows = {
            name: self.session.execute(f"SELECT COUNT(*) AS n FROM {sql}")["rows"][0] for name, sql in names.items()
        }
        return {at: rows[one["table"]]["n"] for at, one in changes.items() if one["table"] in rows}

    def _count_by_table(self, before: dict[str, int], changes: dict[int, Change]) -> Counts:
        after = self.session.rows_changed_by_table() or {}
        found: dict[int, int] = {}
        for name in {_schema_and_name(one)[1].lower() for one in changes.values()}:
            of_table = {at: one for at, one in changes.items() if _schema_and_name(one)[1].lower() == name}
            if name in after:
                found |= _shared_out(after[name] - before.get(name, 0), of_table)
        return found

    def _is_within_bound(self) -> bool:
        if not self.found:
            return True
        return self.grant.permits(self.found) if self.grant.permits else not outgrown(self.grant.preview, self.found)

    def _stop_if_past_bound(self) -> None:
        if not self._is_within_bound():
            words = say("It was stopped, as it would affect {after} rows where {before} were counted.", **self._sums())
            raise TooManyRows(words, self.found)

    def _roll_back(self) -> TooManyRows | NoAnswer:
        sums = self._sums()
        if self.session.roll_back():
            words = say("It was rolled back, as it affected {after} rows where {before} were counted.", **sums)
            return TooManyRows(words, self.found)
        return NoAnswer(
            f"It affected {sums['after']} rows where {sums['before']} were counted, and {self.database.name} could "
            "roll back only a part. Its changes to tables without transactions, such as MyISAM ones, remain."
        )

    def _warn(self) -> str:
        sums = self._sums()
        words = say("It affected {after} rows where {before} were counted, and its table cannot roll back.", **sums)
        self.grant.overruns.append(words)
        return words

    def _at_fault(self) -> list[int]:
        """The places of the changes that grew, if any did. Others that shrank would hide them."""
        places = [at for at in self.counted if at in self.found]
        return [at for at in places if self.found[at] > self.counted[at]["count"]] or places

    def _sums(self) -> dict[str, str]:
        places = self._at_fault()
        before, after = sum(self.counted[at]["count"] for at in places), sum(self.found[at] for at in places)
        return {"before": f"{before:,}", "after": f"{after:,}"}


def _shared_out(rows: int, changes: dict[int, Change]) -> dict[int, int]:
    """Divides one figure among the changes that it is of. Any excess goes to the first."""
    shares = {}
    for at, change in reversed(changes.items()):
        shares[at] = rows if at == min(changes) else min(rows, change["count"])
        rows -= shares[at]
    return shares


def _schema_and_name(change: Change) -> tuple[str, str]:
    schema, _, name = change["table"].rpartition(".")
    return schema, name


def _dotted(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)
