"""What a SQL write would do, found by reading. Running it and rolling back would fire triggers."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from approvals.analysis.facts import TooLargeError
from approvals.phrases import say
from approvals.proposal import Breach
from taskagent.tools.builtin.sql_preview import cells, values
from taskagent.tools.builtin.sql_preview.change import Change, count_rows, find_parts, with_true_target
from taskagent.tools.builtin.sql_preview.code import Unknowable
from taskagent.tools.builtin.sql_preview.constraints import as_breach, find_breach
from taskagent.tools.builtin.sql_preview.credentials import may_copy_credentials
from taskagent.tools.builtin.sql_preview.effects import History, side_effects
from taskagent.tools.builtin.sql_preview.engines.engine import Engine
from taskagent.tools.builtin.sql_preview.engines.mysql import MySQLEngine
from taskagent.tools.builtin.sql_preview.engines.postgres import PostgreSQLEngine
from taskagent.tools.builtin.sql_preview.engines.sqlite import SQLiteEngine
from taskagent.tools.builtin.sql_preview.parts import Part
from taskagent.tools.builtin.sql_preview.writes import Write, writes_in
from taskagent.tools.connections.database import Database
from taskagent.tools.errors import ToolError

PREVIEW_SECONDS = 3.0
MAX_SHOWN = 10  # further changes of a call are counted and checked, and their rows are not shown
ENGINES: dict[str, type[Engine]] = {"sqlite": SQLiteEngine, "postgres": PostgreSQLEngine, "mysql": MySQLEngine}


def preview_write(database: Database, statements: Sequence[str]) -> tuple[dict[str, Any], Breach | None]:
    """The preview, and why the call must fail if it must. Time is short, so what matters most is read first."""
    sample: dict[str, Any] = {"columns": [], "rows": []}
    with closing(ENGINES[database.dialect](database, PREVIEW_SECONDS)) as engine:
        changes = [change for number, text in enumerate(statements) for change in _changes(engine, number, text)]
        history = History(engine)
        for change in changes:
            if change.write:
                _count(engine, change, change.write, history)
            if change is not changes[-1]:
                history.add(change)
        counted = [(change, change.write) for change in changes if change.write and change.count is not None]
        for change, write in counted:
            with suppress(ToolError):
                change.total, change.is_total_estimated = engine.total(write.target)
            if len(changes) == 1 and change.selection and not change.is_secret:
                with suppress(ToolError, TooLargeError):
                    sample = cells.read_sample(engine, write.common, change.selection)
        for number, (change, write) in enumerate(counted):
            if not change.is_secret:
                _look_closer(engine, change, write, is_shown=number < MAX_SHOWN)
    entries = [_entry(change, database.dialect) for change in changes]
    uncounted = list(dict.fromkeys(note for change in changes for note in change.uncounted))
    found = {**_summary(entries), "sample": sample, "uncounted": uncounted, "changes": entries}
    breach = next((change.breach for change in changes if change.breach), None)
    return {"kind": "sql", "connection": database.name, **found}, breach


def _changes(engine: Engine, number: int, statement: str) -> list[Change]:
    code = engine.code(statement)
    writes = writes_in(code, engine.dialect)
    if not writes and values.nature(statement, engine.dialect).may_act:
        writes = [Unknowable(say("There is no count for this kind of statement."))]
    return [
        Change(number, one) if isinstance(one, Write) else Change(number, uncounted=[one.args[0]]) for one in writes
    ]


def _count(engine: Engine, change: Change, write: Write, history: History) -> None:
    try:
        change.write = write = with_true_target(engine, write)
        change.uncounted.extend(side_effects(engine, write))
        count_rows(engine, change, write)
        change.is_secret = change.is_secret or may_copy_credentials(engine, write)
    except Unknowable as reason:
        change.uncounted.append(reason.args[0])
        return
    except ToolError as error:
        change.uncounted.append(say("The rows could not be counted. {reason}", reason=error))
        return
    with _noting_failure(change):
        find_parts(engine, change, write)
    is_settled = bool(change.parts) and change.parts[0] is not change.offered
    if (write.is_upsert and not is_settled) or (write.verb == "update" and write.on_error):
        clash = say("Rows that clash with existing ones may be skipped, or may replace them.")
        change.uncounted.insert(0, clash)
        change.doubt(clash)
        change.existing = None if write.is_upsert else change.existing
    history.weigh(change, write)


def _look_closer(engine: Engine, change: Change, write: Write, *, is_shown: bool) -> None:
    parts = [part for part in change.parts if part.count]
    with _noting_failure(change):
        for part in parts if is_shown else []:
            change.shown.append(
                cells.read_cells(engine, write, part, is_approximate=_is_altered(engine, change, write, part))
            )
    # An upsert's rows are checked before they meet those that are there.
    for part in [change.offered, *change.parts[1:]] if change.offered else parts:
        breach = ""
        with suppress(ToolError):
            breach = find_breach(engine, write, part) if part.new else ""
        if breach and _must_fail(engine, change, write, part):
            change.breach = as_breach(engine, write, part, breach)
            change.notes.append(say("It will fail. {breach}", breach=breach))
            return
        if breach:
            note = say("It may fail, or rows may be skipped or stored otherwise. {breach}", breach=breach)
            change.doubt(note, of_count=write.on_error == "ignore")
            change.shown = [cells.as_approximate(shown) for shown in change.shown]
    with suppress(ToolError):
        for part, shown in zip(parts, change.shown, strict=False):
            if part.verb == "update" and change.is_certain:
                shown["changed"] = cells.count_changed(engine, write, part)


def _is_altered(engine: Engine, change: Change, write: Write, part: Part) -> bool:
    """Whether the new values may be stored otherwise than they are worked out. If so, the change says why."""
    table = engine.table(write.target)
    if part.new and not table.intercepted.isdisjoint({part.verb, write.verb}):
        change.doubt(say("A trigger runs before each row is written, and may alter its values."), of_count=False)
    elif part.new and not table.is_plain:
        change.doubt(say("A view, rule or policy may alter what is written."), of_count=False)
    return not change.is_certain


def _must_fail(engine: Engine, change: Change, write: Write, part: Part) -> bool:
    table = engine.table(write.target)
    is_lenient = write.on_error == "ignore" or (write.on_error and write.verb == "update") or not table.is_strict
    may_pick_others = not {"limit", "fetch"}.isdisjoint([*write.code.tokens, *engine.code(write.common).tokens])
    return not (is_lenient or may_pick_others or _is_altered(engine, change, write, part))


@contextmanager
def _noting_failure(change: Change) -> Iterator[None]:
    try:
        yield
    except ToolError as error:
        change.notes.append(say("The values could not be worked out. {reason}", reason=error.args[0]))


def _entry(change: Change, dialect: str) -> dict[str, Any]:
    write = change.write
    verb = "" if not write else "upsert" if write.is_upsert else write.verb
    counts_twice = bool(
        write and dialect == "mysql" and write.is_upsert and (write.assignments or write.on_error == "replace")
    )
    return {
        "statement": change.statement,
        "verb": verb,
        "table": write.target.label if write else "",
        "count": change.count,
        "existing": change.existing,
        "skipped": change.skipped,
        "total": max(change.total or 0, change.existing or 0) if change.is_total_estimated else change.total,
        "is_total_estimated": change.is_total_estimated,
        "is_exact": change.is_exact and change.count is not None,
        "is_reported": bool(write and not write.is_nested and verb not in ("truncate", "drop") and not counts_twice),
        "is_hidden": change.is_secret,
        "parts": [part | {"verb": "upsert"} for part in change.shown] if change.existing is None else change.shown,
        "notes": [*change.uncounted, *change.notes],
    }


def _summary(entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The call as a whole. Several changes have a count only if each one's is exact."""
    is_counted = bool(entries) and all(entry["is_exact"] for entry in entries)
    count = (
        entries[0]["count"] if len(entries) == 1 else sum(entry["count"] for entry in entries) if is_counted else None
    )
    if len({entry["table"] for entry in entries}) != 1:
        return {"table": "", "count": count, "total": None, "is_total_estimated": False}
    return {"count": count} | {name: entries[0][name] for name in ("table", "total", "is_total_estimated")}
